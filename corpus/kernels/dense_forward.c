/* family: neural */
/* A fully connected layer over batches of sequences. */
#include "corpus.h"

KERNEL void kernel(int batch, int time, int in, int out, const float *x, const float *w, const float *bias,
                   float *y) {
#pragma omp parallel for collapse(2)
    for (int b = 0; b < batch; b++)
        for (int t = 0; t < time; t++) {
            const float *input = x + (b * time + t) * in;
            for (int o = 0; o < out; o++) {
                const float *weights = w + o * in;
                float v = bias[o];
                for (int i = 0; i < in; i++)
                    v += input[i] * weights[i];
                y[(b * time + t) * out + o] = v;
            }
        }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 384, 3072);
    void *x = floats(160 * n, -1, 1);
    void *w = floats(2 * n * n, -1, 1);
    void *bias = floats(2 * n, -1, 1);
    void *y = floats(320 * n, 0, 0);
    TIMED(kernel(4, 40, n, 2 * n, x, w, bias, y));
    report_floats("y", y, 320 * n);
    return 0;
}
