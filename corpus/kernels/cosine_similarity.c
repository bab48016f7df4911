/* family: statistics */
/* Scales each column to unit length, then takes all products of columns. */
#include "corpus.h"

KERNEL void kernel(int m, int n, double x[m][n], double length[n], double sim[n][n]) {
    for (int c = 0; c < n; c++) {
        length[c] = 0;
        for (int r = 0; r < m; r++)
            length[c] += x[r][c] * x[r][c];
        length[c] = length[c] > 0 ? sqrt(length[c]) : 1;
        for (int r = 0; r < m; r++)
            x[r][c] /= length[c];
    }
    for (int p = 1; p < n; p++)
        for (int q = 0; q < p; q++) {
            sim[p][q] = 0;
            for (int r = 0; r < m; r++)
                sim[p][q] += x[r][p] * x[r][q];
            sim[q][p] = sim[p][q];
        }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 520, 2880);
    int m = n + n / 4;
    void *x = doubles(m * n, -1, 1);
    void *length = doubles(n, 0, 0);
    void *sim = doubles(n * n, 1, 1);
    TIMED(kernel(m, n, x, length, sim));
    report_doubles("sim", sim, n * n);
    return 0;
}
