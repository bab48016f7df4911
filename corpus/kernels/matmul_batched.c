/* family: matmul */
/* Many small products. */
#include "corpus.h"

KERNEL void kernel(int batch, int n, const float *a, const float *b, float *c) {
    for (int s = 0; s < batch; s++) {
        const float *left = a + s * n * n, *right = b + s * n * n;
        float *out = c + s * n * n;
        for (int i = 0; i < n; i++)
            for (int j = 0; j < n; j++) {
                float acc = 0;
                for (int k = 0; k < n; k++)
                    acc += left[i * n + k] * right[k * n + j];
                out[i * n + j] = acc;
            }
    }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 96, 384);
    void *a = floats(40 * n * n, -1, 1);
    void *b = floats(40 * n * n, -1, 1);
    void *c = floats(40 * n * n, 0, 0);
    TIMED(kernel(40, n, a, b, c));
    report_floats("c", c, 40 * n * n);
    return 0;
}
