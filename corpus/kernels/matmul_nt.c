/* family: matmul */
/* C += A B' in single precision, with leading dimensions. */
#include "corpus.h"

KERNEL void kernel(int m, int n, int k, const float *a, int lda, const float *b, int ldb, float *c, int ldc) {
#pragma omp parallel for
    for (int i = 0; i < m; ++i)
        for (int j = 0; j < n; ++j) {
            float dot = 0.0f;
            for (int p = 0; p < k; ++p)
                dot += a[i * lda + p] * b[j * ldb + p];
            c[i * ldc + j] += dot;
        }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 560, 3040);
    int ld = n + 4;
    void *a = floats(n * ld, -1, 1);
    void *b = floats(n * ld, -1, 1);
    void *c = floats(n * ld, -1, 1);
    TIMED(kernel(n, n, n, a, ld, b, ld, c, ld));
    report_floats("c", c, n * ld);
    return 0;
}
