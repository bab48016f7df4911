/* family: solver */
/* Solves U x = b. */
#include "corpus.h"

KERNEL void kernel(int n, const double *u, const double *b, double *x) {
    for (int i = n - 1; i >= 0; i--) {
        double rest = b[i];
        for (int j = n - 1; j > i; j--)
            rest -= u[i * n + j] * x[j];
        x[i] = rest / u[i * n + i];
    }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 3000, 20000);
    double *u = dominant(n);
    void *b = doubles(n, -1, 1);
    void *x = doubles(n, 0, 0);
    TIMED(kernel(n, u, b, x));
    report_doubles("x", x, n);
    return 0;
}
