/* family: matvec */
/* shapes: 250 310, 50000 3, 5 60000, 20000 400, 90 70, 9000 12, 700 350 */
/* y = W x + b, for a matrix of any shape. */
#include "corpus.h"

KERNEL void kernel(int m, int n, float w[m][n], const float *x, const float *b, float *y) {
    for (int i = 0; i < m; i++) {
        float sum = b[i];
        for (int j = 0; j < n; j++)
            sum += w[i][j] * x[j];
        y[i] = sum;
    }
}

int main(int argc, char **argv) {
    int m = extent(argc, argv, 1, 1900), n = extent(argc, argv, 2, 2300);
    void *w = floats((size_t)m * n, -1, 1);
    void *x = floats(n, -1, 1);
    void *b = floats(m, -1, 1);
    void *y = floats(m, 0, 0);
    TIMED(kernel(m, n, w, x, b, y));
    report_floats("y", y, m);
    return 0;
}
