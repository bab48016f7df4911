#include "case.h"

// statements 1
CASE(unrolled_by_hand) {
    for (int i = n % 4; i < n * n - 3; i += 4) {
        c[i] += 2 * a[i], c[i + 1] += 2 * a[i + 1];
        c[i + 2] += 2 * a[i + 2], c[i + 3] += 2 * a[i + 3];
    }
}

// statements 1
CASE(after_a_remainder_that_is_empty) {
    int pairs = n * (n + 1), odd = pairs % 2;
    EACH(i, 0, odd) c[i] += a[i];
    for (int i = odd; i < pairs; i += 2) c[i] += a[i], c[i + 1] += a[i + 1];
}

// statements 1
CASE(before_a_remainder) {
    int i = 0;
    for (; i + 1 < n / 2; i += 2) c[i] += a[i], c[i + 1] += a[i + 1];
    for (; i < n; i++) c[i] += a[i];
}

// statements 1
CASE(with_cursors) {
    for (int left = n * n; left >= 3; left -= 3) *c++ = *a++ - *b++, *c++ = *a++ - *b++, *c++ = *a++ - *b++;
    *c = *a;
}

// statements 1
CASE(with_a_counter_that_may_wrap) {
    for (unsigned i = 0; i < (unsigned)n; i++) c[2 * i + n] = a[2 * i], c[2 * i + n + 1] = a[2 * i + 1];
}

// statements 1
CASE(with_the_counter_as_data) {
    for (int i = 0; i < n; i += 2) c[i] = a[i] * i, c[i + 1] = a[i + 1] * (i + 1);
}

// statements 2
CASE(with_one_value_of_the_counter) {
    for (int i = 0; i < n; i += 2) c[i] = a[i] * i, c[i + 1] = a[i + 1] * i;
}

// statements 3
CASE(down_a_column) {
    EACH(i, 0, n) EACH(j, 0, n) {
        double sum = 0;
        for (int k = 0; k + 1 < n; k += 2) sum += a[i * n + k] * b[k * n + j], sum += a[i * n + k + 1] * b[(k + 1) * n + j];
        c[i * n + j] = sum;
    }
}

// statements 1
CASE(each_copy_reads_the_one_before) {
    for (int i = 1; i < n; i += 2) c[i] += c[i - 1], c[i + 1] += c[i];
}

// statements 2
CASE(copies_out_of_order) {
    for (int i = 1; i < n; i += 2) c[i + 1] += c[i], c[i] += c[i - 1];
}

// statements 2
CASE(copies_with_a_gap) {
    for (int i = 0; i < n; i += 4) c[i] = a[i], c[i + 1] = a[i + 1];
}

typedef struct { double x, y, z; } Point;
// statements 1
CASE(components_of_points) {
    Point *place = (Point *)c, *speed = (Point *)a;
    EACH(i, 0, n) place[i].x += 0.5 * speed[i].x, place[i].y += 0.5 * speed[i].y, place[i].z += 0.5 * speed[i].z;
}

// statements 3
CASE(components_that_differ) {
    Point *place = (Point *)c, *speed = (Point *)a;
    EACH(i, 0, n) place[i].x += 0.5 * speed[i].x, place[i].y += 0.5 * speed[i].y, place[i].z -= 0.5 * speed[i].z;
}

// statements 4
CASE(points_that_another_loop_uses) {
    Point *place = (Point *)c;
    EACH(t, 0, 3) {
        EACH(i, 0, n) place[i].z += place[i].x;
        EACH(i, 0, n) place[i].x *= 3, place[i].y *= 3, place[i].z *= 3;
    }
}

// statements 2
CASE(all_loads_first) {
    for (int i = 0; i < n; i += 2) {
        double first = a[i] + c[i], second = a[i + 1] + c[i + 1];
        c[i] = first * first, c[i + 1] = second * second;
    }
}

// statements 4
CASE(all_loads_first_from_earlier_places) {
    for (int i = 1; i < n; i += 2) {
        double first = c[i - 1] + 1, second = c[i] + 1;
        c[i] = first * first, c[i + 1] = second * second;
    }
}

// statements 2
CASE(a_sum_for_each_copy) {
    double even = 0, odd = 0;
    for (int i = 0; i < n; i += 2) even += a[i], odd += a[i + 1];
    c[0] = even, c[1] = odd;
}

// statements 6
CASE(a_running_value_for_each_copy) {
    EACH(row, 0, n) {
        double even = 0, odd = 0;
        for (int i = 0; i < n; i += 2) even += a[i], c[row * (n + 1) + i] = even, odd += a[i + 1], c[row * (n + 1) + i + 1] = odd;
    }
}

// statements 4
CASE(a_value_passed_on_in_a_local_array) {
    EACH(i, 0, n) {
        double latest[64];
        if (a[2 * i] >= 0) latest[n] = a[2 * i];
        c[2 * i] = latest[n];
        if (a[2 * i + 1] >= 0) latest[n] = a[2 * i + 1];
        c[2 * i + 1] = latest[n];
    }
}
