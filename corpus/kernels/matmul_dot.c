/* family: matmul */
/* C = A B with a scalar accumulator. */
#include "corpus.h"

KERNEL void kernel(int n, const double *a, const double *b, double *c) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            double sum = 0;
            for (int k = 0; k < n; k++)
                sum += a[i * n + k] * b[k * n + j];
            c[i * n + j] = sum;
        }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 520, 2640);
    void *a = doubles(n * n, -1, 1);
    void *b = doubles(n * n, -1, 1);
    void *c = doubles(n * n, 0, 0);
    TIMED(kernel(n, a, b, c));
    report_doubles("c", c, n * n);
    return 0;
}
