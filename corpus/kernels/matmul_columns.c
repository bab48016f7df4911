/* family: matmul */
/* shapes: 4 20000 4, 9000 7 3, 2 3 25000, 61 45 53, 330 5 290 */
/* C += A B for matrices stored by columns, one column of A at a time. */
#include "corpus.h"

KERNEL void kernel(int m, int n, int p, float a[p][m], float b[n][p], float c[n][m]) {
    for (int j = 0; j < n; j++)
        for (int k = 0; k < p; k++)
            for (int i = 0; i < m; i++)
                c[j][i] += a[k][i] * b[j][k];
}

int main(int argc, char **argv) {
    int m = extent(argc, argv, 1, 450), n = extent(argc, argv, 2, 380), p = extent(argc, argv, 3, 410);
    void *a = floats((size_t)m * p, -1, 1);
    void *b = floats((size_t)p * n, -1, 1);
    void *c = floats((size_t)m * n, 0, 0);
    TIMED(kernel(m, n, p, a, b, c));
    report_floats("c", c, (size_t)m * n);
    return 0;
}
