/* family: sweep */
/* The summed-area table of an image. */
#include "corpus.h"

KERNEL void kernel(int h, int w, const uint8_t *pixel, uint32_t *table) {
    for (int y = 1; y < h; y++) {
        uint32_t across = 0;
        for (int x = 0; x < w; x++) {
            across += pixel[y * w + x];
            table[y * w + x] = table[(y - 1) * w + x] + across;
        }
    }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 2200, 17600);
    void *pixel = bytes(2 * n * n, 0, 256);
    void *table = ints(2 * n * n, 0, 0);
    TIMED(kernel(2 * n, n, pixel, table));
    report_ints("table", table, 2 * n * n);
    return 0;
}
