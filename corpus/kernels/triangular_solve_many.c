/* family: solver */
/* Solves L X = B in place for many right-hand sides. */
#include "corpus.h"

KERNEL void kernel(int n, int count, double l[n][n], double b[n][count]) {
    for (int side = 0; side < count; side++)
        for (int i = 0; i < n; i++) {
            for (int k = 0; k < i; k++)
                b[i][side] -= l[i][k] * b[k][side];
            b[i][side] /= l[i][i];
        }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 600, 3200);
    void *l = dominant(n);
    void *b = doubles(n * n, -1, 1);
    TIMED(kernel(n, n, l, b));
    report_doubles("b", b, n * n);
    return 0;
}
