/* family: image */
/* The strength of edges in a grey image. */
#include "corpus.h"

KERNEL void kernel(int h, int w, const uint8_t *in, uint8_t *out) {
    for (int y = 1; y < h - 1; y++)
        for (int x = 1; x < w - 1; x++) {
            const uint8_t *p = in + y * w + x;
            int gx = p[-w + 1] + 2 * p[1] + p[w + 1] - p[-w - 1] - 2 * p[-1] - p[w - 1];
            int gy = p[w - 1] + 2 * p[w] + p[w + 1] - p[-w - 1] - 2 * p[-w] - p[-w + 1];
            int strength = abs(gx) + abs(gy);
            out[y * w + x] = strength > 255 ? 255 : strength;
        }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 3600, 20000);
    void *in = bytes(n * n, 0, 64);
    void *out = bytes(n * n, 0, 0);
    TIMED(kernel(n, n, in, out));
    report_bytes("out", out, n * n);
    return 0;
}
