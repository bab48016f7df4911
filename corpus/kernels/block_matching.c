/* family: image */
/* Sums of absolute differences between two views, for each disparity. */
#include "corpus.h"

KERNEL void kernel(int n, int shifts, int window, const uint8_t *left, const uint8_t *right, int *cost) {
    int pitch = n + shifts + window;
    for (int d = 0; d < shifts; d++)
        for (int y = 0; y < n; y++)
            for (int x = 0; x < n; x++) {
                int sad = 0;
                for (int v = 0; v < window; v++)
                    for (int u = 0; u < window; u++)
                        sad += abs(left[(y + v) * pitch + x + u] - right[(y + v) * pitch + x + u + d]);
                cost[(d * n + y) * n + x] = sad;
            }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 300, 2400);
    void *left = bytes((n + 5) * (n + 17), 0, 256);
    void *right = bytes((n + 5) * (n + 17), 0, 256);
    void *cost = ints(12 * n * n, 0, 0);
    TIMED(kernel(n, 12, 5, left, right, cost));
    report_ints("cost", cost, 12 * n * n);
    return 0;
}
