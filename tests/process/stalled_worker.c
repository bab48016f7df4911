/* A worker stops inside its task, on a protected page, until it is given the caller's core. */
#include "product.h"
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>

static pthread_t caller;
static double *result;
static volatile int lent;

/* Workers stay where they are. On two cores, keeping them off the caller's also leaves one. */
int pthread_setaffinity_np(pthread_t thread, size_t size, const cpu_set_t *cores) {
    if (CPU_COUNT_S(size, cores) == 1 && CPU_ISSET_S(sched_getcpu(), size, cores)) lent = 1;
    return 0;
}

static void stall(int signal, siginfo_t *fault, void *context) {
    if (pthread_equal(pthread_self(), caller)) usleep(100);
    else for (int naps = 0; naps < 20 && !lent; naps++) usleep(5000);
    mprotect((void *)((size_t)fault->si_addr & -(size_t)getpagesize()), 1, PROT_READ | PROT_WRITE);
}

int main(void) {
    struct sigaction action = {.sa_sigaction = stall, .sa_flags = SA_SIGINFO};
    checked_product();
    caller = pthread_self();
    sigaction(SIGSEGV, &action, 0);
    result = mmap(0, sizeof c, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    lent = 0;
    for (int tries = 0; tries < 100 && !lent; tries++) {
        usleep(1000 * tries);
        mmap(result, sizeof c, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
        product(N, result);
        if (memcmp(result, c, sizeof c)) return 1;
    }
    puts(lent ? "lent" : "never lent");
}
