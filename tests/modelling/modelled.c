#include "case.h"

#define AT(p, i, j, k) p[((i) * n + (j)) * (n / 8 + 1) + (k)]
// depth 3
CASE(flat_behind_a_macro) {
    EACH(i, 0, n) EACH(j, 0, n) EACH(k, 0, n / 8) AT(c, i, j, k) = AT(a, j, i, k) + AT(b, i, j, k + 1);
}

static void scale(int n, const double *from, double *to) { EACH(i, 0, n) to[i] = 2 * from[i]; }
// depth 1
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

static const int east[] = {0, 1, -1, 0}, north[4] = {1, 0, 0, -1};
// depth 2
CASE(directions_from_a_table) {
    static const double weight[2][2] = {{0.5, 1 / 3.}, {-2, 4}};
    EACH(y, 0, n) EACH(x, 0, n) {
        double pulled[4], total = 0;
        EACH(k, 0, 4) total += pulled[k] = a[(y + north[k] + n) % n * n + (x + east[k] + n) % n];
        EACH(k, 0, 4) c[(k * n + y) * n + x] = pulled[k] * weight[k / 2][k % 2] - total;
    }
}

// depth 2
CASE(components_declared_outside) {
    double apart[3], force[3];
    int k;
    EACH(i, 0, n) {
        for (k = 0; k < 3; k++) force[k] = 0;
        EACH(j, 0, n) {
            double square = 0;
            for (k = 0; k < 3; k++) apart[k] = a[3 * i + k] - a[3 * j + k], square += apart[k] * apart[k];
            if (square > 0.5) continue;
            for (k = 0; k < 3; k++) force[k] += apart[k] / (1 + square);
        }
        for (k = 0; k < 3; k++) c[3 * i + k] = force[k];
    }
    if (n > 0) b[0] = apart[1], b[1] = force[2];
}

// depth 1
CASE(a_forwarded_value_is_not_stale) {
    EACH(i, 0, n * n) {
        double old[2];
        EACH(k, 0, 2) old[k] = a[2 * i + k];
        EACH(k, 0, 2) a[2 * i + k] = old[1 - k] + 1;
    }
}

// depth 2
CASE(pixels_and_channels) {
    unsigned char *from = (void *)a, *to = (void *)c;
    EACH(y, 1, n - 1) EACH(x, 1, n - 1) EACH(k, 0, 3) {
        int sum = 0;
        EACH(v, -1, 2) EACH(u, -1, 2) sum += from[((y + v) * n + x + u) * 3 + k];
        to[(y * n + x) * 3 + k] = sum / 9;
    }
}

// depth 3
CASE(channels_that_differ) { EACH(y, 0, n) EACH(x, 0, n) EACH(k, 0, 3) c[(y * n + x) * 3 + k] = a[y * n + x] * k; }

// depth 1
CASE(channels_counted_at_run_time) {
    const int channels = n % 4 + 1;
    EACH(x, 1, n) EACH(k, 0, channels) c[x * channels + k] = 2 * a[x * channels + k];
}

// depth 2
CASE(channels_of_the_pixel_before) {
    const int channels = n % 4 + 1;
    EACH(x, 1, n) EACH(k, 0, channels) c[x * channels + k] += c[(x - 1) * channels + k];
}

// depth 3
CASE(flat_copy_in_a_time_loop) {
    size_t bytes = sizeof *a * n * n;
    int cells = n * n;
    EACH(t, 0, 3) {
        EACH(i, 1, n - 1) EACH(j, 1, n - 1) b[i * n + j] = a[(i - 1) * n + j] + a[i * n + j + 1];
        __builtin_memcpy(a, b, bytes);
        EACH(at, 0, cells) a[at] *= 0.5;
    }
}

// depth 3
CASE(counter_taken_apart) {
    int depth = n / 8 + 1, plane = n * n;
    EACH(at, 0, plane * depth) c[(at % n * depth + at / plane) * n + at / n % n] = a[at];
}

// depth 2
CASE(unsigned_counter_taken_apart) {
    size_t side = n;
    for (size_t at = 0; at < side * side; at++) c[at % side * side + at / side] = *a++;
}

// depth 2
CASE(source_at_a_point) {
    int source = index[1];
    EACH(t, 0, 5) {
        EACH(i, 1, n) b[i] += a[i] - a[i - 1];
        EACH(i, 0, n - 1) a[i] += b[i + 1] - b[i];
        a[source] += t, b[n / 2] -= 1;
    }
}

static double activated(double x, int kind) {
    switch (kind) {
    case 0: return x;
    case 3: x += 1;
    case 17: case 20 ... 50: return x > 0.5 ? x : 0;
    }
    return -x;
}
// depth 1
CASE(switches) {
    EACH(i, 0, n) EACH(j, 0, n) {
        switch (index[i * n + j] % 5) {
        case 1: { c[i * n + j] = 1; break; }
        default: c[i * n + j] -= 2;
        case 2: c[i * n + j] *= 3; break;
        case 4: continue;
        }
        b[i * n + j] = activated(a[i * n + j], n);
    }
}

// depth 1
CASE(division_by_constants) {
    int *from = (void *)a, *to = (void *)c;
    unsigned *rest = (void *)b;
    EACH(i, 0, n * n) {
        to[i] = from[i] / 7 ^ from[i] / 16 ^ from[i] % 1000003 ^ (from[i] | -2147483647 - 1) / 2147483647;
        rest[i] = (unsigned)from[i] % 641 + (unsigned)from[i] / 4294967291u + (unsigned short)from[i] / 255;
    }
}

// depth 2
CASE(block_under_one_condition) {
    EACH(i, 0, n) EACH(j, 0, n) {
        if (a[i * n + j] > 0.95) continue;
        double first = c[2 * (i * n + j)], second = c[2 * (i * n + j) + 1];
        c[2 * (i * n + j)] = first + second, c[2 * (i * n + j) + 1] = first - second;
    }
}

// depth 3
CASE(blocks_in_a_row) {
    int heads = n / 5, size = n / (heads + 1), block = n + index[0], row = 3 * n + n % 2;
    EACH(t, 0, n) EACH(h, 0, heads) EACH(i, 0, size) {
        double *head = c + t * row + h * size;
        head[i + block] += head[i] * a[t];
        head[i + 2 * block] -= head[i];
    }
}

typedef double Spaced __attribute__((aligned(16)));
typedef struct { double mass; Spaced speed; } __attribute__((aligned(32))) Body;

// depth 1
CASE(alignment_on_a_typedef) {
    Body bodies[MOST];
    __builtin_memcpy(bodies, c, sizeof bodies);
    EACH(i, 0, n) bodies[i].speed += bodies[i].mass * a[i];
    __builtin_memcpy(c, bodies, sizeof bodies);
}

// depth 1
CASE(local_struct_with_a_computed_alignment) {
    struct { double mass; _Alignas(2 * sizeof(double)) double speed; } *bodies = (void *)c;
    EACH(i, 0, n) bodies[i].speed += bodies[i].mass * a[i];
}

// depth 1
CASE(zeros_of_both_signs_against_a_constant) {
    EACH(i, 0, n) c[i] = fmax(-0.0, 0.0 * a[i]), b[i] = fmin(0.0, -0.0 * a[i]);
}

static inline int greater(int x, int y) { return x > y ? x : y; }

// depth 1
CASE(reductions_that_only_accumulate) {
    int sum = 3, most = 2, least = 9, bits = 64;
#pragma omp parallel for reduction(+ : sum) reduction(max : most) reduction(min : least) reduction(| : bits)
    EACH(i, 0, n) {
        sum = index[i] + sum - 1, bits |= index[i];
        most = greater(most, index[i]);
        if (index[i] < least) least = index[i];
    }
    c[0] = sum, c[1] = most, c[2] = least, c[3] = bits;
}

// depth 2
CASE(threads_under_a_condition) {
#pragma omp parallel for if (n > 10)
    EACH(i, 0, n) EACH(j, 0, n) c[i * n + j] += a[j * n + i];
}

static _Thread_local double own_factor = 3;

// depth 1
CASE(thread_local_outside_a_team) { EACH(i, 0, n) c[i] += own_factor * a[i]; }

typedef struct { int rows, columns; double *cells; } Checked;
static double *checked(const Checked *m, int row, int column) {
    assert(row >= 0 && row < m->rows && column >= 0 && column < m->columns);
    return &m->cells[row * m->columns + column];
}

// depth 1
CASE(assertions_with_messages) {
    EACH(i, 0, n) {
        assert(i < n * n && "within the array");
        if (i > 2 * n) assert(!"reached");
        c[i] = a[i] * b[i];
    }
}

// depth 3
CASE(accessors_that_assert) {
    const Checked left = {n, n, a}, right = {n, n, b}, product = {n, n, c};
    EACH(i, 0, n) EACH(j, 0, n) EACH(k, 0, n) *checked(&product, i, j) += *checked(&left, i, k) * *checked(&right, k, j);
}

static void give_up(int at) { fprintf(stderr, "%d is out of range\n", at), exit(1); }

// depth 1
CASE(tests_that_end_the_program) {
    EACH(i, 0, n) {
        if ((size_t)i >= MOST) give_up(i);
        i < n + 1 ? (void)0 : abort();
        c[i] = a[i] * 2;
    }
}

// depth 2
CASE(counted_down_in_the_test) {
    for (size_t i = n; i > 0 && i--;) EACH(j, 0, n) c[i * n + j] = a[i * n + j] + b[i];
}

// depth 2
CASE(neighbour_that_data_chooses) {
    EACH(i, 1, n - 1) EACH(j, 1, n - 1) {
        int row, column = a[i * n + j] > 0.3 ? j - 1 : j + 1;
        if (b[j] < 0.2) row = i - 1;
        else if (b[j] < 0.6) row = i;
        else row = i + 1;
        c[i * n + j] = a[row * n + column] - b[j + (a[j] > 0.5)];
    }
}

// depth 1
CASE(array_that_data_chooses) {
    EACH(i, 0, n) {
        const double *from = index[i] % 3 ? a : b;
        c[i] = from[i];
    }
}

// depth 1
CASE(least_and_greatest_by_index) {
    int least = 0, greatest = 0;
    EACH(i, 1, n) {
        if (a[i] < a[least]) least = i;
        greatest = fabs(b[greatest] - 0.5) <= fabs(b[i] - 0.5) ? i : greatest;
    }
    c[0] = least, c[1] = greatest;
}

// depth 3
CASE(groups_of_a_row) {
    int size = 2 + n % 2, columns = 4 * size;
    EACH(row, 0, n) for (int start = 0; start + size <= columns; start += size) EACH(k, 0, size)
        c[row] += a[row * columns + start + k] * b[(row * columns + start) / size];
}

struct picture { int width, height, step; };
static __attribute__((noinline)) void cursors(const struct picture *picture, const double *from, double *to);
CASE(cursors_with_sizes_behind_a_pointer) { cursors(&(struct picture){n, n, 2 + n % 2}, a, c); }
// depth 2
static __attribute__((noinline)) void cursors(const struct picture *picture, const double *from, double *to) {
    EACH(y, 0, picture->height) for (int x = 0; x < picture->width; x++, from += picture->step) *to++ = from[0] - from[1];
}

// depth 3
CASE(complex_product) {
    double _Complex *x = (void *)a, *y = (void *)b, *z = (void *)c;
    EACH(i, 0, n) EACH(j, 0, n) {
        double _Complex sum = 0;
        EACH(k, 0, n) sum += x[i * n + k] * ~y[k * n + j];
        z[i * n + j] -= 2 - sum / 3 + 0.5i;
    }
}

// depth 1
CASE(search_that_returns) {
    EACH(i, 0, 8 * n * n) if (a[i] > 0.988) {
        c[i] = printf("%d\n", i);
        return;
    }
    c[0] = -1;
}

// depth 2
CASE(tests_last) {
    int i = 0, j = -1;
    double last = 0;
    if (n > 0) do {
        const double *from = a + i * n;
        unsigned left = n;
        j = 0;
        do c[i * n + j++] = last = *from++ * 2;
        while (--left);
    } while (++i < n);
    b[0] = i, b[1] = j, b[2] = last;
}

// depth 2
CASE(runs_once_although_its_test_fails) {
    EACH(i, 0, n) {
        int j = 0;
        do c[i * n + j] += a[j];
        while (j++ < n - 4);
    }
}
