/* family: euler */
/* The flux of a gas along y, a column at a time, with a plane for each variable. */
#include "corpus.h"

KERNEL void kernel(int n, double u[4][n][n], double p[n][n], double g[4][n][n]) {
    for (int j = 0; j < n; j++)
        for (int i = 0; i < n; i++) {
            double speed = u[2][i][j] / u[0][i][j];
            g[0][i][j] = u[2][i][j];
            g[1][i][j] = u[1][i][j] * speed;
            g[2][i][j] = u[2][i][j] * speed + p[i][j];
            g[3][i][j] = (u[3][i][j] + p[i][j]) * speed;
        }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 900, 7200);
    void *u = doubles(4 * n * n, 1, 2);
    void *p = doubles(n * n, 1, 2);
    void *g = doubles(4 * n * n, 0, 0);
    TIMED(kernel(n, u, p, g));
    report_doubles("g", g, 4 * n * n);
    return 0;
}
