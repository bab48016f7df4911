#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "grid.h"

static int steps_to_one(long n) {
    int steps = 0;
    while (n != 1) {
        n = n % 2 ? 3 * n + 1 : n / 2;
        steps++;
    }
    return steps;
}

/* The arguments are the rounds, and the status to end with or the negative of a signal. */
int main(int argc, char **argv) {
    const int n = 160, rounds = argc > 1 ? atoi(argv[1]) : 50, ending = argc > 2 ? atoi(argv[2]) : 0;
    double *a = malloc(n * n * sizeof *a), *b = malloc(n * n * sizeof *b), *c = calloc(n * n, sizeof *c);
    long steps = 0;
    for (volatile int i = 0; i < n * n; i++) a[i] = i % 7, b[i] = i % 5;
    for (int round = 0; round < rounds; round++) {
        multiply(n, a, b, c);
        shift(n, c + 1, c);
        for (int start = 1; start <= 2000; start++) steps += steps_to_one(start + round);
    }
    printf("%a %ld\n", c[n + 3], steps);
    fflush(stdout);
    return ending < 0 ? raise(-ending) : ending;
}
