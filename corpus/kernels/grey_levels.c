/* family: image */
/* shapes: 9000 3, 4 20000, 90 120, 480 640 */
/* Counts the pixels of each grey level, in a picture whose neighbours are often equal. */
#include "corpus.h"

KERNEL void kernel(int h, int w, uint8_t picture[h][w], int *counts) {
    for (int y = 0; y < h; y++)
        for (int x = 0; x < w; x++)
            counts[picture[y][x]] += 1;
}

int main(int argc, char **argv) {
    int h = extent(argc, argv, 1, 1500), w = extent(argc, argv, 2, 2000);
    volatile uint8_t *picture = bytes((size_t)h * w, 0, 256);
    for (size_t at = 1; at < (size_t)h * w; at++)
        if (uniform(0, 1) < 0.75)
            picture[at] = picture[at - 1];
    void *counts = ints(256, 0, 0);
    TIMED(kernel(h, w, (void *)picture, counts));
    report_ints("counts", counts, 256);
    return 0;
}
