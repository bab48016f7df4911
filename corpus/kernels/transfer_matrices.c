/* family: sweep */
/* The 6 x 6 transfer matrix of each ray of a beam, carried from one element of a beam line to the next. */
#include "corpus.h"

KERNEL void kernel(int n, double total[n][n][n][6][6], double element[n][n][n][6][6]) {
    for (int s = 1; s < n; s++)
        for (int u = 0; u < n; u++)
            for (int v = 0; v < n; v++)
                for (int r = 0; r < 6; r++)
                    for (int c = 0; c < 6; c++)
                        for (int k = 0; k < 6; k++)
                            total[s][u][v][r][c] += element[s][u][v][r][k] * total[s - 1][u][v][k][c];
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 42, 100);
    void *total = doubles(36 * n * n * n, -1, 1), *element = doubles(36 * n * n * n, -0.05, 0.05);
    TIMED(kernel(n, total, element));
    report_doubles("total", total, 36 * n * n * n);
    return 0;
}
