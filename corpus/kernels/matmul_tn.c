/* family: matmul */
/* C += A' B as a sum of outer products. */
#include "corpus.h"

KERNEL void kernel(size_t n, const float *a, const float *b, float *c) {
    for (size_t k = 0; k < n; k++)
        for (size_t i = 0; i < n; i++)
            for (size_t j = 0; j < n; j++)
                c[i * n + j] += a[k * n + i] * b[k * n + j];
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 640, 5120);
    void *a = floats(n * n, -1, 1);
    void *b = floats(n * n, -1, 1);
    void *c = floats(n * n, -1, 1);
    TIMED(kernel(n, a, b, c));
    report_floats("c", c, n * n);
    return 0;
}
