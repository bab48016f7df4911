/* Idioms as different people write them, and near misses that must keep their results. */
#include "case.h"

#define ALL (8 * n * n)

// depth 1
CASE(best_through_temporaries) {
    int best = 0;
    EACH(i, 1, ALL) {
        double rival = a[i], held = a[best];
        if (rival > held) best = i;
    }
    c[0] = best;
}

// depth 1
CASE(best_whose_name_outlives_it) {
    int best = 0;
    double held = -1, sum = 0;
    EACH(i, 1, ALL) {
        sum += held;
        held = a[best];
        if (a[i] > held) best = i;
        sum += held * a[best];
    }
    c[0] = best, c[1] = held, c[2] = sum;
}

// depth 1
CASE(best_of_a_narrower_type) {
    int best = 0;
    for (size_t i = 1; i < (size_t)ALL; i++)
        if (a[i] < a[best]) best = (int)i;
    c[0] = best;
}

// depth 1
CASE(best_after_continue) {
    long best = 0;
    EACH(i, 1, ALL) {
        if (index[i] <= index[best]) continue;
        best = i;
    }
    c[0] = best;
}

// depth 1
CASE(best_unless_no_better) {
    int best = 0;
    EACH(i, 1, ALL) best = !(a[i] > a[best]) ? best : i;
    c[0] = best;
}

// depth 1
CASE(best_by_address) {
    const double *best = a, *end = a + ALL;
    for (const double *at = a; at < end; at++)
        if (*at > *best) best = at;
    c[0] = best - a;
}

// declined: not affine
CASE(best_that_takes_another_index) {
    int best = 0;
    EACH(i, 1, ALL) if (a[i] > a[best]) best = i - 1;
    c[0] = best;
}

// declined: not affine
CASE(best_that_is_also_reset) {
    int best = 0;
    EACH(i, 1, ALL) {
        if (a[i] > a[best]) best = i;
        if (b[i] > 0.98) best = 0;
    }
    c[0] = best;
}

// depth 1
CASE(flag_that_is_assigned) {
    int i, sorted = 1;
    for (i = 0; i < ALL && sorted; i++) sorted = a[i] < 0.988;
    c[0] = i, c[1] = sorted;
}

// depth 1
CASE(flag_that_collects) {
    int i, found = 0;
    for (i = 0; i < ALL && !found; i++) found |= a[i] > 0.988;
    c[0] = i, c[1] = found;
}

// depth 1
CASE(flag_that_changes_without_ending_the_loop) {
    int i, mask = 7;
    for (i = 0; i < ALL && mask; i++) mask &= a[i] > 0.988 ? index[i] : 7;
    c[0] = i, c[1] = mask;
}

// depth 1
CASE(search_that_steps_in_a_branch) {
    int i = 0, found = 0;
    while (i < ALL && !found)
        if (a[i] > 0.988) found = 1;
        else i++;
    c[0] = i, c[1] = found;
}

// depth 1
CASE(search_that_continues) {
    int i;
    for (i = 0; i < ALL; i++) {
        if (a[i] <= 0.988) continue;
        break;
    }
    c[0] = i;
}

// depth 1
CASE(search_with_its_bound_inside) {
    int i;
    for (i = 0;; i++) {
        if (i >= ALL) break;
        if (a[i] > 0.988) break;
    }
    c[0] = i;
}

// depth 2
CASE(breaks_as_bounds) {
    int i = 0, j = -1;
    while (1) {
        if (i == n) break;
        for (j = 0; j < n; j++) {
            if (j > i || j >= 20) break;
            c[i * n + j] = a[j * n + i];
        }
        i++;
    }
    b[0] = i, b[1] = j;
}

// declined: leaves a loop early
CASE(break_after_the_work) {
    EACH(i, 0, n) {
        c[i] = a[i];
        if (i >= 20) break;
    }
}

static double reporting(const double *cells, int count, int row, int column) {
    if (row >= count || column >= count) {
        printf("%d, %d is out of range\n", row, column);
        return 0;
    }
    return cells[row * count + column];
}

// depth 2
CASE(accessor_that_reports) { EACH(i, 0, n) EACH(j, 0, n) c[i * n + j] += reporting(a, n, j, i); }

// depth 1
CASE(accessor_that_has_something_to_report) { EACH(i, 0, n) c[i] = reporting(a, MOST - 2, 1, i); }
