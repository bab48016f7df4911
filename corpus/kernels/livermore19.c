/* family: livermore */
/* Livermore loop 19: a linear recurrence forwards, then backwards. */
#include "corpus.h"

KERNEL void kernel(int n, int passes, const double *a, const double *b, double *out) {
    double carry = 0.125;
    for (int pass = 0; pass < passes; pass++) {
        for (int k = 0; k < n; k++) {
            out[k] = a[k] + carry * b[k];
            carry = out[k] - carry;
        }
        for (int k = n - 1; k >= 0; k--) {
            out[k] = a[k] + carry * b[k];
            carry = out[k] - carry;
        }
    }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 200000, 4000000);
    void *a = doubles(n, -1, 1);
    void *b = doubles(n, 0.5, 1.5);
    void *out = doubles(n, 0, 0);
    TIMED(kernel(n, 16, a, b, out));
    report_doubles("out", out, n);
    return 0;
}
