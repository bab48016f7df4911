// recipe: vectorize(lane, 2); pack
#include "support.h"

// The packed row was written by the iteration before, so no write has to be repeated in its panel.
void kernel(int n, long rows[][n], long *costs) {
    for (int i = 1; i < n; i++)
        for (int k = 0; k < n; k++)
            for (int j = i; j < n; j++)
                rows[i][j] ^= rows[i - 1][j] & costs[k];
}

void trial(void) {
    long n = trip_count(34) + 1;
    void *rows = array("rows", I64, n * n, -100, 100, MAY_OVERLAP);
    void *costs = array("costs", I64, n, -100, 100, MAY_OVERLAP);
    kernel(n, rows, costs);
}
