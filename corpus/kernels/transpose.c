/* family: movement */
/* B = A'. */
#include "corpus.h"

KERNEL void kernel(int rows, int cols, const float *a, float *b) {
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < cols; j++)
            b[j * rows + i] = a[i * cols + j];
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 2048, 16384);
    void *a = floats(n * n, -1, 1);
    void *b = floats(n * n, 0, 0);
    TIMED(kernel(n, n, a, b));
    report_floats("b", b, n * n);
    return 0;
}
