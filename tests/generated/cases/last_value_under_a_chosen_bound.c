// recipe: normal
// flags: -fwrapv
#include "support.h"

// The last iteration, which copies `last` out, has no convex bound.
void kernel(int n, unsigned *out) {
    unsigned last = 0;
    for (int block = 1; block < n; block += 2)
        for (int i = block; i < MIN(block + 2, n); i++) {
            for (int k = n - 1; k >= 0; k--)
                last = i + k;
            out[i] = last;
        }
    keep_integer("last", last);
}

void trial(void) {
    long n = trip_count(34);
    kernel(n, array("out", U32, n + 1, -100, 100, MAY_OVERLAP | ANY_VALUES));
}
