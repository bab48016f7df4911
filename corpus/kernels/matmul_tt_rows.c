/* family: matmul */
/* C = A' B' through tables of rows, summed in place. */
#include "corpus.h"

KERNEL void kernel(int n, double **a, double **b, double **c) {
    int i, j, k;
    for (i = 0; i < n; i++)
        for (j = 0; j < n; j++) {
            c[i][j] = 0.0;
            for (k = 0; k < n; k++)
                c[i][j] += a[k][i] * b[j][k];
        }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 440, 2400);
    size_t row = n * sizeof(double);
    void *a = doubles(n * n, -1, 1);
    void *b = doubles(n * n, -1, 1);
    void *c = doubles(n * n, 0, 0);
    double **ar = rows_of(a, n, row), **br = rows_of(b, n, row), **cr = rows_of(c, n, row);
    TIMED(kernel(n, ar, br, cr));
    report_doubles("c", c, n * n);
    return 0;
}
