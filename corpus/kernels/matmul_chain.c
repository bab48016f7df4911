/* family: matmul */
/* Y = (A B) X + Y through a stored intermediate product. */
#include "corpus.h"

KERNEL void kernel(int n, int m, double a[n][m], double b[m][n], double x[n][m], double ab[n][n],
                   double y[n][m]) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            ab[i][j] = 0;
            for (int k = 0; k < m; k++)
                ab[i][j] += a[i][k] * b[k][j];
        }
    for (int i = 0; i < n; i++)
        for (int j = 0; j < m; j++)
            for (int k = 0; k < n; k++)
                y[i][j] += ab[i][k] * x[k][j];
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 420, 2160);
    int m = n + n / 6;
    void *a = doubles(n * m, -1, 1);
    void *b = doubles(n * m, -1, 1);
    void *x = doubles(n * m, -1, 1);
    void *ab = doubles(n * n, 0, 0);
    void *y = doubles(n * m, -1, 1);
    TIMED(kernel(n, m, a, b, x, ab, y));
    report_doubles("y", y, n * m);
    return 0;
}
