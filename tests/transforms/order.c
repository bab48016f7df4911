#include "case.h"

// fires: interchange(inner, outer) => [0, j, 0, i, 0]
// fires: reverse(inner) => [0, i, 0, -j, 0]
// fires: tile(8, 16, 0, 0) => 8*(i div 8), 0, 16*(j div 16)
// fires: jam(outer, 3) => 3*(i div 3)
// fires: unroll(4) => unrolled j by 4
// fires: vectorize(lane, 2) => vector j
// refuses: parallelize; interchange(inner, outer); reverse(inner) => a
NEST(downwards) {
    EACH(i, 1, n) EACH(j, 0, n) a[i][j] = a[i - 1][j] * 0.5 + b[i][j];
}

// refuses: interchange(inner, outer) => a
// refuses: tile(8, 16, 0, 0) => a
// refuses: jam(outer, 3) => a
// refuses: reverse(outer) => a
// fires: skew(inner, outer, 1); interchange(inner, outer) => [0, i + j, 0, i, 0]
// fires: skew(inner, outer, 1); tile(8, 16, 0, 0); jam(middle, 4); parallelize => wavefront
NEST(down_and_left) {
    EACH(i, 1, n) EACH(j, 0, n - 1) a[i][j] = a[i - 1][j + 1] * 0.5 + b[i][j];
}

// refuses: reverse(inner) => a
// refuses: vectorize(inner, 1) => a
// refuses: skew(outer, inner, -1) => a
// fires: vectorize(lane, 1) => vector i
// fires: parallelize => parallel i
NEST(along_rows) {
    EACH(i, 0, n) EACH(j, 1, n) a[i][j] = a[i][j - 1] * 0.5 + b[i][j];
}

// refuses: parallelize => a
NEST(both_ways) {
    EACH(i, 1, n) EACH(j, 1, n) a[i][j] = a[i - 1][j] * 0.25 + a[i][j - 1] * 0.5;
}

// fires: fuse(2) => [0, i, 0, j, 1]
// refuses: reorder => a
NEST(producer_consumer) {
    EACH(i, 0, n) EACH(j, 0, n) a[i][j] = b[i][j] + 1;
    EACH(i, 0, n) EACH(j, 0, n) c[i][j] = a[i][j] * 2;
}

// refuses: fuse(1) => a
// fires: shift(outer, 1); fuse(1) => [0, i + 1, 1, j, 0]
NEST(consumer_ahead) {
    EACH(i, 0, n) EACH(j, 0, n) a[i][j] = b[i][j] + 1;
    EACH(i, 0, n - 1) EACH(j, 0, n) c[i][j] = a[i + 1][j] * 2;
}

// fires: distribute => [1, i, 0, j, 0]
// fires: reorder => T1
NEST(independent) {
    EACH(i, 0, n) EACH(j, 1, n) {
        a[i][j] = a[i][j - 1] + 1;
        c[i][j] = b[i][j] * 2;
    }
}

// idle: distribute
// refuses: reorder => a
NEST(cycle) {
    EACH(i, 1, n) EACH(j, 1, n) {
        a[i][j] = c[i][j - 1] + c[i - 1][j] * 0.25;
        c[i][j] = a[i][j] * 0.5;
    }
}

// fires: tile(8, 8, 8, 8) => 8*(j div 8)
// refuses: tile(8, 8, 8, 8); parallelize => a
NEST(ahead_of_the_wavefront) {
    EACH(i, 8, n) EACH(j, 1, n - 9) a[i][j] = 0.3 * (a[i - 1][j] + a[i][j - 1] + a[i - 8][j + 9]);
}
