/* family: euler */
/* The net flux out of each cell of a curved grid. */
#include "corpus.h"

KERNEL void kernel(int n, double x[n][n], double y[n][n], double f[n][n][4], double g[n][n][4],
                   double r[n][n][4]) {
    for (int i = 1; i < n - 1; i++)
        for (int j = 1; j < n - 1; j++) {
            double dy = y[i][j] - y[i][j - 1], dx = x[i][j] - x[i - 1][j];
            double skew_x = x[i][j] - x[i][j - 1], skew_y = y[i][j] - y[i - 1][j];
            for (int v = 0; v < 4; v++)
                r[i][j][v] =
                    0.5 *
                    (dy * (f[i + 1][j][v] - f[i - 1][j][v]) - skew_x * (g[i + 1][j][v] - g[i - 1][j][v]) +
                     dx * (g[i][j + 1][v] - g[i][j - 1][v]) - skew_y * (f[i][j + 1][v] - f[i][j - 1][v]));
        }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 800, 6400);
    void *x = doubles(n * n, -1, 1);
    void *y = doubles(n * n, -1, 1);
    void *f = doubles(4 * n * n, -1, 1);
    void *g = doubles(4 * n * n, -1, 1);
    void *r = doubles(4 * n * n, 0, 0);
    TIMED(kernel(n, x, y, f, g, r));
    report_doubles("r", r, 4 * n * n);
    return 0;
}
