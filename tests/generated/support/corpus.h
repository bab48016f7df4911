/* Stands in for the corpus's header, so that its programs run as trials at small sizes. */
#include "support.h"
#include <stdint.h>

#define KERNEL
#define TIMED(call) call
#define size(argc, argv, usual, largest) (4 + trip_count((usual) <= 110 ? 14 : (usual) < 4000 ? 45 : 130))
#define extent(argc, argv, at, usual) (1 + trip_count(30))
#define rand() draw(0, 1 << 30)
#define uniform(low, high) ((low) + ((high) - (low)) * draw(0, 1023) / 1024.0)
#define main corpus_main

#define doubles(count, low, high) array("an array", F64, count, low, high, 0)
#define floats(count, low, high) array("an array", F32, count, low, high, 0)
#define ints(count, low, high) array("an array", I32, count, low, high, 0)
#define shorts(count, low, high) array("an array", I16, count, low, high, 0)
#define bytes(count, low, high) array("an array", U8, count, low, high, 0)
#define fill_doubles(data, count, low, high) adopt(#data, data, F64, count, low, high, 0)
#define rows_of(data, rows, row_bytes) row_table(data, rows, row_bytes, 0)
#define report_doubles(name, data, count) keep(name, data, F64, count)
#define report_floats(name, data, count) keep(name, data, F32, count)
#define report_ints(name, data, count) keep(name, data, I32, count)
#define report_bytes(name, data, count) keep(name, data, U8, count)

static void *dominant(long n) {
    double *a = doubles(n * n, -0.5, 0.5);
    for (long i = 0; i < n; i++)
        a[i * n + i] = n;
    return a;
}

int corpus_main(int argc, char **argv);

void trial(void) {
    corpus_main(0, 0);
}
