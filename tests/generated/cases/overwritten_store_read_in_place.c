// recipe: normal
#include "support.h"

// Only the last round's stores to `out` matter, unless `in` is the same array.
void kernel(int n, double *out, double *in, double *sums) {
    for (int round = 0; round < n; round++) {
        for (int i = 0; i < n; i++)
            sums[round] += in[i] * out[n + i];
        for (int i = 0; i < n; i++)
            out[i] = round + i;
    }
}

void trial(void) {
    long n = trip_count(34);
    void *data = array("data", F64, 2 * n, -1, 1, 0);
    kernel(n, data, data, array("sums", F64, n, -1, 1, 0));
}
