/* family: sparse */
/* A product of a compressed sparse row matrix and a vector. */
#include "corpus.h"

KERNEL void kernel(int n, const int *start, const int *column, const double *value, const double *x,
                   double *y) {
    for (int row = 0; row < n; row++) {
        double sum = 0;
        for (int k = start[row]; k < start[row + 1]; k++)
            sum += value[k] * x[column[k]];
        y[row] = sum;
    }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 300000, 6000000);
    int *start = ints(n + 1, 0, 0);
    for (int row = 0; row < n; row++)
        start[row + 1] = start[row] + 4 + rand() % 17;
    void *column = ints(start[n], 0, n);
    void *value = doubles(start[n], -1, 1);
    void *x = doubles(n, -1, 1);
    void *y = doubles(n, 0, 0);
    TIMED(kernel(n, start, column, value, x, y));
    report_doubles("y", y, n);
    return 0;
}
