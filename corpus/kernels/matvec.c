/* family: matvec */
/* y = A x + y. */
#include "corpus.h"

KERNEL void kernel(int m, int n, const double *a, const double *x, double *y) {
    for (int i = 0; i < m; i++) {
        double dot = 0.0;
        for (int j = 0; j < n; j++)
            dot += a[(size_t)i * n + j] * x[j];
        y[i] += dot;
    }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 2600, 20000);
    void *a = doubles(n * n, -1, 1);
    void *x = doubles(n, -1, 1);
    void *y = doubles(n, -1, 1);
    TIMED(kernel(n, n, a, x, y));
    report_doubles("y", y, n);
    return 0;
}
