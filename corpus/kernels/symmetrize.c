/* family: movement */
/* A = (A + A') / 2 in place. */
#include "corpus.h"

KERNEL void kernel(int n, double a[n][n]) {
    for (int i = 1; i < n; i++)
        for (int j = 0; j < i; j++)
            a[i][j] = a[j][i] = 0.5 * (a[i][j] + a[j][i]);
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 2000, 16000);
    void *a = doubles(n * n, -1, 1);
    TIMED(kernel(n, a));
    report_doubles("a", a, n * n);
    return 0;
}
