/* family: image */
/* shapes: 2000 32, 300 128, 40 1000 */
/* The city-block distance between each two of some descriptors, which are rows of bytes. */
#include "corpus.h"

KERNEL void kernel(int n, int length, uint8_t rows[n][length], int distance[n][n]) {
    for (int a = 0; a < n; a++)
        for (int b = 0; b < n; b++) {
            int sum = 0;
            for (int k = 0; k < length; k++)
                sum += abs(rows[a][k] - rows[b][k]);
            distance[a][b] = sum;
        }
}

int main(int argc, char **argv) {
    int n = extent(argc, argv, 1, 500), length = extent(argc, argv, 2, 256);
    void *rows = bytes((size_t)n * length, 0, 256), *distance = ints((size_t)n * n, 0, 0);
    TIMED(kernel(n, length, rows, distance));
    report_ints("distance", distance, (size_t)n * n);
    return 0;
}
