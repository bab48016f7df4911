/* family: solver */
/* Doolittle's factorization in place: a row of U, then a column of L. */
#include "corpus.h"

KERNEL void kernel(int n, double a[n][n]) {
    int p, q, s;
    for (p = 0; p < n; p++) {
        for (q = p; q < n; q++)
            for (s = 0; s < p; s++)
                a[p][q] -= a[p][s] * a[s][q];
        for (q = p + 1; q < n; q++) {
            for (s = 0; s < p; s++)
                a[q][p] -= a[q][s] * a[s][p];
            a[q][p] /= a[p][p];
        }
    }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 720, 3680);
    void *a = dominant(n);
    TIMED(kernel(n, a));
    report_doubles("a", a, n * n);
    return 0;
}
