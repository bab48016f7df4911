/* What the corpus programs share: their size argument, seeded data, the clock and the report.
   The loops here go through volatile pointers, so that the nests in `kernel` are the ones optimized. */
#ifndef CORPUS_H
#define CORPUS_H

#define _POSIX_C_SOURCE 200809L
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* The sizes must reach the kernel at run time, as they would from another file. */
#define KERNEL __attribute__((noinline))

/* Training repeats a short call, so that the original is also timed with warm caches. */
#ifdef REPEATED
enum { MOST_CALLS = 60 };
#else
enum { MOST_CALLS = 1 };
#endif

#define TIMED(call)                                                                                          \
    do {                                                                                                     \
        double started = seconds_now();                                                                      \
        volatile int calls = 0;                                                                              \
        do                                                                                                   \
            call;                                                                                            \
        while (++calls < MOST_CALLS && (calls < 3 || seconds_now() - started < 0.01));                       \
        fprintf(stderr, "seconds %.9f\n", seconds_now() - started);                                          \
    } while (0)

static inline double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + 1e-9 * now.tv_nsec;
}

static inline int argument(int argc, char **argv, int at, int usual, int least, int largest) {
    char *end = "";
    long n = argc > at ? strtol(argv[at], &end, 10) : usual;
    if (*end || n < least || n > largest) {
        fprintf(stderr, "%s: argument %d must be a number from %d to %d\n", argv[0], at, least, largest);
        exit(2);
    }
    return n;
}

/* The first argument, or `usual`, which training may shrink to a power of itself. */
static inline int size(int argc, char **argv, int usual, int largest) {
#ifdef SIZE_POWER
    usual = (int)fmax(4, pow(usual, SIZE_POWER)) | 1;
#endif
    return argument(argc, argv, 1, usual, 4, largest);
}

/* One of several sizes, for a kernel that lists its shapes. */
static inline int extent(int argc, char **argv, int at, int usual) {
    return argument(argc, argv, at, usual, 1, 1 << 22);
}

static inline double uniform(double low, double high) {
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    /* 20 bits keep the product exact for the usual ranges, whether or not it is fused. */
    return low + (high - low) * ((int)(state >> 44) * 0x1p-20);
}

static inline void *allocate(size_t bytes) {
    void *memory = malloc(bytes ? bytes : 1);
    if (!memory) {
        perror("malloc");
        exit(2);
    }
    return memory;
}

/* For each type: fill_T(p, count, low, high), T(count, low, high) which allocates too, and report_T. */
#define ELEMENTS(plural, type)                                                                               \
    static inline void *fill_##plural(void *data, size_t count, double low, double high) {                   \
        volatile type *p = data;                                                                             \
        for (size_t i = 0; i < count; i++)                                                                   \
            p[i] = (type)(low == high ? low : uniform(low, high));                                           \
        return data;                                                                                         \
    }                                                                                                        \
    static inline void *plural(size_t count, double low, double high) {                                      \
        return fill_##plural(allocate(count * sizeof(type)), count, low, high);                              \
    }                                                                                                        \
    static inline void report_##plural(const char *name, const void *data, size_t count) {                   \
        const volatile type *p = data;                                                                       \
        uint64_t hash = 0;                                                                                   \
        double sum = 0;                                                                                      \
        for (size_t i = 0; i < count; i++) {                                                                 \
            union {                                                                                          \
                uint64_t bits;                                                                               \
                type value;                                                                                  \
            } element = {0};                                                                                 \
            element.value = p[i];                                                                            \
            hash = ((hash << 23 | hash >> 41) ^ element.bits) * 0x9e3779b97f4a7c15u;                         \
            sum += fabs((double)element.value);                                                              \
        }                                                                                                    \
        printf("%s %016llx %.9e\n", name, (unsigned long long)hash, sum);                                    \
    }

ELEMENTS(doubles, double)
ELEMENTS(floats, float)
ELEMENTS(ints, int)
ELEMENTS(shorts, int16_t)
ELEMENTS(bytes, uint8_t)

/* A symmetric matrix whose diagonal dominates: it is positive definite and needs no pivoting. */
static inline void *dominant(size_t n) {
    volatile double *a = allocate(n * n * sizeof *a);
    for (size_t i = 0; i < n; i++)
        for (size_t j = 0; j < n; j++)
            a[i * n + j] = i == j ? (double)n : (double)((i * j + 3 * (i + j)) & 63) / 64 - 0.484375 + 0x1p-7;
    return (void *)a;
}

/* A table of pointers to the rows of `data`. */
static inline void *rows_of(void *data, size_t rows, size_t row_bytes) {
    void *volatile *table = allocate(rows * sizeof *table);
    for (size_t i = 0; i < rows; i++)
        table[i] = (char *)data + i * row_bytes;
    return (void *)table;
}

#endif
