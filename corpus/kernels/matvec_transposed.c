/* family: matvec */
/* y += A' x, a column at a time. */
#include "corpus.h"

KERNEL void kernel(int n, double a[n][n], double x[n], double y[n]) {
    for (int col = 0; col < n; col++)
        for (int row = 0; row < n; row++)
            y[col] += a[row][col] * x[row];
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 1800, 14400);
    void *a = doubles(n * n, -1, 1);
    void *x = doubles(n, -1, 1);
    void *y = doubles(n, -1, 1);
    TIMED(kernel(n, a, x, y));
    report_doubles("y", y, n);
    return 0;
}
