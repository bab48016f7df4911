#include <stdio.h>

#include "matrix.h"

#define N 67

static double a[N * N], b[N * N], c[N * N];

static void fill(double *to, int count, unsigned long seed) {
    if (count == 0) return;
    *to = 1.0 / (double)(1 + seed % 97);
    fill(to + 1, count - 1, seed * 69069 + 1);
}

static unsigned long hash(const unsigned char *bytes, size_t count) {
    return count == 1 ? *bytes : hash(bytes, count / 2) * 1000003 + hash(bytes + count / 2, count - count / 2) * 31;
}

int main(void) {
    fill(a, N * N, 1);
    fill(b, N * N, 2);
    multiply(N, a, b, c);
    /* The arrays overlap here, so the original loop has to run. */
    multiply(N / 2, a, b, a + 5);
    printf("%lx %lx %d\n", hash((unsigned char *)c, sizeof c), hash((unsigned char *)a, sizeof a), classify(0));
    return 0;
}
