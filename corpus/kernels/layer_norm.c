/* family: neural */
/* Normalizes each row, then scales and shifts it. */
#include "corpus.h"

KERNEL void kernel(int rows, int c, const float *in, const float *gain, const float *shift, float *out) {
    for (int r = 0; r < rows; r++) {
        const float *x = in + r * c;
        float mean = 0, variance = 0;
        for (int i = 0; i < c; i++)
            mean += x[i];
        mean /= c;
        for (int i = 0; i < c; i++)
            variance += (x[i] - mean) * (x[i] - mean);
        float scale = 1 / sqrtf(variance / c + 1e-5f);
        for (int i = 0; i < c; i++)
            out[r * c + i] = (x[i] - mean) * scale * gain[i] + shift[i];
    }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 6000, 20000);
    void *in = floats(n * 768, -1, 1);
    void *gain = floats(768, -1, 1);
    void *shift = floats(768, -1, 1);
    void *out = floats(n * 768, 0, 0);
    TIMED(kernel(n, 768, in, gain, shift, out));
    report_floats("out", out, n * 768);
    return 0;
}
