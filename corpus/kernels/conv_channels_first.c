/* family: neural */
/* A convolution layer without padding, accumulated a weight at a time. */
#include "corpus.h"

KERNEL void kernel(int filters, int channels, int n, int k, const float *in, const float *weight,
                   float *out) {
    int wide = n + k - 1;
    for (int f = 0; f < filters; f++)
        for (int c = 0; c < channels; c++)
            for (int ky = 0; ky < k; ky++)
                for (int kx = 0; kx < k; kx++)
                    for (int y = 0; y < n; y++)
                        for (int x = 0; x < n; x++)
                            out[(f * n + y) * n + x] += weight[((f * channels + c) * k + ky) * k + kx] *
                                                        in[(c * wide + y + ky) * wide + x + kx];
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 44, 176);
    void *in = floats(64 * (n + 2) * (n + 2), -1, 1);
    void *weight = floats(96 * 64 * 9, -1, 1);
    void *out = floats(96 * n * n, 0, 0);
    TIMED(kernel(96, 64, n, 3, in, weight, out));
    report_floats("out", out, 96 * n * n);
    return 0;
}
