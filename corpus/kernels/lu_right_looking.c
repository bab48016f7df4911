/* family: solver */
/* Gaussian elimination without pivoting. */
#include "corpus.h"

KERNEL void kernel(int n, double *a) {
    for (int k = 0; k < n - 1; k++)
        for (int i = k + 1; i < n; i++) {
            double factor = a[i * n + k] / a[k * n + k];
            a[i * n + k] = factor;
            for (int j = k + 1; j < n; j++)
                a[i * n + j] -= factor * a[k * n + j];
        }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 900, 5120);
    double *a = dominant(n);
    TIMED(kernel(n, a));
    report_doubles("a", a, n * n);
    return 0;
}
