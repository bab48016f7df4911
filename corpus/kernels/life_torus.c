/* family: stencil */
/* Conway's Life on a torus. */
#include "corpus.h"

KERNEL void kernel(int n, int generations, uint8_t cell[n][n], uint8_t next[n][n]) {
    for (int g = 0; g < generations; g++) {
        for (int y = 0; y < n; y++)
            for (int x = 0; x < n; x++) {
                int up = y == 0 ? n - 1 : y - 1, down = y == n - 1 ? 0 : y + 1, left = x == 0 ? n - 1 : x - 1,
                    right = x == n - 1 ? 0 : x + 1;
                int alive = cell[up][left] + cell[up][x] + cell[up][right] + cell[y][left] + cell[y][right] +
                            cell[down][left] + cell[down][x] + cell[down][right];
                next[y][x] = alive == 3 || (alive == 2 && cell[y][x]);
            }
        for (int y = 0; y < n; y++)
            for (int x = 0; x < n; x++)
                cell[y][x] = next[y][x];
    }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 700, 5600);
    void *cell = bytes(n * n, 0, 2);
    void *next = bytes(n * n, 0, 0);
    TIMED(kernel(n, 10, cell, next));
    report_bytes("cell", cell, n * n);
    return 0;
}
