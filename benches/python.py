"""What the Python package costs besides its loops: `python benches/python.py`, on an idle machine."""

import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]
ROUNDS = 5


def smooth(u: Array, v: Array) -> None:
    for _ in range(20):
        v[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
        u[1:-1, 1:-1] = v[1:-1, 1:-1]


def product(a: Array, b: Array) -> Array:
    out = np.zeros_like(a)
    for i in range(len(a)):
        for j in range(len(a)):
            for k in range(len(a)):
                out[i, j] += a[i, k] * b[k, j]
    return out


def softmax(a: Array, b: Array) -> Any:
    weights = np.exp(a * b - (a * b).max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def energy(a: Array, b: Array) -> Any:
    return (np.sqrt(a * a + b * b) * np.sin(a)).sum()


def filtered(a: Array, b: Array) -> None:
    for i in range(len(a)):
        level = 0.0
        for j in range(a.shape[1]):
            level = 0.9 * level + math.fabs(a[i, j])
            b[i, j] = level


def substitute(lower: Array, b: Array) -> None:
    for i in range(len(b)):
        b[i] -= 0.001 * (lower[i, :i] @ b[:i])


def eliminate(a: Array, _: Array) -> None:
    for k in range(len(a) - 1):
        a[k + 1 :, k + 1 :] -= 0.001 * np.outer(a[k + 1 :, k], a[k, k + 1 :])


def add_scaled(y: Array, x: Array, by: float) -> None:
    for i in range(len(y)):
        y[i] += by * x[i]


FUNCTIONS: list[Callable[[Array, Array], Any]] = [smooth, product, softmax, energy, filtered, substitute, eliminate]


def first_call(name: str) -> float:
    """Beyond a later call's time."""
    import nestwise

    function, times = nestwise.jit(globals()[name], eager=True), []
    for _ in range(2):
        a, b = np.random.default_rng(1).random((2, 400, 400))
        began = time.perf_counter()
        function(a, b)
        times.append(time.perf_counter() - began)
    return times[0] - times[1]


def import_seconds() -> float:
    began = time.perf_counter()
    __import__("nestwise")
    return time.perf_counter() - began


def warm_call() -> float:
    import nestwise

    function, x, y = nestwise.jit(add_scaled, eager=True), np.ones(8), np.ones(8)
    return min(timeit.repeat(lambda: function(y, x, 0.5), number=100_000, repeat=7)) / 100_000


def in_new_process(home: str, *words: str) -> float:
    return float(subprocess.check_output([sys.executable, __file__, *words], env=os.environ | {"NESTWISE_HOME": home}))


def show(name: str, cold: float, cached: float) -> None:
    print(f"{name:12} first call {cold * 1e3:4.0f} ms, with the cache {cached * 1e3:3.0f} ms")


def main() -> None:
    cold, cached = [], []
    for function in FUNCTIONS:
        pairs = []
        for _ in range(ROUNDS):
            with tempfile.TemporaryDirectory() as home:
                pairs.append([in_new_process(home, "first_call", function.__name__) for _ in range(2)])
        cold.append(statistics.median(pair[0] for pair in pairs))
        cached.append(statistics.median(pair[1] for pair in pairs))
        show(function.__name__, cold[-1], cached[-1])
    show("median", statistics.median(cold), statistics.median(cached))
    with tempfile.TemporaryDirectory() as home:
        imports, calls = (
            [in_new_process(home, name) for _ in range(ROUNDS)] for name in ("import_seconds", "warm_call")
        )
    print(f"import {statistics.median(imports) * 1e3:.0f} ms")
    print(f"a whole warm call on 8 elements {statistics.median(calls) * 1e6:.2f} µs")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(globals()[sys.argv[1]](*sys.argv[2:]))
    else:
        main()
