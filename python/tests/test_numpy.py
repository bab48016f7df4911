"""Array expressions give NumPy's values, types and views."""

import math
import tracemalloc

import numpy as np
import pytest
from support import check, compare

import nestwise


def matrices(r):
    return r.random((13, 21)) - 0.3, r.random((13, 21)) + 0.5


def strided(r):
    return r.random((42, 13))[::-2].T - 0.3, r.random((26, 30))[::2, 4:25] + 0.5


EXACT = [
    lambda a, b: -a * b + a / b - abs(a) ** 2 + np.sqrt(b),
    lambda a, b: (a // 0.1, a % -0.3, np.floor(a * 9), np.sign(a), np.round(a * 9)),
    lambda a, b: np.where((a > 0) & ~(b > 1) | (a == b), a, 0),
    lambda a, b: (np.clip(a, 0, 0.5), np.maximum(a, b - 1), (a > 0) + (b > 1)),
    lambda a, b: a[:, :1] * b[0] + a[None, 2, :],
    lambda a, b: a[1:, ::2] - b[:-1, ::-2] + a[-12:99, 20::-2],
    lambda a, b: (a.T + b.transpose(1, 0), np.flip(a, 0) * np.swapaxes(b.T, 0, 1)),
    lambda a, b: (a.max(), a.min(axis=0), np.max(b, axis=-1, keepdims=True)),
    lambda a, b: (a.argmax(axis=1), np.argmin(b[0]), (a > 0).sum(), (a > 0).any(axis=0), np.all(b > 0.6, axis=1)),
    lambda a, b: (np.outer(a[0], b[:, 1]), np.subtract.outer(a[1], b[2])),
    lambda a, b: np.triu(a, 1) + np.tril(b) + np.eye(13, 21, k=2),
    lambda a, b: (np.roll(a, 1, axis=0) - np.roll(b, -2, 1), np.diff(a), np.cumsum(b, axis=1)),
    lambda a, b: (np.hstack((a, b)), np.vstack([a, b[0]]), np.stack((a, b), axis=-1)),
    lambda a, b: ((a * 99).astype(np.int16), b.astype("f4"), a.astype(bool)),
    lambda a, b: (
        np.zeros_like(a) + np.ones(21, np.float32) + np.full((13, 1), 2) + np.linspace(0, 1, 21) + np.arange(21)
    ),
    lambda a, b: a[..., :2] * np.array([1.5, b[0, 0]]),
    lambda a, b: a[0].reshape(-1, 1) * np.expand_dims(b[0], 0),
]
CLOSE = [
    lambda a, b: (a.sum(), a.sum(axis=0), np.sum(b, 1, keepdims=True), b.prod(axis=0), np.trace(a)),
    lambda a, b: (a.mean(), a.mean(axis=0), a.std(axis=1), np.var(b, ddof=1), np.linalg.norm(a, axis=1)),
    lambda a, b: (a @ b.T, a @ b[0], a[:, 0] @ b, np.dot(a[0], b[1]), np.einsum("ij,kj->ik", a, b)),
    lambda a, b: np.exp(a) + np.log(b) * np.sin(a) + np.tanh(a) + np.arctan2(a, b) + b**-1.5 + b**a + a**3,
    lambda a, b: (b[a > 0].mean(), (a[a > 0] * b[a > 0]).sum(), a[b > 1].max(), len(a[a > 0])),
    lambda a, b: (abs(a + 1j * b), (a + 1j * b) ** 2 / (b - 2j), np.conj(a * 1j).imag, (a + 1j) @ (b[0] - 1j)),
]


@pytest.mark.parametrize("function", EXACT, ids=range(len(EXACT)))
def test_the_same_bits(function):
    check(function, matrices, strided)


@pytest.mark.parametrize("function", CLOSE, ids=range(len(CLOSE)))
def test_the_same_but_for_the_last_bits(function):
    check(function, matrices, lambda r: tuple(it.astype("f4") for it in strided(r)), tolerance=16)


@pytest.mark.parametrize("first", "?bBhiIlLfd")
def test_promotion(first):
    def mixed(a, small, single):
        return a + small * 3, a * 0.1, a / 2, a * single, a + True, a < small, np.minimum(a, 7), a.sum()

    check(mixed, lambda r: (r.integers(0, 120, 64).astype(first), r.integers(0, 255, 64, np.uint8), r.random(64, "f")))


@pytest.mark.parametrize("dtype", "bBiL")
def test_integers_wrap_and_shift_as_numpys(dtype):
    def bits(a, b):
        return a * a - b, -a, ~a, a << b, a >> b, a ^ 5, a**3, abs(a)

    check(bits, lambda r: (r.integers(-128, 128, 99).astype(dtype), r.integers(-2, 70, 99).astype(dtype)))


def test_errors_of_types_and_shapes():
    def add_into(a, b):
        a += b

    makers = [
        lambda r: (np.arange(9), r.random(9)),
        lambda r: (r.random(9), r.random(10)),
        lambda r: (r.random(9), r.random((1, 9))),
        lambda r: (np.zeros(9, np.uint8), 300),
        lambda r: (r.random(9), r.random(1)),
    ]
    assert compare(add_into, *makers) == [0, 0, 0, 0, 1]


def test_slices_that_overlap_read_the_old_values():
    def shuffle(a, m):
        a[1:] += a[:-1]
        a[:] = a[::-1]
        m[:] = m.T - m[0]
        old = m * 2
        m[0] = 0
        return old + m

    check(shuffle, lambda r: (r.random(50), r.random((12, 12))))


def test_views_write_through_and_are_returned_as_views():
    def edit(a):
        row, copy = a[1], a[2].copy()
        row *= 2
        copy += 1
        np.add(row, copy, out=a[3])
        return a, row[::-2], a.T[1:, None]

    check(edit, lambda r: (r.random((8, 9)),))
    a = np.ones((8, 9))
    same, row, columns = nestwise.jit(edit, eager=True, strict=True)(a)
    assert same is a
    assert row.base is a and columns.base is a


def test_results_are_laid_out_as_their_operands():
    double = nestwise.jit(lambda a: (a * 2, a.copy()), eager=True, strict=True)
    product, copy = double(np.ones((8, 9), order="F"))
    assert product.flags.f_contiguous and copy.flags.c_contiguous and product.flags.owndata


def test_assigning_through_masks_and_indices():
    def edit(a, b, where):
        a[a < 0] = 0
        high = b > 1
        a[high] += b[high] ** 2
        b[b > 1.2] = 1 / b[b > 1.2]
        a[where] += 1
        return b[:, where]

    check(edit, lambda r: (*matrices(r), r.integers(0, 13, 30)))


def test_rows_of_a_sparse_matrix():
    def product(starts, columns, values, x):
        y = np.empty(len(starts) - 1)
        for i in range(len(y)):
            y[i] = values[starts[i] : starts[i + 1]] @ x[columns[starts[i] : starts[i + 1]]]
        return y

    def make(r, last):
        return np.append(np.sort(r.integers(0, 90, 20)), last), r.integers(0, 30, 99), r.random(99), r.random(30)

    check(product, lambda r: make(r, 99), tolerance=8)
    compare(product, lambda r: make(r, 120), lambda r: make(r, -1), tolerance=8)


def test_an_array_that_each_step_replaces():
    def relax(x, steps):
        for _ in range(steps):
            x = 0.5 * (x + x[::-1] * 0.9)
        return x

    check(relax, lambda r: (r.random(30), 7))


def test_nans_win_in_extremes():
    def extremes(a):
        return a.max(axis=0), a.min(), np.minimum(a, 0.5), np.maximum(a[0], a[1]), np.fmax(a[0], a[1])

    check(extremes, lambda r: (np.where(r.random((30, 40)) < 0.02, np.nan, r.random((30, 40))),))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_long_sums_are_as_accurate_as_numpys(dtype):
    tenths = np.full(3_000_001, 0.1, dtype)
    exact = math.fsum(tenths[:1].tolist()) * len(tenths)
    total = nestwise.jit(lambda a: a.sum(), eager=True, strict=True)(tenths)
    assert abs(total - exact) <= 32 * np.finfo(dtype).eps * exact


def test_a_large_product_stays_with_blas():
    def layer(x, w, bias):
        return np.maximum(2 * x @ w + bias, 0)

    def make(r):
        return r.random((90, 80)), r.random((80, 70)) - 0.5, r.random(70)

    check(layer, make, tolerance=16)
    assert "NumPy's BLAS" in nestwise.jit(layer, eager=True).explain(*make(np.random.default_rng()))


def test_temporaries_are_not_made():
    a = np.ones((1000, 1000))
    energy = nestwise.jit(lambda a: ((a[1:] - a[:-1]) ** 2 * a[1:]).sum(), eager=True, strict=True)
    energy(a)
    tracemalloc.start()
    assert energy(a) == 0
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < a.nbytes / 100


def test_other_arrays_are_left_to_numpy():
    makers = [
        lambda r: (np.zeros((0, 3)),),
        lambda r: (np.array(2.0),),
        lambda r: (np.ones(9, ">f8"),),
        lambda r: (np.ones(9, np.float16),),
        lambda r: (np.ma.masked_less(r.random(9), 0.5),),
        lambda r: (np.frombuffer(bytes(81), offset=1),),
        lambda r: ([1, 2],),
    ]
    assert compare(lambda a: a * 2, *makers) == [0] * len(makers)
