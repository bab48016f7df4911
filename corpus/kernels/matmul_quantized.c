/* family: matmul */
/* A product of bytes with zero points, summed in 32 bits. */
#include "corpus.h"

KERNEL void kernel(int n, const uint8_t *a, const int8_t *w, int zero, int32_t *out) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            int32_t acc = 0;
            for (int k = 0; k < n; k++)
                acc += (a[i * n + k] - zero) * w[j * n + k];
            out[i * n + j] = acc;
        }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 520, 4160);
    void *a = bytes(n * n, 0, 256);
    void *w = bytes(n * n, 0, 256);
    void *out = ints(n * n, 0, 0);
    TIMED(kernel(n, a, w, 119, out));
    report_ints("out", out, n * n);
    return 0;
}
