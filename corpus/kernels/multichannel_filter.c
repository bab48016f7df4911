/* family: signal */
/* shapes: 20000 1 3, 9000 2 31, 6000 6 5, 3 40 900, 200 24 9 */
/* A filter over time on interleaved channels. */
#include "corpus.h"

KERNEL void kernel(int n, int channels, int taps, const float *tap, float in[][channels], float out[n][channels]) {
    for (int t = 0; t < n; t++)
        for (int k = 0; k < taps; k++)
            for (int c = 0; c < channels; c++)
                out[t][c] += tap[k] * in[t + k][c];
}

int main(int argc, char **argv) {
    int n = extent(argc, argv, 1, 8000);
    int channels = extent(argc, argv, 2, 64);
    int taps = extent(argc, argv, 3, 48);
    void *tap = floats(taps, -1, 1);
    void *in = floats((size_t)(n + taps) * channels, -1, 1);
    void *out = floats((size_t)n * channels, 0, 0);
    TIMED(kernel(n, channels, taps, tap, in, out));
    report_floats("out", out, (size_t)n * channels);
    return 0;
}
