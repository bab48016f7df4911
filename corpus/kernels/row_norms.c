/* family: statistics */
/* shapes: 80000 3, 4 90000, 120 95, 15000 10, 9000 33 */
/* Scales each row of a table to a sum of squares of 1. */
#include "corpus.h"

KERNEL void kernel(int m, int n, double in[m][n], double out[m][n]) {
    for (int i = 0; i < m; i++) {
        double squares = 0;
        for (int j = 0; j < n; j++)
            squares += in[i][j] * in[i][j];
        double scale = 1 / sqrt(squares);
        for (int j = 0; j < n; j++)
            out[i][j] = scale * in[i][j];
    }
}

int main(int argc, char **argv) {
    int m = extent(argc, argv, 1, 1200), n = extent(argc, argv, 2, 1000);
    void *in = doubles((size_t)m * n, 1, 2);
    void *out = doubles((size_t)m * n, 0, 0);
    TIMED(kernel(m, n, in, out));
    report_doubles("out", out, (size_t)m * n);
    return 0;
}
