// recipe: vectorize(lane, 3)
/* family: dynamic */
/* The cheapest order of a chain of products, by length of interval. */
#include "corpus.h"

KERNEL void kernel(int n, const int *dim, int cost[n][n]) {
    for (int length = 1; length < n; length++)
        for (int i = 0; i + length < n; i++) {
            int j = i + length;
            cost[i][j] = 1 << 30;
            for (int cut = i; cut < j; cut++) {
                int total = cost[i][cut] + cost[cut + 1][j] + dim[i] * dim[cut + 1] * dim[j + 1];
                if (total < cost[i][j])
                    cost[i][j] = total;
            }
        }
}

int main(int argc, char **argv) {
    int n = size(argc, argv, 560, 4480);
    void *dim = ints(n + 1, 2, 34);
    void *cost = ints(n * n, 0, 0);
    TIMED(kernel(n, dim, cost));
    report_ints("cost", cost, n * n);
    return 0;
}
