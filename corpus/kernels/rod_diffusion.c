/* family: stencil */
/* Explicit diffusion along a rod, two half steps between two arrays. */
#include "corpus.h"

KERNEL void kernel(int n, int steps, double rate, double *even, double *odd) {
    for (int t = 0; t < steps; t += 2) {
        for (int x = 1; x + 1 < n; x++)
            odd[x] = even[x] + rate * (even[x - 1] - 2 * even[x] + even[x + 1]);
        for (int x = 1; x + 1 < n; x++)
            even[x] = odd[x] + rate * (odd[x - 1] - 2 * odd[x] + odd[x + 1]);
    }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 4000, 20000);
    void *even = doubles(n, 1, 2);
    void *odd = doubles(n, 1, 2);
    TIMED(kernel(n, 8000, 0.25, even, odd));
    report_doubles("even", even, n);
    return 0;
}
