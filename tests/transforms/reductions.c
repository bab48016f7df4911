#include "case.h"

// fires: vectorize(lane, 2); parallelize => vector reduction j
NEST(integer_sum) {
    unsigned total = 0;
    EACH(i, 0, n) EACH(j, 1, n) total += (int)(b[i][j] * 1e6);
    c[0][0] = total;
}

// refuses: vectorize(inner, 2) => total
// refuses: parallelize => total
NEST(float_sum) {
    double total = 0;
    EACH(i, 0, n) EACH(j, 0, n) total += b[i][j];
    c[0][0] = total;
}

// refuses: vectorize(inner, 2) => total
NEST(running_sum) {
    unsigned total = 0;
    EACH(i, 0, n) EACH(j, 0, n) {
        total += (int)(b[i][j] * 1e6);
        c[i][j] = total;
    }
}

// fires: vectorize(lane, 2); parallelize => parallel i, vector reduction j
NEST(first_zero_wins) {
    double top = -1;
    EACH(i, 0, n) EACH(j, 1, n) {
        double value = b[i][j] > 0.9 ? NAN : (b[i][j] - 0.5) * 0.0;
        top = value > top ? value : top;
    }
    c[0][0] = top;
}

// fires: vectorize(lane, 2) => vector reduction j
// refuses: interchange(inner, outer) => top
NEST(argmax) {
    double top = -1;
    int where = -1;
    EACH(i, 0, n) EACH(j, 0, n)
        if (floor(b[i][j] * 8) > top) {
            top = floor(b[i][j] * 8);
            where = i * 1000 + j;
        }
    c[0][0] = top + where;
}

// fires: vectorize(lane, 2); parallelize => vector j
NEST(edges) {
    EACH(i, 0, n) EACH(j, 0, n)
        c[i][j] = (j > 0 ? a[i][j - 1] : 1) + b[i][(j + 1) % n] + a[i][j + 2 < n ? j + 2 : n - 1];
}

// fires: vectorize(lane, 2); parallelize => parallel i
NEST(library_extremes) {
    double greatest = NAN, least = 0.75;
    EACH(i, 0, n) EACH(j, 1, n) {
        greatest = fmax(greatest, b[i][j] > 0.5 ? NAN : a[i][j]);
        least = fmin(b[i][j], least);
    }
    c[0][0] = greatest, b[0][0] = least;
}

// fires: vectorize(lane, 2) => vector reduction j
// refuses: parallelize => total
NEST(long_terms_in_order) {
    float total = 0;
    EACH(i, 0, n) EACH(j, 1, n) {
        double residual = (a[i][j] - b[i][j]) / (1 + b[i][j]);
        total += residual * residual;
        c[i][j] = residual;
    }
    c[0][0] = total;
}

// refuses: vectorize(inner, 2) => total
NEST(long_terms_that_read_the_sum) {
    float total = 0;
    EACH(i, 0, n) EACH(j, 0, n) {
        double residual = (a[i][j] - b[i][j]) / (1 + fabs(total));
        total += residual * residual;
    }
    c[0][0] = total;
}

// fires: vectorize(lane, 2) => vector reduction k
NEST(search) {
    int k = 0;
    while (k < n && b[n / 2][k] < 0.98) k++;
    c[0][0] = k;
}

// refuses: vectorize(lane, 2) => result
NEST(search_with_a_protected_load) {
    int k = 0;
    while (k < n && (b[0][k] < 0.9 || a[0][k] < 0.9)) k++;
    c[0][0] = k;
}

// fires: vectorize(inner, 1) => vector reduction j
NEST(sum_in_order_under_a_condition) {
    EACH(i, 0, n) EACH(j, 0, n) if (a[i][j] > 0.25) c[i][0] += b[i][j] / a[i][j];
}

// fires: vectorize(inner, 1) => vector reduction j
NEST(sum_of_bytes_past_32_bits) {
    const uint8_t *x = (uint8_t *)a, *y = (uint8_t *)b;
    long sum = 0;
    EACH(j, 0, 8 * n * n) sum += (x[j] | 128) * 4 * (y[j] | 128);
    c[0][0] = sum;
}

// fires: vectorize(lane, 2); parallelize => parallel j, vector reduction j
NEST(sum_that_is_never_added_to) {
    long *volatile nowhere = NULL, *total = nowhere;
    EACH(i, 0, n) EACH(j, 0, n) if (b[i][j] < 0) *total += (long)a[i][j];
}

// fires: parallelize => parallel j
NEST(maximum_that_is_never_taken) {
    double *volatile nowhere = NULL, *top = nowhere;
    EACH(i, 0, n) EACH(j, 0, n) if (b[i][j] < 0) *top = fmax(*top, a[i][j]);
}
