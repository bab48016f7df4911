/* family: triangular */
/* B = U B in place, for an upper triangular U. */
#include "corpus.h"

KERNEL void kernel(int n, double u[n][n], double b[n][n]) {
    for (int row = 0; row < n; row++)
        for (int col = 0; col < n; col++) {
            b[row][col] *= u[row][row];
            for (int k = row + 1; k < n; k++)
                b[row][col] += u[row][k] * b[k][col];
        }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 600, 3200);
    void *u = doubles(n * n, -1, 1);
    void *b = doubles(n * n, -1, 1);
    TIMED(kernel(n, u, b));
    report_doubles("b", b, n * n);
    return 0;
}
