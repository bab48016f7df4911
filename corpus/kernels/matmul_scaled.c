/* family: matmul */
/* C = alpha A B + beta C, a row at a time, on rectangular arrays. */
#include "corpus.h"

KERNEL void kernel(int rows, int cols, int inner, double alpha, double beta, double a[rows][inner],
                   double b[inner][cols], double c[rows][cols]) {
    for (int r = 0; r < rows; r++) {
        for (int x = 0; x < cols; x++)
            c[r][x] = beta * c[r][x];
        for (int t = 0; t < inner; t++) {
            double scaled = alpha * a[r][t];
            for (int x = 0; x < cols; x++)
                c[r][x] += scaled * b[t][x];
        }
    }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 640, 3840);
    int cols = n + n / 8, inner = n - n / 10;
    void *a = doubles(n * inner, -1, 1);
    void *b = doubles(inner * cols, -1, 1);
    void *c = doubles(n * cols, -1, 1);
    TIMED(kernel(n, cols, inner, 0.75, 1.25, a, b, c));
    report_doubles("c", c, n * cols);
    return 0;
}
