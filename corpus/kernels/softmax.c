/* family: neural */
/* The softmax of each row. */
#include "corpus.h"

KERNEL void kernel(int rows, int n, const float *logit, float *p) {
    for (int r = 0; r < rows; r++) {
        float top = logit[r * n], total = 0;
        for (int i = 1; i < n; i++)
            if (logit[r * n + i] > top)
                top = logit[r * n + i];
        for (int i = 0; i < n; i++) {
            p[r * n + i] = expf(logit[r * n + i] - top);
            total += p[r * n + i];
        }
        for (int i = 0; i < n; i++)
            p[r * n + i] /= total;
    }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 1600, 12800);
    void *logit = floats(n * n, -4, 4);
    void *p = floats(n * n, 0, 0);
    TIMED(kernel(n, n, logit, p));
    report_floats("p", p, n * n);
    return 0;
}
