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
