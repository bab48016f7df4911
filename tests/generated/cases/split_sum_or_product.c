// A sum and a product cannot share the partial results of lanes or of tasks.
// recipe: parallelize
// recipe: vectorize(inner, 2)
#include "support.h"

void kernel(long n, int mode, unsigned *a, unsigned *b) {
    unsigned s = 7;
    for (long i = 0; i < n; i++) {
        if (mode > 1) s += a[i];
        else s *= a[i] | 1;
    }
    keep_integer("s", s);
}

void trial(void) {
    long n = trip_count(70);
    void *a = array("a", U32, n + 1, 1, 100, 0), *b = array("b", U32, n + 1, 1, 100, 0);
    kernel(n, n % 4, a, b);
}
