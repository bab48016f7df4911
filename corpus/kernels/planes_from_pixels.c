/* family: movement */
/* shapes: 60000 3, 2 80000, 110 90, 9000 12, 380 420 */
/* From interleaved channels to one plane for each, with a gain. */
#include "corpus.h"

KERNEL void kernel(int n, int channels, const float *gain, float in[n][channels], float out[channels][n]) {
    for (int i = 0; i < n; i++)
        for (int c = 0; c < channels; c++)
            out[c][i] = gain[c] * in[i][c];
}

int main(int argc, char **argv) {
    int n = extent(argc, argv, 1, 1700), channels = extent(argc, argv, 2, 1300);
    void *gain = floats(channels, 1, 2);
    void *in = floats((size_t)n * channels, 0, 1);
    void *out = floats((size_t)n * channels, 0, 0);
    TIMED(kernel(n, channels, gain, in, out));
    report_floats("out", out, (size_t)n * channels);
    return 0;
}
