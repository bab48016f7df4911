"""Holds a decorated function against the plain one."""

import os
import subprocess
import sys
import textwrap
import warnings

import numpy as np

import nestwise
from nestwise import _process


def runs():
    return sum(program.runs for program in _process.programs)


def outcome(function, make):
    arguments = make(np.random.default_rng(1))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return [function(*arguments), *arguments]
        except (ArithmeticError, LookupError, ValueError, TypeError, AssertionError, NameError) as error:
            return [(type(error).__name__, str(error)), *arguments]


def assert_same(want, got, tolerance=0.0):
    assert type(got) is type(want)
    if isinstance(want, (list, tuple)):
        for a, b in zip(want, got, strict=True):
            assert_same(a, b, tolerance)
    elif isinstance(want, (np.ndarray, np.generic, float, complex)):
        a, b = np.asarray(want), np.asarray(got)
        assert (b.dtype, b.shape) == (a.dtype, a.shape)
        if tolerance and a.dtype.kind in "fc":
            bound = tolerance * np.finfo(a.dtype).eps
            np.testing.assert_allclose(b, a, rtol=bound, atol=bound * np.abs(a[np.isfinite(a)]).max(initial=0))
        else:
            np.testing.assert_array_equal(b, a)
    elif isinstance(want, (int, str, dict, type(None))):
        assert got == want


def compare(function, *makers, tolerance=0.0, strict=False):
    """Gives how often compiled code ran to its end, for each set of arguments. `tolerance` is in last places."""
    ours, counts = nestwise.jit(function, eager=True, strict=strict), []
    for make in makers:
        kept, before = [*_process.programs], runs()
        assert_same(outcome(function, make), outcome(ours, make), tolerance)
        counts.append(runs() - before)
        del kept
    return counts


def check(function, *makers, tolerance=0.0):
    """The whole function runs as compiled code."""
    assert compare(function, *makers, tolerance=tolerance, strict=True) == [1] * len(makers)


def check_falls_back(function, *makers):
    assert compare(function, *makers) == [0] * len(makers)


def script(folder, source, **environment):
    path = folder / "script.py"
    path.write_text("import numpy as np, nestwise\n" + textwrap.dedent(source))
    return subprocess.Popen(
        [sys.executable, path], env=os.environ | environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def output_of(folder, source, **environment):
    process = script(folder, source, **environment)
    output, errors = process.communicate(timeout=300)
    assert process.returncode == 0, errors
    return output
