#include "product.h"
#include <sys/wait.h>

int main(void) {
    int status;
    report_threads();
    if (fork() == 0) {
        int team = 0;
        alarm(60);
#pragma omp parallel num_threads(2) reduction(+ : team)
        team++;
        printf("%d threads, %lx\n", team, checked_product());
        return 0;
    }
    wait(&status);
    printf("status %d\n", status);
}
