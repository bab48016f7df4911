/* family: sweep */
/* Lines of 4 x 4 blocks, each of which loses a product with the one before. */
#include "corpus.h"

KERNEL void kernel(int n, double d[n][n][4][4], double l[n][n][4][4]) {
    for (int i = 1; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int r = 0; r < 4; r++)
                for (int c = 0; c < 4; c++)
                    for (int k = 0; k < 4; k++)
                        d[i][j][r][c] -= l[i][j][r][k] * d[i - 1][j][k][c];
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 200, 2000);
    void *d = doubles(16 * n * n, -1, 1), *l = doubles(16 * n * n, -0.05, 0.05);
    TIMED(kernel(n, d, l));
    report_doubles("d", d, 16 * n * n);
    return 0;
}
