#include "case.h"

#define FLAT(rows) ((double *)rows)
#define BLOCKS(block, first, end) for (int block = first; block < end; block += 8)
#define WITHIN(i, block, end) for (int i = block; i < block + 8 && i < end; i++)

// fires: interchange(inner, middle) => [0, i, 0, j, 0, k, 0]
// fires: tile(16, 32, 16, 0); jam(reuse, 4); vectorize(lane, 2); parallelize => no _block
NEST(blocked_product) {
    BLOCKS(i_block, 0, n) BLOCKS(j_block, 0, n) BLOCKS(k_block, 0, n)
        WITHIN(i, i_block, n) WITHIN(j, j_block, n) WITHIN(k, k_block, n) c[i][j] += a[i][k] * b[k][j];
}

// fires: vectorize(lane, 1) => [0, i, 0, 1*lanes*(j div (1*lanes)), 0, j, 0]
NEST(whole_blocks_only) {
    for (int j_block = 0; j_block + 8 <= n; j_block += 8)
        EACH(i, 1, n) EACH(j, j_block, j_block + 8) a[i][j] = a[i - 1][j] * 0.5 + b[i][j];
}

// fires: unroll(2) => j_block
NEST(blocks_that_change_the_result) {
    BLOCKS(j_block, 0, n - 1) EACH(i, 1, n) WITHIN(j, j_block, n - 1) a[i][j] = a[i - 1][j + 1] * 0.5 + b[i][j];
}

// fires: unroll(2) => j_block
NEST(blocks_that_overlap) {
    BLOCKS(j_block, 0, n) EACH(i, 0, n) for (int j = j_block; j <= j_block + 8 && j < n; j++) a[i][j] += b[i][j];
}

// fires: vectorize(lane, 1) => no axis
NEST(components) {
    EACH(i, 0, n) EACH(j, 0, n / 3) EACH(axis, 0, 3) a[i][3 * j + axis] += b[i][3 * j + axis] * c[i][j];
}

// fires: vectorize(lane, 1) => no down
NEST(small_products) {
    double (*x)[2][2] = (void *)a, (*y)[2][2] = (void *)b;
    EACH(q, 0, n * n / 4) EACH(down, 0, 2) EACH(right, 0, 2) {
        double sum = 0;
        EACH(k, 0, 2) sum += x[q][down][k] * y[q][k][right];
        x[q][down][right] = sum;
    }
}

// fires: jam(outer, 2) => no down
NEST(small_matrices_made_symmetric) {
    double (*x)[3][3] = (void *)a;
    EACH(q, 0, n * n / 9) EACH(down, 0, 3) EACH(right, 0, 3) x[q][down][right] += x[q][right][down];
}

// fires: vectorize(inner, 1) => vector right
NEST(sweep_over_small_matrices) {
    double (*x)[4][4] = (void *)a, (*y)[4][4] = (void *)b;
    EACH(q, 0, n * n / 16) EACH(down, 0, 3) EACH(right, 0, 3) x[q][down][right] += y[q][down][right];
}

// fires: vectorize(lane, 2) => vector j
NEST(complex_product_in_place) {
    EACH(i, 0, n) EACH(j, 0, n / 2) {
        double real = a[i][2 * j], imaginary = a[i][2 * j + 1];
        a[i][2 * j] = real * b[i][2 * j] + imaginary;
        a[i][2 * j + 1] = imaginary * b[i][2 * j + 1] + a[i][2 * j];
    }
}

// fires: vectorize(lane, 1) => no down
NEST(padded_filter) {
    EACH(i, 0, n) EACH(j, 2, n) {
        double sum = 0;
        EACH(down, -1, 2) EACH(right, -1, 2)
            if (i + down >= 0 && i + down < n && j + right < n) sum += b[i + down][j + right] * c[down + 1][right + 1];
        a[i][j] = sum;
    }
}

// fires: vectorize(lane, 1) => right
NEST(window_within_a_long_sum) {
    EACH(i, 0, n) EACH(j, 1, n - 1) {
        double sum = 0;
        EACH(k, 0, n) EACH(right, -1, 2) sum += b[k][j + right] * c[i][k];
        a[i][j] = sum;
    }
}

// fires: vectorize(inner, 2); parallelize => no buffer
NEST(values_of_earlier_iterations) {
    double old = 1, older = 2;
    EACH(i, 0, n * n) {
        double now = FLAT(a)[i] * FLAT(b)[i];
        FLAT(c)[i] = now - 2 * old + older;
        older = old, old = now;
    }
    b[0][0] = old + 3 * older;
}

// refuses: vectorize(inner, 2) => old
NEST(earlier_value_that_is_overwritten) {
    double old = 1;
    EACH(i, 0, n * n) {
        double now = FLAT(a)[i];
        FLAT(a)[i] = now - old;
        old = now;
    }
}

// refuses: vectorize(inner, 2) => old
NEST(earlier_value_that_is_not_always_passed_on) {
    double old = 1;
    EACH(i, 0, n * n) {
        FLAT(c)[i] = FLAT(a)[i] - old;
        if (FLAT(b)[i] > 0.5) old = FLAT(a)[i];
    }
}

// fires: vectorize(inner, 1)
NEST(integers_at_and_beside_ties) {
    EACH(i, 0, n) EACH(j, 0, n) {
        uint64_t tie = (uint64_t)(2 * i + 0x1000001) << j % 40, near = tie + j % 3 - 1, all = near * 0x9e3779b97f4a7c15;
        a[i][j] = (double)(float)near - (float)-(int64_t)near * 0.5;
        b[i][j] = (double)all - (int64_t)all * 0.25;
        c[i][j] = (double)(float)(uint32_t)all + (uint32_t)near;
    }
}
