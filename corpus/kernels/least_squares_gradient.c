/* family: matvec */
/* The gradient A' (A w - b), in one pass over A. */
#include "corpus.h"

KERNEL void kernel(int m, int n, const double *a, const double *w, const double *b, double *residual,
                   double *gradient) {
    for (int s = 0; s < m; s++) {
        residual[s] = -b[s];
        for (int f = 0; f < n; f++)
            residual[s] += a[s * n + f] * w[f];
        for (int f = 0; f < n; f++)
            gradient[f] += residual[s] * a[s * n + f];
    }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 2200, 17600);
    void *a = doubles(n * n, -1, 1);
    void *w = doubles(n, -1, 1);
    void *b = doubles(n, -1, 1);
    void *residual = doubles(n, 0, 0);
    void *gradient = doubles(n, 0, 0);
    TIMED(kernel(n, n, a, w, b, residual, gradient));
    report_doubles("gradient", gradient, n);
    return 0;
}
