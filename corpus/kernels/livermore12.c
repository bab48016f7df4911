/* family: livermore */
/* Livermore loop 12: first differences, taken again and again in place. */
#include "corpus.h"

KERNEL void kernel(int n, int order, double *x) {
    for (int pass = 0; pass < order; pass++)
        for (int k = 0; k < n; k++)
            x[k] = x[k + 1] - x[k];
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 200000, 4000000);
    void *x = doubles(n + 1, -1, 1);
    TIMED(kernel(n, 300, x));
    report_doubles("x", x, n + 1);
    return 0;
}
