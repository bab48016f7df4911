/* family: image */
/* How many pixels are brighter than a level. */
#include "corpus.h"

KERNEL int kernel(int n, const uint8_t *pixels, int level) {
    int count = 0;
    for (int i = 0; i < n; i++)
        if (pixels[i] > level)
            count++;
    return count;
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 2000000, 90000000), count;
    void *pixels = bytes(n, 0, 256);
    TIMED(count = kernel(n, pixels, 200));
    report_ints("count", &count, 1);
    return 0;
}
