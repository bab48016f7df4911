// recipe: normal
#include "support.h"

// At a block's left edge the blocked order reads a new value from the row below, and the plain order an old one.
void kernel(int n, double (*out)[40], double (*in)[40]) {
    for (int jj = 1; jj < n; jj += 4)
        for (int i = 0; i < n; i++)
            for (int j = jj; j < jj + 4 && j < n; j++)
                out[i][j] = in[i + 1][j - 1] + 1;
}

void trial(void) {
    long n = trip_count(34);
    void *data = array("data", F64, 40 * 40, -1, 1, 0);
    kernel(n, data, data);
}
