// Undefined in C, but programs count on it.
// recipe: normal
// recipe: vectorize(inner, 1)
#include "support.h"

void kernel(int n, const double *turns, unsigned *phase, unsigned long *wide) {
    for (int i = 0; i < n; i++) phase[i] = turns[i] * 0x1p32, wide[i] = turns[i] * (turns[i] < 0 ? 0x1p60 : 0x1p62);
}

void trial(void) {
    long n = trip_count(40);
    kernel(n, array("turns", F64, n, -3, 3, 0), array("phase", U32, n, 0, 9, 0), array("wide", U64, n, 0, 9, 0));
}
