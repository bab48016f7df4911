/* family: dynamic */
/* The cheapest way to merge neighbouring piles, filled in from the last pile back. */
#include "corpus.h"

KERNEL void kernel(int n, const int *prefix, int cost[n][n]) {
    for (int first = n - 2; first >= 0; first--)
        for (int last = first + 1; last < n; last++) {
            int best = 1 << 28;
            for (int cut = first; cut < last; cut++) {
                int both = cost[first][cut] + cost[cut + 1][last];
                best = both < best ? both : best;
            }
            cost[first][last] = best + prefix[last] + prefix[first];
        }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 800, 4800);
    void *prefix = ints(n, 1, 100);
    void *cost = ints(n * n, 0, 0);
    TIMED(kernel(n, prefix, cost));
    report_ints("cost", cost, n * n);
    return 0;
}
