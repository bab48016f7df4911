/* family: matmul */
/* shapes: 40000 2 3, 3 5 30000, 5 9000 6, 37 29 41, 700 650 1, 900 1 800, 13 11 14, 260 250 6000 */
/* C = alpha A B + beta C, for matrices of any shape. */
#include "corpus.h"

KERNEL void kernel(int m, int n, int p, double alpha, double beta, double a[m][p], double b[p][n], double c[m][n]) {
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) {
            double dot = 0;
            for (int k = 0; k < p; k++)
                dot += a[i][k] * b[k][j];
            c[i][j] = alpha * dot + beta * c[i][j];
        }
}

int main(int argc, char **argv) {
    int m = extent(argc, argv, 1, 310), n = extent(argc, argv, 2, 420), p = extent(argc, argv, 3, 270);
    void *a = doubles((size_t)m * p, -1, 1);
    void *b = doubles((size_t)p * n, -1, 1);
    void *c = doubles((size_t)m * n, -1, 1);
    TIMED(kernel(m, n, p, 1.5, 0.5, a, b, c));
    report_doubles("c", c, (size_t)m * n);
    return 0;
}
