/* Each case is a function of this shape, which registers itself. All run on fresh data at several sizes. */
#include <assert.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST = 41, CELLS = 8 * MOST * MOST };
typedef void Case(int n, double *a, double *b, double *c, int *index);
static struct { const char *name; Case *run; } cases[64];
static int case_count;

#define CASE(function)                                                                                       \
    static Case function;                                                                                    \
    __attribute__((constructor)) static void add_##function(void) {                                          \
        cases[case_count].name = #function, cases[case_count++].run = function;                              \
    }                                                                                                        \
    static void function(int n, double *a, double *b, double *c, int *index)
#define EACH(i, first, end) for (int i = first; i < end; i++)

int main(void) {
    static const int sizes[] = {0, 1, 3, 17, MOST};
    volatile double *data = malloc(3 * CELLS * sizeof *data);
    volatile int *index = malloc(CELLS * sizeof *index);
    for (int at = 0; at < case_count; at++)
        for (int size = 0; size < 5; size++) {
            int n = sizes[size];
            for (int i = 0; i < 3 * CELLS; i++) data[i] = (i * 7919 % 1013) / 1024.0;
            for (int i = 0; i < CELLS; i++) index[i] = i * 31 % (n + !n);
            cases[at].run(n, (void *)data, (void *)(data + CELLS), (void *)(data + 2 * CELLS), (void *)index);
            uint64_t hash = 0;
            for (int i = 0; i < 3 * CELLS; i++) {
                union { double value; uint64_t bits; } cell = {data[i]};
                hash = (hash ^ cell.bits ^ hash >> 29) * 0x9e3779b97f4a7c15u;
            }
            printf("%s %d %llx\n", cases[at].name, n, (unsigned long long)hash);
        }
}
