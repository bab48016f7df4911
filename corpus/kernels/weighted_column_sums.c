/* family: matvec */
/* shapes: 40000 3, 4 50000, 130 110, 7000 13, 600 500 */
/* y += x A, for a matrix of any shape. */
#include "corpus.h"

KERNEL void kernel(int m, int n, double a[m][n], const double *x, double *y) {
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++)
            y[j] += x[i] * a[i][j];
}

int main(int argc, char **argv) {
    int m = extent(argc, argv, 1, 1700), n = extent(argc, argv, 2, 1500);
    void *a = doubles((size_t)m * n, -1, 1);
    void *x = doubles(m, -1, 1);
    void *y = doubles(n, 0, 0);
    TIMED(kernel(m, n, a, x, y));
    report_doubles("y", y, n);
    return 0;
}
