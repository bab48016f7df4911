/* family: sweep */
/* Successive over-relaxation in place, through a table of rows. */
#include "corpus.h"

KERNEL void kernel(int n, int sweeps, double omega, double **grid) {
    for (int s = 0; s < sweeps; s++)
        for (int i = 1; i < n - 1; i++) {
            double *row = grid[i], *before = grid[i - 1], *after = grid[i + 1];
            for (int j = 1; j < n - 1; j++)
                row[j] += omega * (0.25 * (before[j] + after[j] + row[j - 1] + row[j + 1]) - row[j]);
        }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 600, 4800);
    void *u = doubles(n * n, 1, 2);
    double **grid = rows_of(u, n, n * sizeof(double));
    TIMED(kernel(n, 12, 1.25, grid));
    report_doubles("u", u, n * n);
    return 0;
}
