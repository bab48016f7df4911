/* family: solver */
/* Solves L y = b in place, row by row. */
#include "corpus.h"

KERNEL void kernel(int n, const double *lower, double *y) {
    for (int row = 0; row < n; row++) {
        for (int known = 0; known < row; known++)
            y[row] -= lower[row * n + known] * y[known];
        y[row] /= lower[row * n + row];
    }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 2600, 20000);
    void *lower = dominant(n);
    void *y = doubles(n, -1, 1);
    TIMED(kernel(n, lower, y));
    report_doubles("y", y, n);
    return 0;
}
