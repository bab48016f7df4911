/* family: sweep */
/* shapes: 20000 5, 3 40000, 90 110, 3000 14, 500 400 */
/* A first-order recurrence along each of many lines. */
#include "corpus.h"

KERNEL void kernel(int lines, int n, double decay[lines][n], double u[lines][n]) {
    for (int line = 0; line < lines; line++)
        for (int k = 1; k < n; k++)
            u[line][k] += decay[line][k] * u[line][k - 1];
}

int main(int argc, char **argv) {
    int lines = extent(argc, argv, 1, 1100), n = extent(argc, argv, 2, 1000);
    void *decay = doubles((size_t)lines * n, -0.5, 0.5);
    void *u = doubles((size_t)lines * n, 1, 2);
    TIMED(kernel(lines, n, decay, u));
    report_doubles("u", u, (size_t)lines * n);
    return 0;
}
