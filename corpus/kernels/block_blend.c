/* family: elementwise */
/* shapes: 90000 2, 3 70000, 100 75, 12000 9, 400000 5 */
/* Blends a block of one image into another. Their rows are longer than the block's. */
#include "corpus.h"

KERNEL void kernel(int rows, int columns, int pitch, double share, const double *from, double *to) {
    for (int y = 0; y < rows; y++)
        for (int x = 0; x < columns; x++)
            to[y * pitch + x] = share * from[y * pitch + x] + (1 - share) * to[y * pitch + x];
}

int main(int argc, char **argv) {
    int rows = extent(argc, argv, 1, 1300), columns = extent(argc, argv, 2, 1100);
    size_t cells = (size_t)rows * (columns + 1);
    void *from = doubles(cells, 0, 1);
    void *to = doubles(cells, 0, 1);
    TIMED(kernel(rows, columns, columns + 1, 0.25, from, to));
    report_doubles("to", to, cells);
    return 0;
}
