/* family: stencil */
/* shapes: 20000 6, 3000 24, 64 64, 250 250, 40 5000 */
/* Each inner point of a table of rows becomes the mean of itself and its four neighbours. */
#include "corpus.h"

KERNEL void kernel(int rows, int columns, float **from, float **to) {
    for (int i = 1; i < rows - 1; i++)
        for (int j = 1; j < columns - 1; j++)
            to[i][j] = 0.2f * (from[i][j] + from[i - 1][j] + from[i + 1][j] + from[i][j - 1] + from[i][j + 1]);
}

int main(int argc, char **argv) {
    int rows = extent(argc, argv, 1, 1200), columns = extent(argc, argv, 2, 1100);
    size_t count = (size_t)rows * columns, row = columns * sizeof(float);
    void *from = floats(count, -1, 1), *to = floats(count, 0, 0);
    void *from_rows = rows_of(from, rows, row), *to_rows = rows_of(to, rows, row);
    TIMED(kernel(rows, columns, from_rows, to_rows));
    report_floats("to", to, count);
    return 0;
}
