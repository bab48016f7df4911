/* family: graph */
/* The cheapest route of two legs. */
#include "corpus.h"

#define MIN(a, b) ((a) < (b) ? (a) : (b))

KERNEL void kernel(int n, const int *first, const int *second, int *route) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            int best = 1 << 30;
            for (int k = 0; k < n; k++)
                best = MIN(best, first[i * n + k] + second[k * n + j]);
            route[i * n + j] = best;
        }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 360, 2880);
    void *first = ints(n * n, 0, 65536);
    void *second = ints(n * n, 0, 65536);
    void *route = ints(n * n, 0, 0);
    TIMED(kernel(n, first, second, route));
    report_ints("route", route, n * n);
    return 0;
}
