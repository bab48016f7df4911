/* family: livermore */
/* Livermore loop 7: a fragment of an equation of state. */
#include "corpus.h"

KERNEL void kernel(int n, int passes, double q, double r, double t, const double *u, const double *y,
                   const double *z, double *x) {
    for (int pass = 0; pass < passes; pass++)
        for (int k = 0; k < n; k++) {
            double near = u[k + 3] + r * (u[k + 2] + r * u[k + 1]),
                   far = u[k + 6] + q * (u[k + 5] + q * u[k + 4]);
            x[k] += u[k] + r * (z[k] + r * y[k]) + t * (near + t * far);
        }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 200000, 4000000);
    void *u = doubles(n + 6, -1, 1);
    void *y = doubles(n, -1, 1);
    void *z = doubles(n, -1, 1);
    void *x = doubles(n, 0, 0);
    TIMED(kernel(n, 60, 0.5, 0.25, 0.75, u, y, z, x));
    report_doubles("x", x, n);
    return 0;
}
