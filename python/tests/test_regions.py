"""What is not modelled stays Python, and costs the rest nothing."""

import sys
import traceback
import weakref

import numpy as np
import pytest
from support import compare, runs

import nestwise


def chatty(u, steps):
    total = 0.0
    for step in range(steps):
        u[1:-1] = 0.5 * (u[:-2] + u[2:])
        print("step", step)
    spectrum = np.fft.rfft(u).real
    for i in range(len(spectrum)):
        total += spectrum[i] * i
    return total


def test_the_loops_around_a_print_and_a_library_call_are_compiled(capsys):
    assert compare(chatty, lambda r: (r.random(64), 3)) == [4]
    assert capsys.readouterr().out == 2 * "step 0\nstep 1\nstep 2\n"


def test_explain_shows_each_region_and_runs_nothing(capsys):
    function, u, first = nestwise.jit(chatty, eager=True), np.arange(64.0) ** 2, chatty.__code__.co_firstlineno
    text = function.explain(u, 3)
    assert capsys.readouterr().out == "" and u[5] == 25
    assert f"line {first + 3}: optimized" in text and "recipe: " in text and "why: " in text
    assert f"line {first + 4}: Python: the call of `print` is not modelled" in text
    assert f"line {first + 6}: Python: it is decided when a call reaches it, since Python computes `spectrum`" in text
    function(u, 3)
    assert "when a call reaches it" not in function.explain(u, 3)


def test_strict_names_the_line_and_the_reason():
    with pytest.raises(nestwise.Unsupported, match=f"line {chatty.__code__.co_firstlineno + 4}: the call of `print`"):
        nestwise.jit(chatty, strict=True)(np.ones(64), 3)


def test_strict_lets_pythons_own_errors_through():
    with pytest.raises(ValueError, match="broadcast"):
        nestwise.jit(lambda a, b: a + b, strict=True, eager=True)(np.ones(8), np.ones(9))


def test_while_with_break_and_swapped_buffers():
    def converge(a, b):
        count = 0
        while True:
            b[1:-1] = 0.5 * (a[:-2] + a[2:])
            change = abs(a - b).max()
            a, b = b, a
            count += 1
            if change < 0.05:
                break
        return count, change

    assert compare(converge, lambda r: (a := r.random(30), a.copy()))[0] > 2


def test_handlers_see_the_variables_that_were_set():
    def careful(a, n):
        history = []
        try:
            doubled = a * 2
            for i in range(len(a)):
                a[i] = 1 / (i - n)
            history.append(doubled.sum() > 0)
        except ZeroDivisionError:
            return doubled, i
        finally:
            history.append(None)
        return history

    assert compare(careful, lambda r: (r.random(30), -1), lambda r: (r.random(30), 9))[0] == 1


def test_closures_globals_and_early_returns():
    def tangled(a, is_short):
        global LATEST
        b = a + 1
        LATEST = len(a)
        getters = [lambda: b]
        if is_short:
            return b * 2
        b = b * b
        return getters[0](), LATEST

    assert compare(tangled, lambda r: (r.random(30), True), lambda r: (r.random(30), False)) == [2, 2]


def test_methods_with_private_names_and_super():
    class Base:
        def step(self, a):
            return sorted(a)[0]

    class Model(Base):
        def __init__(self):
            self.__gain = 3

        @nestwise.jit(eager=True)
        def step(self, a):
            b = a * 2 + 1
            return super().step(b) * self.__gain

    model, before = Model(), runs()
    assert model.step(np.ones(30)) == 9
    assert runs() > before


def test_a_traceback_has_the_functions_own_line():
    def failing(a):
        b = a * 2
        return {}[b.sum()]

    with pytest.raises(KeyError) as caught:
        nestwise.jit(failing, eager=True)(np.ones(30))
    last = traceback.extract_tb(caught.tb)[-1]
    assert (last.name, last.line) == ("failing", "return {}[b.sum()]")


def test_short_calls_stay_in_python_until_they_add_up():
    function, a = nestwise.jit(lambda a: a * a + a / 3 - 2 * a + 1), np.ones(50)
    assert "is compiled once calls of this size add up" in function.explain(a)
    before = runs()
    function(a)
    assert runs() == before
    for _ in range(100_000):
        function(a)
    assert runs() > before


def test_other_sizes_share_a_plan_and_repeated_calls_see_new_data():
    function = nestwise.jit(lambda a, out, by: np.multiply(a, by, out), eager=True, strict=True)
    for length in (10, 700, 33):
        for by in range(40):
            assert function(np.ones(length), np.zeros(length), float(by)).sum() == length * by
    assert len(function._traced.site.plans) == 1
    shared = np.arange(34.0)
    assert function(shared[:-1], shared[1:], 2.0)[-1] == 64


def test_no_array_is_kept_alive():
    a = np.ones(64)
    before = sys.getrefcount(a)
    functions = [nestwise.jit(chatty, eager=True), nestwise.jit(lambda a, _: a * 2, eager=True)]
    for function in functions:
        function(a, 1)
    assert sys.getrefcount(a) == before


def lets_go(a):
    deleted, replaced = np.sort(a), np.sort(a)
    first, second = weakref.ref(deleted), weakref.ref(replaced)
    a[:] = deleted * replaced + 1
    del deleted
    replaced = None
    print(first() is None, second() is None)
    return a


def test_an_array_is_freed_as_soon_as_the_function_lets_go_of_it(capsys):
    assert compare(lets_go, lambda r: (r.random(64),)) == [1]
    assert capsys.readouterr().out == 2 * "True True\n"


def test_a_debugger_that_reads_the_variables_changes_none():
    def look(frame, *_):
        if frame.f_back.f_code.co_name == "lets_go" or frame.f_code.co_name == "lets_go":
            seen.update(frame.f_back.f_locals, frame.f_locals)
        return look

    function, seen, outer, before = nestwise.jit(lets_go, eager=True), set(), sys.gettrace(), runs()
    sys.settrace(look)
    try:
        result = function(np.full(64, 3.0))
    finally:
        sys.settrace(outer)
    assert (result == 10).all() and "deleted" in seen and runs() - before == 1
