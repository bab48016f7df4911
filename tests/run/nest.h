/* A nest that runs on threads, for programs that then do something awkward around it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 200 };
typedef double Grid[N][N];

__attribute__((noinline)) static void kernel(int n, double by, Grid from, Grid to) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) to[i][j] = from[i][j] / by + to[i][j];
}

/* Runs the nest on fresh data, and gives a hash of every bit of the result. */
static unsigned long exercise(int times) {
    Grid *grids = calloc(2, sizeof(Grid));
    unsigned long hash = 0, *bits = malloc(sizeof(Grid));
    memset(grids[0], 0x3f, sizeof(Grid));
    while (times--) kernel(N, 3 + times, grids[0], grids[1]), fflush(stdout);
    memcpy(bits, grids[1], sizeof(Grid));
    for (unsigned long *word = bits; word != bits + N * N && *word; word++) hash = hash * 31 + *word;
    free(bits), free(grids);
    return hash;
}
