"""Shows that a subscript is non-negative throughout its loops, for sizes like those of the trace.

Counters give way to their bounds, the innermost first, until only sizes are left. If the inequality then holds for
the sizes at hand, the prelude tests it from now on. The method is sound but not complete.
"""

from collections.abc import Iterable

from .affine import Affine, Apply, Counter, Element, Param, Unpinned
from .prelude import Prelude

Tests = list[Affine] | None


def prove(prelude: Prelude, value: Affine, facts: Iterable[Affine] = ()) -> bool:
    """`facts` are non-negative wherever `value` is evaluated."""
    tests = _given(value, facts)
    for test in tests or ():
        prelude.require_non_negative(test)
    return tests is not None


def _given(value: Affine, facts: Iterable[Affine]) -> Tests:
    tests = _tests(value)
    for fact in facts if tests is None else ():
        if (tests := _tests(value - fact)) is not None:
            break
    return tests


def _tests(value: Affine) -> Tests:
    open_atoms = [atom for atom in value.terms if not isinstance(atom, Param)]
    if not open_atoms:
        return [value] if value.hint >= 0 else None
    if any(isinstance(atom, (Element, Unpinned)) for atom in open_atoms):
        return None
    atom = max(open_atoms, key=lambda it: it.serial if isinstance(it, Counter) else float("inf"))
    factor = value.terms[atom]
    rest = value - Affine({atom: factor})
    if isinstance(atom, Counter):
        return _tests(rest + (atom.first if factor > 0 else atom.last) * factor)
    assert isinstance(atom, Apply)
    if atom.op == "div":
        dividend, divisor = atom.operands[0], atom.operands[1].constant
        least = dividend - (divisor - 1) if factor > 0 else dividend
        return _tests(rest * divisor + least * factor + (divisor - 1))
    if atom.op == "select":
        test, a, b = atom.operands
        return _both(_given(rest + a * factor, [test]), _given(rest + b * factor, [-test - 1]))
    first, second = (_tests(rest + operand * factor) for operand in atom.operands)
    if (atom.op == "min") == (factor > 0):
        return _both(first, second)
    return second if first is None else first


def _both(a: Tests, b: Tests) -> Tests:
    return None if a is None or b is None else a + b
