/* family: solver */
/* Crout's factorization, a column at a time, with dot products. */
#include "corpus.h"

KERNEL void kernel(int n, double a[n][n]) {
    for (int col = 0; col < n; col++) {
        for (int row = 0; row < n; row++) {
            int known = row < col ? row : col;
            double sum = a[row][col];
            for (int k = 0; k < known; k++)
                sum -= a[row][k] * a[k][col];
            a[row][col] = sum;
        }
        for (int row = col + 1; row < n; row++)
            a[row][col] /= a[col][col];
    }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 760, 3840);
    void *a = dominant(n);
    TIMED(kernel(n, a));
    report_doubles("a", a, n * n);
    return 0;
}
