/* family: livermore */
/* Livermore loop 5: elimination below the diagonal of a tridiagonal system. */
#include "corpus.h"

KERNEL void kernel(int n, int passes, double *x, const double *y, const double *z) {
    for (int pass = 0; pass < passes; pass++) {
        x[0] += 1;
        for (int i = 1; i < n; i++)
            x[i] = z[i] * (y[i] - x[i - 1]);
    }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 200000, 4000000);
    void *x = doubles(n, -1, 1);
    void *y = doubles(n, -1, 1);
    void *z = doubles(n, -1, 1);
    TIMED(kernel(n, 40, x, y, z));
    report_doubles("x", x, n);
    return 0;
}
