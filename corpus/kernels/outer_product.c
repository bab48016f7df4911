/* family: matvec */
/* Adds the outer product of two vectors to a matrix. */
#include "corpus.h"

KERNEL void kernel(int m, int n, float rate, const float *x, const float *y, float *a) {
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++)
            a[i * n + j] += rate * x[i] * y[j];
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 2100, 20000);
    void *x = floats(n, -1, 1), *y = floats(n, -1, 1), *a = floats(n * n, -1, 1);
    TIMED(kernel(n, n, 0.125f, x, y, a));
    report_floats("a", a, n * n);
    return 0;
}
