/* family: matmul */
/* Multiplies each fibre of a tensor by a matrix, in place through a scratch row. */
#include "corpus.h"

KERNEL void kernel(int n, int m, double t[n][n][m], double basis[m][m], double *fibre) {
    for (int x = 0; x < n; x++)
        for (int y = 0; y < n; y++) {
            for (int to = 0; to < m; to++) {
                fibre[to] = 0;
                for (int from = 0; from < m; from++)
                    fibre[to] += t[x][y][from] * basis[from][to];
            }
            for (int z = 0; z < m; z++)
                t[x][y][z] = fibre[z];
        }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 76, 304);
    int m = n + n / 8;
    void *t = doubles(n * n * m, -1, 1);
    void *basis = doubles(m * m, -1, 1);
    void *fibre = doubles(m, 0, 0);
    TIMED(kernel(n, m, t, basis, fibre));
    report_doubles("t", t, n * n * m);
    return 0;
}
