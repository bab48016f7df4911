/* family: image */
/* A square filter whose window is clamped at the edges. */
#include "corpus.h"

static inline int clamp(int v, int low, int high) {
    return v < low ? low : v > high ? high : v;
}

KERNEL void kernel(int h, int w, int radius, const float *in, const float *weight, float *out) {
    int side = 2 * radius + 1;
    for (int y = 0; y < h; y++)
        for (int x = 0; x < w; x++) {
            float sum = 0;
            for (int dy = -radius; dy <= radius; dy++)
                for (int dx = -radius; dx <= radius; dx++)
                    sum += weight[(dy + radius) * side + dx + radius] *
                           in[clamp(y + dy, 0, h - 1) * w + clamp(x + dx, 0, w - 1)];
            out[y * w + x] = sum;
        }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 900, 7200);
    void *in = floats(n * n, 0, 1);
    void *weight = floats(25, 0, 1);
    void *out = floats(n * n, 0, 0);
    TIMED(kernel(n, n, 2, in, weight, out));
    report_floats("out", out, n * n);
    return 0;
}
