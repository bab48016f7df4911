#include "product.h"
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>

static sigjmp_buf out;
static volatile sig_atomic_t jumps;
static void on_alarm(int signal) { if (jumps) siglongjmp(out, signal); }

static long mapped_pages(void) {
    long pages = 0;
    FILE *file = fopen("/proc/self/statm", "r");
    if (fscanf(file, "%ld", &pages) != 1) abort();
    fclose(file);
    return pages;
}

int main(void) {
    static long pages;
    signal(SIGALRM, on_alarm);
    ualarm(500, 500);
    printf("interrupted: %lx\n", checked_product());
    ualarm(0, 0);
    jumps = 1;
    for (volatile int round = 0; round < 300; round++) {
        /* A worker that went on would write to memory that is gone. */
        double *volatile to = mmap(NULL, sizeof c, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (!sigsetjmp(out, 1)) for (ualarm(1000 + round, 0);;) product(N, to);
        munmap(to, sizeof c);
        if (round == 20) pages = mapped_pages();
    }
    printf("%lx, %s\n", checked_product(), mapped_pages() - pages < 8000 ? "no leak" : "a leak");
    report_threads();
}
