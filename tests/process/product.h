/* A nest that gets threads and scratch memory, in programs that never asked for either. */
#define _GNU_SOURCE
#include <dirent.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { N = 240 };
static double a[N * N], b[N * N], c[N * N];

__attribute__((noinline)) static void kernel(int n, double *to) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++) to[i * n + j] += a[i * n + k] * b[k * n + j];
}
static void (*volatile product)(int, double *) = kernel;

/* A hash of every bit of a fresh product. */
static unsigned long checked_product(void) {
    unsigned long hash = 0, bits;
    for (volatile int i = 0; i < N * N; i++) a[i] = 1.0 / (i + 3), b[i] = i % 97, c[i] = 0;
    product(N, c);
    for (volatile int i = 0; i < N * N; i++) memcpy(&bits, c + i, sizeof bits), hash = hash * 31 + bits;
    return hash;
}

static int threads(void) {
    DIR *tasks = opendir("/proc/self/task");
    int count = -2;
    while (readdir(tasks)) count++;
    closedir(tasks);
    return count;
}

/* Shows the test that threads were used. They may have ended again when they are counted, or rest on a busy machine. */
static void report_threads(void) {
    int tries = 0;
    do usleep(1000 * tries), product(N, c);
    while (threads() == 1 && ++tries < 100);
    if (threads() > 1) fputs("threaded\n", stderr);
}
