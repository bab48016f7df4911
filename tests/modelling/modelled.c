#include "case.h"

#define AT(p, i, j, k) p[((i) * n + (j)) * (n / 8 + 1) + (k)]
// depth 3
CASE(flat_behind_a_macro) {
    EACH(i, 0, n) EACH(j, 0, n) EACH(k, 0, n / 8) AT(c, i, j, k) = AT(a, j, i, k) + AT(b, i, j, k + 1);
}

static void scale(int n, const double *from, double *to) { EACH(i, 0, n) to[i] = 2 * from[i]; }
// depth 2
CASE(inlined_and_in_place) { EACH(i, 0, n) scale(n, a + i * n, a + i * n); }

// depth 2
CASE(counters_keep_their_values) {
    int i, j = -7;
    double last = 0;
    for (i = n - 1; i >= 0; i -= 2)
        for (j = 0; j <= i; j += 3) last = c[i * n + j] = a[i * n + j];
    b[0] = i, b[1] = j, b[2] = last;
}

// depth 2
CASE(unsigned_counters_and_while) {
    size_t rows = n, i = 0;
    while (i != rows) {
        for (unsigned j = 1; j <= (unsigned)n; ++j) c[i * rows + j - 1] += a[j];
        i++;
    }
}

// depth 2
CASE(bumped_pointers) {
    const double *from = a;
    double *to = c;
    EACH(i, 0, n) EACH(j, 0, n) *to++ = *from++ * b[j];
    *to = 5;
}

// depth 1
CASE(run_time_step) {
    int step = n / 9 + 1;
    for (int i = 0; i < n; i += step) c[i] = a[i] + 1;
}

// depth 4
CASE(skipped_borders) {
    EACH(y, 0, n) EACH(x, 0, n) EACH(v, -1, 2) EACH(u, -1, 2) {
        int row = y + v, column = x + u;
        if (row < 0 || row >= n || column < 0 || column >= n) continue;
        c[y * n + x] += a[row * n + column];
    }
}

// depth 2
CASE(periodic_and_clamped) {
    EACH(i, 0, n) EACH(j, 0, n) c[i * n + j] = a[(i + n - 1) % n * n + j] + b[i * n + (j + 2 < n ? j + 2 : n - 1)];
}

// depth 3
CASE(two_colours) {
    EACH(colour, 0, 2) EACH(i, 1, n - 1)
        for (int j = 1 + (i + colour) % 2; j < n - 1; j += 2) a[i * n + j] += a[(i - 1) * n + j] + a[i * n + j + 1];
}

// depth 3
CASE(blocked_by_hand) {
    for (int block = 0; block < n; block += 8) EACH(j, 0, n) EACH(i, 0, 8) c[(block + i) * n + j] = a[block + i] * b[j];
}

struct grid { int rows, columns; double *cells; };
// depth 2
CASE(bounds_in_a_struct) {
    struct grid whole = {n, n, c}, *volatile hidden = &whole, *grid = hidden;
    EACH(i, 0, grid->rows) EACH(j, 0, grid->columns) grid->cells[i * grid->columns + j] += a[j];
}

// depth 2
CASE(records) {
    struct { double x, y, force; } *body = (void *)c;
    EACH(i, 0, n) EACH(j, 0, n) body[i].force += sqrt(fabs(body[i].x - body[j].y));
}

// depth 2
CASE(table_of_rows) {
    double *volatile table[MOST], **rows = (double **)table;
    EACH(i, 0, n) table[i] = c + (n - 1 - i) * n;
    EACH(i, 1, n) EACH(j, 0, n) rows[i][j] += rows[i - 1][j];
}

// depth 2
CASE(sparse_rows) {
    volatile int starts[MOST + 1];
    const int *start = (const int *)starts;
    EACH(i, 0, n + 1) starts[i] = i * i / 2;
    EACH(i, 0, n) EACH(k, start[i], start[i + 1]) c[i] += a[k] * b[index[k]];
}

// depth 3
CASE(rows_of_indices) {
    int degree = n / 4 + 1;
    EACH(i, 0, n) EACH(e, 0, degree) EACH(j, 0, n) c[i * n + j] += a[index[i * degree + e] * n + j];
}

// depth 2
CASE(swapped_buffers) {
    EACH(t, 0, 5) {
        EACH(i, 1, n - 1) b[i] = a[i - 1] + a[i + 1];
        double *old = a;
        a = b, b = old;
    }
    c[0] = a[1];
}

// depth 2
CASE(narrow_integers) {
    unsigned char *bytes = (void *)a;
    short *sums = (void *)c;
    EACH(i, 0, n) EACH(j, 0, n) sums[j] += (signed char)(bytes[i * n + j] * 3) >> 1;
}

// depth 2
CASE(openmp_with_a_private) {
    double value;
#pragma omp parallel for collapse(2) private(value)
    EACH(i, 0, n) EACH(j, 0, n) {
        value = a[i * n + j];
        if (value > 0.5) c[j * n + i] = exp(value);
    }
}
