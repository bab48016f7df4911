/* Actions start as the default, and handlers run on the program's thread, also during a compile. */
#define _GNU_SOURCE
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

#include "nest.h"

static volatile sig_atomic_t ticks, strays;
static void tick(int signal) { ticks += signal == SIGALRM, strays += gettid() != getpid(); }

int main(void) {
    printf("default %d %d\n", signal(SIGPIPE, SIG_DFL) == SIG_DFL, signal(SIGSEGV, SIG_DFL) == SIG_DFL);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = tick}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    unsigned long hash = exercise(20);
    while (ticks < 20) exercise(1);

    sigset_t alarms, pending;
    sigemptyset(&alarms), sigaddset(&alarms, SIGALRM);
    sigprocmask(SIG_BLOCK, &alarms, NULL);
    do exercise(1), sigpending(&pending);
    while (!sigismember(&pending, SIGALRM) && !strays);
    printf("%lx, strays %d\n", hash, strays);
}
