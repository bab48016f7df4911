/* family: livermore */
/* Livermore loop 3: inner products of a window with a signal. */
#include "corpus.h"

KERNEL void kernel(int n, int passes, const double *z, const double *x, double *q) {
    for (int pass = 0; pass < passes; pass++) {
        double sum = 0;
        for (int k = 0; k < n; k++)
            sum += z[k + pass] * x[k];
        q[pass] = sum;
    }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 50000, 1000000);
    void *z = doubles(n + 400, -1, 1);
    void *x = doubles(n, -1, 1);
    void *q = doubles(400, 0, 0);
    TIMED(kernel(n, 400, z, x, q));
    report_doubles("q", q, 400);
    return 0;
}
