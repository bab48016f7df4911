/* Each case is a function of this shape. The test picks one with -DCASE=name. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define NEST(name) static void name(int n, double a[n][n], double b[n][n], double c[n][n])
#define EACH(i, first, end) for (int i = first; i < end; i++)

NEST(CASE);

int main(void) {
    static const int sizes[] = {1, 2, 7, 16, 33, 70, 131};
    for (unsigned at = 0; at < sizeof sizes / sizeof *sizes; at++) {
        int n = sizes[at], cells = n * n;
        volatile double *data = malloc(3 * cells * sizeof *data);
        for (int i = 0; i < 3 * cells; i++) data[i] = (i * 7919 % 1013) / 1024.0 + (i % cells % (n + 1) ? 0 : n);
        for (int i = 0; i < cells; i++) data[i / n * n + i % n] = data[i % n * n + i / n];
        CASE(n, (void *)data, (void *)(data + cells), (void *)(data + 2 * cells));
        uint64_t hash = 0;
        for (int i = 0; i < 3 * cells; i++) {
            union { double value; uint64_t bits; } cell = {data[i]};
            hash = (hash ^ cell.bits ^ hash >> 29) * 0x9e3779b97f4a7c15u;
        }
        printf("%d %llx\n", n, (unsigned long long)hash);
    }
}
