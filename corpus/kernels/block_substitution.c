/* family: sweep */
/* Forward substitution in block bidiagonal systems, one for each line of a grid, with five unknowns at a point. */
#include "corpus.h"

KERNEL void kernel(int n, double x[n][n][n][5], double lower[n][n][n][5][5]) {
    for (int i = 1; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++)
                for (int r = 0; r < 5; r++)
                    for (int c = 0; c < 5; c++)
                        x[i][j][k][r] -= lower[i][j][k][r][c] * x[i - 1][j][k][c];
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 54, 130);
    void *x = doubles(5 * n * n * n, -1, 1), *lower = doubles(25 * n * n * n, -0.1, 0.1);
    TIMED(kernel(n, x, lower));
    report_doubles("x", x, 5 * n * n * n);
    return 0;
}
