#include "case.h"

// declined: leaves a loop early
CASE(search) {
    EACH(i, 0, n) {
        if (a[i] > 0.9) break;
        c[i] = 1;
    }
}

// declined: volatile
CASE(device) { EACH(i, 0, n) ((volatile double *)c)[i] = a[i]; }

// declined: `sincos`
CASE(sine_beside_cosine) { EACH(i, 0, n) c[i] = sin(a[i]), b[i] = cos(a[i]); }

// declined: `rand`
CASE(unknown_call) { EACH(i, 0, n) c[i] = rand(); }

// declined: not affine
CASE(squares) { EACH(i, 0, n) c[i * i] = a[i]; }

// declined: `critical`
CASE(synchronized) {
#pragma omp parallel for
    EACH(i, 0, n) {
#pragma omp critical
        c[0] += 1;
    }
}

// declined: opts it out
CASE(opted_out) {
#pragma nestwise off
    EACH(i, 0, n) c[i] = a[i] * b[i];
}

// declined: options of its own
__attribute__((optimize("O0"))) static void untouched(int n, double *c) { EACH(i, 0, n) c[i] *= 3; }
CASE(attribute) { untouched(n, c); }

// declined: leaves a loop early
CASE(return_from_a_switch) {
    EACH(i, 0, n) switch (index[i]) {
        case 2: return;
        default: c[i] = 1;
    }
}

// declined: ends under a condition
CASE(conditional_break_from_a_switch) {
    EACH(i, 0, n) switch (index[i]) {
        case 2: if (a[i] > 0.5) break;
        default: c[i] = 1;
    }
}

static int widths;
static int width(void) { return __atomic_add_fetch(&widths, 1, __ATOMIC_RELAXED) % 2 + 1; }

// declined: part of a type
CASE(call_in_an_array_length) {
    EACH(i, 0, n) { double (*row)[width()] = (void *)a; c[i] += a[i]; }
    c[0] = widths;
}

static double first_of(int n, double (*rows)[n + width()]) { return n; }

// declined: part of a type
CASE(call_in_the_length_of_a_parameter) {
    EACH(i, 0, n) c[i] += first_of(i, (void *)a);
    c[0] = widths;
}

// declined: part of a type
CASE(evaluated_operand_of_sizeof) {
    double (*rows)[n + 1] = (void *)a;
    int taken = 0;
    EACH(i, 0, n) c[i] += sizeof rows[taken++];
    c[0] = taken;
}

// declined: __builtin_assume_aligned
CASE(effect_in_a_hint) {
    int hints = 0;
    EACH(i, 0, n) c[i] += *(double *)__builtin_assume_aligned(a, 8, 0 * hints++);
    c[0] = hints;
}

// declined: cannot be named
CASE(struct_defined_inside) { EACH(i, 0, n) c[i] += ((struct { double x, y; } *)a)[i].y; }

double weakly(double x) { return x + 1; }
#pragma weak weakly

// declined: another definition may replace
CASE(weak_by_a_later_pragma) { EACH(i, 0, n) c[i] += weakly(a[i]); }

double halve(double x) { return x / 2; }
double erfc(double) __asm__("halve");

// declined: may stand for another function
CASE(library_name_for_another_symbol) { EACH(i, 0, n) c[i] += erfc(a[i]); }

double doubled(double x) { return 2 * x; }
#pragma omp declare variant(doubled) match(construct = {parallel})
double varied(double x) { return x; }

// declined: may stand for another function
CASE(variant) {
#pragma omp parallel for
    EACH(i, 0, n) c[i] += varied(a[i]);
}

// declined: num_threads
CASE(number_of_threads) {
#pragma omp parallel for num_threads(2)
    EACH(i, 0, n) c[i] += a[i];
}

// declined: schedule
CASE(call_in_a_clause) {
#pragma omp parallel for schedule(dynamic, width())
    EACH(i, 0, n) c[i] += a[i];
    c[0] = widths;
}

// declined: other uses
CASE(assigned_reduction) {
    int flags = 1;
#pragma omp parallel for reduction(| : flags)
    EACH(i, 0, n) if (a[i] > 0.5) flags = 4;
    c[0] = flags;
}

// declined: other uses
CASE(reduction_by_another_operator) {
    int least = 50;
#pragma omp parallel for reduction(max : least)
    EACH(i, 0, n) if (index[i] < least) least = index[i];
    c[0] = least;
}

static _Thread_local double own = 2;
static double scaled(double x) { return own * x; }

// declined: has its own
CASE(thread_local_in_a_callee) {
#pragma omp parallel for
    EACH(i, 0, n) c[i] += scaled(a[i]);
}

// declined: has its own
CASE(threadprivate_in_a_block) {
    static double mine = 2;
#pragma omp threadprivate(mine)
#pragma omp parallel for
    EACH(i, 0, n) c[i] += mine * a[i];
}

// declined: with OpenMP tasks
CASE(counter_that_tasks_read) {
    int i;
#pragma omp parallel
#pragma omp single
    {
        i = n;
#pragma omp task
        b[0] = i;
#pragma omp taskwait
        for (i = 0; i < n; i++) c[i] += a[i];
    }
}

// declined: depending on data
CASE(check_of_data) { EACH(i, 0, n) { assert(a[i] >= 0); c[i] = a[i]; } }

// declined: index array, and a check
CASE(check_before_an_index_array) { EACH(i, 0, n) { assert(i < CELLS); c[i] = a[index[i]]; } }

// declined: also changes `sum`
CASE(search_that_sums) {
    double sum = 0;
    EACH(i, 0, n) {
        if (a[i] > 0.9) break;
        sum += a[i];
    }
    c[0] = sum;
}

// declined: has an index array
CASE(search_through_indices) {
    int i = 0;
    while (i < n && a[index[i]] < 0.9) i++;
    c[0] = i;
}

// declined: not affine
CASE(best_index_of_what_changes) {
    int best = 0;
    EACH(i, 1, n) {
        if (a[i] < a[best]) best = i;
        a[i] += 0.25;
    }
    c[0] = best;
}

// declined: not affine
CASE(choice_of_an_earlier_iteration) {
    int at = 0;
    EACH(i, 0, n) {
        c[i] = a[at];
        at = b[i] > 0.5 ? i : i + 1;
    }
}

// declined: divides by a complex number
CASE(complex_quotient) { EACH(i, 0, n) ((double _Complex *)c)[i] /= ((double _Complex *)a)[i] + 1; }

// declined: trip count
CASE(tests_last_what_the_body_computes) {
    int i = 0, left;
    do left = a[i] < 0.9 ? n - i : 0, c[i++] = 1;
    while (left > 1);
}

// declined: after a check
CASE(tests_last_after_a_check) {
    int i = 0;
    do {
        if (!index) abort();
        c[i] = a[i];
    } while (++i < n);
}
