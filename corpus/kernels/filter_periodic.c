/* family: image */
/* A 3 by 3 filter on a tiling texture. */
#include "corpus.h"

KERNEL void kernel(int h, int w, const double *in, double mask[3][3], double *out) {
    for (int y = 0; y < h; y++)
        for (int x = 0; x < w; x++) {
            out[y * w + x] = 0;
            for (int j = 0; j < 3; j++)
                for (int i = 0; i < 3; i++)
                    out[y * w + x] += mask[j][i] * in[(y + j - 1 + h) % h * w + (x + i - 1 + w) % w];
        }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 800, 6400);
    void *in = doubles(n * n, -1, 1);
    void *mask = doubles(9, -1, 1);
    void *out = doubles(n * n, 0, 0);
    TIMED(kernel(n, n, in, mask, out));
    report_doubles("out", out, n * n);
    return 0;
}
