/* family: image */
/* A binomial filter over interleaved red, green and blue. */
#include "corpus.h"

KERNEL void kernel(int h, int w, const uint8_t *in, uint8_t *out) {
    static const int weight[3] = {1, 2, 1};
    for (int y = 0; y < h - 2; y++)
        for (int x = 0; x < w - 2; x++)
            for (int c = 0; c < 3; c++) {
                int sum = 0;
                for (int v = 0; v < 3; v++)
                    for (int u = 0; u < 3; u++)
                        sum += weight[v] * weight[u] * in[3 * ((y + v) * w + x + u) + c];
                out[3 * (y * w + x) + c] = sum / 16;
            }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 1600, 16000);
    void *in = bytes(3 * n * n, 0, 256), *out = bytes(3 * n * n, 1, 1);
    TIMED(kernel(n, n, in, out));
    report_bytes("out", out, 3 * n * n);
    return 0;
}
