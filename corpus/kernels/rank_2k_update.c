/* family: triangular */
/* The lower triangle of A -= V W' + W V', as in a blocked tridiagonalization. */
#include "corpus.h"

KERNEL void kernel(int n, int rank, double a[n][n], double v[n][rank], double w[n][rank]) {
    for (int p = 0; p < rank; p++)
        for (int i = 0; i < n; i++)
            for (int j = 0; j <= i; j++)
                a[i][j] -= v[i][p] * w[j][p] + w[i][p] * v[j][p];
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 600, 3520);
    int rank = n / 2;
    void *a = doubles(n * n, -1, 1);
    void *v = doubles(n * rank, -1, 1);
    void *w = doubles(n * rank, -1, 1);
    TIMED(kernel(n, rank, a, v, w));
    report_doubles("a", a, n * n);
    return 0;
}
