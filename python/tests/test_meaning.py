"""Explicit loops mean what they mean in Python, bit for bit."""

import math
from collections import namedtuple

import numpy as np
import pytest
from support import check, check_falls_back, compare

import nestwise


def vector(length=40, dtype=float):
    return lambda r: ((r.random(length) * 20 - 10).astype(dtype),)


def test_negative_indices_count_from_the_end():
    def shifted(a, by):
        for i in range(len(a)):
            a[i] += a[i - by] * a[-1]

    check(shifted, *(lambda r, by=by: (r.random(50), by) for by in (3, 0, 50)))


def test_an_index_error_leaves_the_arguments_as_python_does():
    def copy(a, b):
        for i in range(len(a)):
            a[i] = b[i + 1]

    makers = [lambda r, n=n: (r.random(50), r.random(n)) for n in (51, 50, 20, 60)]
    assert compare(copy, *makers) == [1, 0, 0, 1]


def test_a_subscript_may_not_leave_its_view_or_its_row():
    def past_view(a, n):
        view = a[:10]
        for i in range(n):
            view[i] = 1

    def past_row(a, n):
        for i in range(n):
            a[0, i] = 1

    assert compare(past_view, lambda r: (r.random(50), 10), lambda r: (r.random(50), 11)) == [1, 0]
    assert compare(past_row, lambda r: (r.random((9, 12)), 12), lambda r: (r.random((9, 12)), 13)) == [1, 0]


def test_division_by_zero_is_undone_and_raised():
    def inverse(a, n):
        for i in range(len(a)):
            a[i] += 1 / (i - n)

    assert compare(inverse, lambda r: (r.random(50), -1), lambda r: (r.random(100)[::2], 20)) == [1, 0]


def test_numpy_numbers_divide_by_zero_quietly():
    def divide(a, b, out):
        for i in range(len(a)):
            out[i] = a[i] // b[i] + a[i] % b[i]

    for dtype in (np.int64, np.int8, np.uint32, np.float64, np.float32):
        check(divide, lambda r, t=dtype: (*r.integers(-3, 4, (2, 200)).astype(t), np.zeros(200, t)))


def test_the_least_integer_divided_by_minus_one():
    check(lambda a, b: (a // b, a % b), lambda r: (np.full(20, -(2**63)), np.full(20, -1)))


def test_floor_division_and_remainder_follow_the_divisor():
    def floored(out):
        for i in range(len(out)):
            out[i] = (i - 50) // 7 + (i - 50) % -3 + (i * i - 99) // -4 + (i * i - 99) % 8 + (i - 50.5) % 2.5

    check(floored, vector(100))


def test_integers_that_outgrow_64_bits():
    def factorial(n):
        value = 1
        for i in range(1, n):
            value *= i
        return value

    def shifted(n):
        value = 0
        for i in range(n):
            value += 1 << (i * i)
        return value

    assert compare(factorial, lambda r: (15,), lambda r: (40,)) == [1, 0]
    assert compare(shifted, lambda r: (7,), lambda r: (12,)) == [1, 0]


def test_a_number_that_does_not_fit_its_array():
    def fill(a, by):
        for i in range(len(a)):
            a[i] = i * by

    makers = [lambda r, by=by: (np.zeros(100, np.uint8), by) for by in (2, 3, -1, math.nan)]
    assert compare(fill, *makers) == [1, 0, 0, 0]


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int32, np.uint8, np.complex128])
def test_a_sum_takes_the_type_that_python_gives_it(dtype):
    def total(a, n):
        s = 0
        for i in range(n):
            s += a[i]
        return s, s * 2

    check(total, lambda r: ((r.random(90) * 9).astype(dtype), 90))
    compare(total, lambda r: ((r.random(90) * 9).astype(dtype), 0))


def test_singles_stay_single_beside_pythons_floats():
    def smooth(a, weight):
        last = 0.1
        for i in range(len(a)):
            last = last * weight + a[i] * 0.3
            a[i] = last
        return last

    check(
        smooth, lambda r: (r.random(99, dtype=np.float32), 0.7), lambda r: (r.random(99, np.float32), np.float64(0.7))
    )


def test_min_and_max_keep_pythons_order_with_nans():
    def extremes(a, b):
        best = -1.0
        for i in range(len(a)):
            b[i] = min(a[i], b[i])
            best = max(best, a[i])
        return best

    check(extremes, lambda r: tuple(np.where(r.random((2, 60)) < 0.2, np.nan, r.random((2, 60)))))
    check(extremes, lambda r: (-2 - r.random(60), r.random(60)))


def test_math_raises_where_it_does_in_python():
    def roots(a):
        for i in range(len(a)):
            a[i] = math.sqrt(a[i]) + math.log(a[i]) + math.exp(a[i]) + math.floor(a[i])

    makers = [lambda r, last=last: (np.append(r.random(30) + 1, last),) for last in (2, -1, 0, 1e9)]
    assert compare(roots, *makers) == [1, 0, 0, 0]


def test_a_condition_protects_what_would_raise():
    def guarded(a):
        for i in range(len(a)):
            if i + 1 < len(a) and a[i + 1] > 0:
                a[i] = math.sqrt(a[i + 1]) / (i + 1)
            elif i:
                a[i] = 1 / i

    check(guarded, vector())


def test_break_continue_and_the_variables_after_a_loop():
    def escape(c):
        out = np.zeros(len(c), np.int32)
        for p, value in enumerate(c):
            if value > 9:
                continue
            z = 0.0
            for n in range(30):  # noqa: B007
                z = z * z + value / 8
                if abs(z) > 2:
                    break
            out[p] = n
        return out, p

    check(escape, vector(200))


def test_return_from_a_loop():
    def find(a, limit):
        for i in range(len(a)):
            if a[i] > limit:
                return i, a[i]
        return -1, a[0]

    check(find, lambda r: (r.random(80), 0.9), lambda r: (r.random(80), 2.0))


def test_a_variable_that_only_some_iterations_assign():
    def last_positive(a):
        found = -1
        for i in range(len(a)):
            if a[i] > 0:
                found = i
        return found

    check(last_positive, vector(), lambda r: (-r.random(40),))


def test_variables_swap_at_once():
    def fibonacci(out):
        a, b = 0.0, 1.0
        for i in range(len(out)):
            a, b = b, a + b
            out[i] = a
        return a, b

    check(fibonacci, vector())


def test_ranges_of_every_kind():
    def walk(a, b, n):
        k = 0
        for i in range(n - 1, 2, -3):
            a[k] = b[i]
            k += 1
        for x, y in zip(reversed(a), b):  # noqa: B905
            n += x * y
        return k, n

    check(walk, lambda r: (r.random(40), r.random(50), 45))


def test_flat_and_periodic_subscripts():
    def ring(a, out, rows, n):
        for i in range(rows):
            for j in range(n):
                out[i * n + j] = a[i * n + (j + 1) % n] - a[i * n + (j - 1) % n]

    check(ring, *(lambda r, n=n: (r.random(7 * n), np.zeros(7 * n), 7, n) for n in (11, 13)))


def test_indices_from_an_array():
    def scatter(out, where, values):
        for i in range(len(where)):
            out[where[i]] += values[i]

    makers = [
        lambda r, low=low, high=high: (r.random(20), r.integers(low, high, 99), r.random(99))
        for low, high in [(0, 20), (-5, 20), (0, 22)]
    ]
    assert compare(scatter, *makers) == [1, 0, 0]


def test_overlapping_arguments():
    def add_one(out, a):
        for i in range(len(out)):
            out[i] = a[i] + 1

    check_falls_back(add_one, lambda r: ((a := r.random(60))[1:], a[:-1]))
    check(add_one, lambda r: (a := r.random(60), a), lambda r: tuple(r.random((60, 2)).T))


def test_overlap_between_the_nests_of_one_function():
    def late(out, a, b):
        doubled = a * 2
        out[:, :] = 0
        b[:] = doubled

    assert (
        compare(
            late,
            lambda r: (r.random((9, 9)), r.random(9), r.random(9)),
            lambda r: (m := r.random((9, 9)), m[2], r.random(9)),
        )[0]
        == 1
    )


def test_a_read_only_array_is_not_written():
    def clear(a):
        for i in range(len(a)):
            a[i] = 0

    check_falls_back(clear, lambda r: (np.broadcast_to(r.random(30), 30),))


SCALE = 2.0


def scaled(x):
    return x * SCALE


def test_globals_and_callees_may_change(monkeypatch):
    @nestwise.jit(eager=True, strict=True)
    def apply(a):
        return scaled(a) + 1

    ones = np.ones(20)
    assert apply(ones)[0] == 3
    monkeypatch.setitem(globals(), "SCALE", 5)
    assert apply(ones)[0] == 6
    monkeypatch.setitem(globals(), "scaled", np.negative)
    assert apply(ones)[0] == 0


def test_closures_attributes_defaults_and_decorated_callees():
    Settings = namedtuple("Settings", "gain table")
    offset = 3

    @nestwise.jit
    def shape(x, power=2, *, floor=0.0):
        if x < floor:
            return floor
        return x * power + offset

    def apply(a, settings, options):
        for i in range(len(a)):
            a[i] = shape(a[i], floor=options["floor"]) * settings.gain + settings.table[i]

    check(apply, lambda r: (r.random(30), Settings(1.5, r.random(30)), {"floor": 0.5}))


def test_assert_and_raise():
    def checked(a):
        for i in range(len(a)):
            assert a[i] < 5
            if a[i] < -5:
                raise ValueError("low")
            a[i] += 1

    assert compare(checked, lambda r: (r.random(30),), vector(), lambda r: (-9 * r.random(30),)) == [1, 0, 0]


def test_errstate_raises_as_numpy_does():
    divide = nestwise.jit(lambda a, b: a / b, eager=True)
    assert np.isinf(divide(np.ones(20), np.zeros(20))).all()
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        divide(np.ones(20), np.zeros(20))


def test_a_condition_on_data_protects_an_index_from_an_array():
    def knapsack(weights, values, table, slack):
        for i in range(len(weights)):
            for room in range(table.shape[1]):
                table[i + 1, room] = table[i, room]
                if weights[i] <= room + slack:
                    table[i + 1, room] = max(table[i, room], table[i, room - weights[i]] + values[i])

    def make(slack):
        return lambda r: (r.integers(1, 20, 12), r.random(12), np.zeros((13, 50)), slack)

    assert compare(knapsack, make(0), make(3)) == [1, 0]


def test_hypot_rounds_as_pythons():
    def lengths(x, y):
        for i in range(len(x)):
            x[i] = math.hypot(x[i], y[i])

    check(lengths, lambda r: tuple(np.append(r.normal(size=(2, 50_000)) ** 3, [[0, 3], [0, 4]], axis=1)))
    check_falls_back(lengths, *(lambda r, x=x: (np.full(9, x), np.zeros(9)) for x in (1e-200, 1e200, math.nan)))


def test_pixels_that_fit_need_no_check_and_others_get_one():
    def blend(a, b, out):
        for i in range(len(out)):
            out[i] = int(0.25 * a[i] + 0.75 * b[i])

    def brighten(a, b, out):
        for i in range(len(out)):
            out[i] = int(0.26 * a[i] + 0.75 * b[i])

    def white(r):
        return tuple(np.full((3, 40), 255, np.uint8))

    check(blend, white, lambda r: tuple(r.integers(0, 256, (3, 999), np.uint8)))
    check_falls_back(brighten, white)
