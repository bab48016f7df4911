/* family: image */
/* A filter along rows, then along columns. */
#include "corpus.h"

KERNEL void kernel(int n, int taps, const float *tap, float in[n + taps][n + taps], float across[n + taps][n],
                   float out[n][n]) {
    for (int y = 0; y < n + taps; y++)
        for (int x = 0; x < n; x++) {
            float sum = 0;
            for (int k = 0; k < taps; k++)
                sum += tap[k] * in[y][x + k];
            across[y][x] = sum;
        }
    for (int y = 0; y < n; y++)
        for (int x = 0; x < n; x++) {
            float sum = 0;
            for (int k = 0; k < taps; k++)
                sum += tap[k] * across[y + k][x];
            out[y][x] = sum;
        }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 1300, 10400);
    void *tap = floats(9, 0, 1);
    void *in = floats((n + 9) * (n + 9), 0, 1);
    void *across = floats((n + 9) * n, 0, 0);
    void *out = floats(n * n, 0, 0);
    TIMED(kernel(n, 9, tap, in, across, out));
    report_floats("out", out, n * n);
    return 0;
}
