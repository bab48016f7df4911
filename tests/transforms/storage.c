#include "case.h"

// fires: jam(reuse, 4); vectorize(lane, 2) => sum: in registers
// fires: tile(16, 32, 16, 0); jam(reuse, 3); vectorize(lane, 2); pack; parallelize => panel of b: buffer of [16][32]
// fires: tile(16, 32, 16, 0) => sum: buffer of [16][32]
// refuses: vectorize(sum, 1) => sum
// fires: jam(reuse, 4); prefetch
// fires: vectorize(lane, 2); prefetch; parallelize
// idle: store
NEST(scaled_product) {
    EACH(i, 0, n) EACH(j, 0, n) {
        double sum = 0;
        EACH(k, 0, n) sum += a[i][k] * b[j][k];
        c[i][j] = 0.5 * c[i][j] + sum;
    }
}

// fires: store; schedule; tile(0, 16, 16, 0); jam(reuse, 4); vectorize(lane, 1); pack; parallelize => panel of a
NEST(cholesky) {
    EACH(j, 0, n) {
        double diagonal = a[j][j];
        EACH(k, 0, j) diagonal -= a[j][k] * a[j][k];
        a[j][j] = sqrt(diagonal);
        EACH(i, j + 1, n) {
            double rest = a[i][j];
            EACH(k, 0, j) rest -= a[i][k] * a[j][k];
            a[i][j] = rest / a[j][j];
        }
    }
}

// fires: store; sink; vectorize(lane, 2) => vector i
// refuses: store; vectorize(sum, 1) => c
NEST(sum_with_gaps) {
    EACH(i, 0, n) {
        double sum = 0;
        EACH(j, 0, n) if (i != j && b[j][i] > 0.3) sum += a[j][i] * b[0][j];
        c[0][i] = 1 - sum;
    }
}

// fires: interchange(outer, middle); tile(16, 32, 16, 0); vectorize(lane, 2) => no factor
// idle: distribute
NEST(hoisted_load) {
    EACH(i, 0, n) EACH(k, 0, n) {
        double factor = a[i][k];
        EACH(j, 0, n) c[i][j] += factor * b[k][j];
    }
}

// fires: vectorize(lane, 2) => factor: in registers
NEST(hoisted_load_of_what_changes) {
    EACH(i, 0, n) EACH(k, 0, n) {
        double factor = c[i][k];
        EACH(j, 0, n) c[i][j] = 0.5 * c[i][j] + 0.001 * factor * b[k][j];
    }
}

// fires: sink; jam(reuse, 2); vectorize(lane, 2) => vector j
NEST(triangular_update) {
    EACH(i, 0, n) EACH(k, 0, i + 1) EACH(j, 0, i + 1) c[i][j] += a[i][k] * b[k][j];
}

// fires: parallelize => parallel i
NEST(scratch_row) {
    double *row = c[0];
    EACH(i, 0, n) {
        EACH(j, 0, n) row[j] = a[i][j] * 2;
        EACH(j, 0, n) b[i][j] = row[n - 1 - j];
    }
}

// refuses: parallelize => kept
NEST(stale_scalar) {
    double kept = 0;
    EACH(i, 0, n) EACH(j, 0, n) {
        if (b[i][j] > 0.9) kept = b[i][j];
        a[i][j] += kept;
    }
}

// refuses: vectorize(inner, 1) => a
// fires: split; vectorize(lane, 2); parallelize => parallel i
NEST(paths) {
    EACH(k, 0, n) EACH(i, 0, n) EACH(j, 0, n)
        if (a[i][k] + a[k][j] < a[i][j]) a[i][j] = a[i][k] + a[k][j];
}

// refuses: jam(outer, 2) => b
// fires: schedule; tile(8, 32, 4, 0); distribute; vectorize(lane, 1); parallelize => wavefront over tiles of t
// idle: split
NEST(time_steps) {
    EACH(t, 0, 9) {
        EACH(i, 1, n - 1) EACH(j, 1, n - 1) b[i][j] = 0.25 * (a[i - 1][j] + a[i + 1][j] + a[i][j - 1] + a[i][j + 1]);
        EACH(i, 1, n - 1) EACH(j, 1, n - 1) a[i][j] = 0.25 * (b[i - 1][j] + b[i + 1][j] + b[i][j - 1] + b[i][j + 1]);
    }
}

// refuses: reverse(outer) => a
// fires: tile(16, 0, 0, 32); vectorize(lane, 1); pack; parallelize => panel of a
NEST(intervals) {
    for (int i = n - 2; i >= 0; i--) EACH(j, i + 1, n) {
        int best = 1000;
        EACH(k, i, j) {
            int both = (int)a[i][k] + (int)a[k + 1][j];
            best = both < best ? both : best;
        }
        a[i][j] = best % 50 + b[i][j] * 9;
    }
}

// fires: vectorize(lane, 1); parallelize => c: buffer of
NEST(rows_of_scratch) {
    EACH(t, 0, 3) EACH(i, 0, n) {
        c[i][0] = a[0][i];
        EACH(j, 1, n) c[i][j] = a[j][i] / (2 + c[i][j - 1]);
        for (int j = n - 2; j >= 0; j--) a[j][i] = c[i][j] + 0.5 * a[j + 1][i];
    }
}

// fires: split; vectorize(lane, 2) => via: in registers
NEST(paths_through_a_scalar) {
    EACH(k, 0, n) EACH(i, 0, n) EACH(j, 0, n) {
        double via = a[i][k] + a[k][j];
        a[i][j] = via < a[i][j] ? via : a[i][j];
    }
}

// fires: sink; tile(0, 32, 16, 0); jam(reuse, 3); vectorize(lane, 2); parallelize => vector j
NEST(product_that_skips) {
    EACH(i, 0, n) EACH(k, 0, n) if (a[i][k] > 0.9) EACH(j, 0, n) c[i][j] += a[i][k] * b[k][j];
}

// fires: sink; jam(reuse, 2); vectorize(lane, 2) => vector j
NEST(triangular_product_that_skips) {
    EACH(i, 0, n) EACH(k, 0, n) if (a[i][k] > 0.7) EACH(j, k, n) c[i][j] += a[i][k] * b[k][j];
}

// fires: vectorize(lane, 2) => in registers
NEST(next_value_is_used_after_it_is_carried) {
    double scale = 1;
    EACH(i, 1, n) {
        double next = scale * (0.5 + 0.125 * a[i - 1][1]);
        scale = next;
        EACH(j, 1, n) a[i][j] += next * b[i][j];
    }
}

#define BYTES(matrix) ((const uint8_t *)matrix)

// fires: jam(inner, 4) => tallies of
NEST(histogram) {
    unsigned *bins = (unsigned *)c;
    EACH(i, 0, n * (n > 15)) EACH(j, 0, 8 * n) bins[BYTES(a)[8 * n * i + j]] += j;
}

// fires: jam(inner, 4) => no tallies of
NEST(histogram_that_reads_a_bin) {
    unsigned *bins = (unsigned *)c;
    EACH(i, 0, 8 * n * n * (n > 15)) bins[BYTES(a)[i]] += bins[0] & 1;
}

// fires: vectorize(outer, 1) => vector q
NEST(records_under_a_condition) {
    double (*from)[9] = (void *)a, (*to)[9] = (void *)b, *open = (double *)c;
    EACH(q, 0, n * n / 9) if (open[q] > 0.05) {
        double total = 0;
        EACH(m, 0, 9) total += from[q][m];
        EACH(m, 0, 9) to[q][m] = from[q][8 - m] / total;
    }
}

// fires: vectorize(lane, 1) => vector j
NEST(blend_of_bytes) {
    uint8_t *out = (uint8_t *)c;
    EACH(j, 0, 8 * n * n) out[j] = (BYTES(a)[j] * BYTES(b)[j] + out[j] * (255 - BYTES(b)[j]) + 127) / 255;
}
