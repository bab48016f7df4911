/* family: image */
/* shapes: 9000 3, 4 20000, 90 120, 2000 15, 480 640 */
/* Adds an offset for each column to an image of bytes, with saturation. */
#include "corpus.h"

KERNEL void kernel(int h, int w, const uint8_t *offset, uint8_t in[h][w], uint8_t out[h][w]) {
    for (int y = 0; y < h; y++)
        for (int x = 0; x < w; x++) {
            int sum = in[y][x] + offset[x];
            out[y][x] = sum > 255 ? 255 : sum;
        }
}

int main(int argc, char **argv) {
    int h = extent(argc, argv, 1, 1800), w = extent(argc, argv, 2, 2400);
    void *offset = bytes(w, 0, 64);
    void *in = bytes((size_t)h * w, 0, 255);
    void *out = bytes((size_t)h * w, 0, 0);
    TIMED(kernel(h, w, offset, in, out));
    report_bytes("out", out, (size_t)h * w);
    return 0;
}
