/* family: matmul */
/* shapes: 6000 3, 2500 5, 300 12, 20 45, 20000 2 */
/* A small square matrix for each element of a mesh, applied to a matrix of its own. */
#include "corpus.h"

KERNEL void kernel(int elements, int n, double a[][n][n], double x[][n][n], double y[][n][n]) {
    for (int e = 0; e < elements; e++)
        for (int i = 0; i < n; i++)
            for (int j = 0; j < n; j++) {
                double sum = 0;
                for (int k = 0; k < n; k++)
                    sum += a[e][i][k] * x[e][k][j];
                y[e][i][j] = sum;
            }
}

int main(int argc, char **argv) {
    int elements = extent(argc, argv, 1, 900), n = extent(argc, argv, 2, 24);
    size_t cells = (size_t)elements * n * n;
    void *a = doubles(cells, -1, 1);
    void *x = doubles(cells, -1, 1);
    void *y = doubles(cells, 0, 0);
    TIMED(kernel(elements, n, a, x, y));
    report_doubles("y", y, cells);
    return 0;
}
