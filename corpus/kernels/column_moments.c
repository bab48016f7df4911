/* family: statistics */
/* The mean and the deviation of each column. */
#include "corpus.h"

KERNEL void kernel(int rows, int cols, const float *x, float *mean, float *deviation) {
    for (int c = 0; c < cols; c++) {
        float sum = 0, squares = 0;
        for (int r = 0; r < rows; r++)
            sum += x[r * cols + c];
        mean[c] = sum / rows;
        for (int r = 0; r < rows; r++) {
            float d = x[r * cols + c] - mean[c];
            squares += d * d;
        }
        deviation[c] = sqrtf(squares / rows);
    }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 1500, 12000);
    void *x = floats(2 * n * n, 0, 2);
    void *mean = floats(n, 0, 0);
    void *deviation = floats(n, 0, 0);
    TIMED(kernel(2 * n, n, x, mean, deviation));
    report_floats("mean", mean, n);
    report_floats("deviation", deviation, n);
    return 0;
}
