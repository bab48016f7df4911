/* family: elementwise */
/* Three vector updates in a row, as in a conjugate gradient step. */
#include "corpus.h"

KERNEL void kernel(long n, double alpha, double beta, const double *q, double *p, double *r, double *x) {
    for (long i = 0; i < n; i++)
        x[i] += alpha * p[i];
    for (long i = 0; i < n; i++)
        r[i] -= alpha * q[i];
    for (long i = 0; i < n; i++)
        p[i] = r[i] + beta * p[i];
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 2500000, 50000000);
    void *q = doubles(n, -1, 1);
    void *p = doubles(n, -1, 1);
    void *r = doubles(n, -1, 1);
    void *x = doubles(n, -1, 1);
    TIMED(kernel(n, 0.25, 0.5, q, p, r, x));
    report_doubles("p", p, n);
    report_doubles("x", x, n);
    return 0;
}
