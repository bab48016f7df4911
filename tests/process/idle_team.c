/* A nest without a pragma borrows the team of a region that has just ended, but never starts a team. */
#include "product.h"
#include <omp.h>
#include <sys/wait.h>

static int region(void) {
    int sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (int i = 0; i < 100; i++) sum += omp_get_num_threads();
    return sum;
}

static void in_child(int (*work)(void)) {
    int status;
    fflush(stdout);
    if (fork() == 0) alarm(60), exit(work());
    wait(&status);
    printf("status %d\n", status);
}

static int multiply(void) {
    product(N, c);
    return printf("%lx\n", checked_product()) < 0;
}

static int start_team(void) { return printf("%d\n", region()) < 0; }

int main(void) {
    omp_set_num_threads(2);
    checked_product(), memset(c, 0, sizeof c);
    /* The pool's own workers end first. On a busy machine the team's second thread seldom has a core. */
    int tries = 0;
    do usleep(80000), region(), product(N, c);
    while (threads() != 2 && ++tries < 1500);
    printf("%d threads\n", threads());

    region(), in_child(multiply);
    region(), omp_pause_resource_all(omp_pause_hard), product(N, c);
    in_child(start_team);
    return multiply();
}
