"""Integers that stay affine, and Python's own, which must not wrap."""

import operator
from collections.abc import Callable

from .affine import ZERO, Affine, Unpinned, affine, choice
from .builder import Builder
from .conditions import both, negated, non_negative
from .kinds import F64, PY_INT
from .numbers import GREATEST_INT, GREATEST_SIZE, bounds_of, check_within, scalar
from .prelude import Known
from .tree import Expr, apply, compare, const, convert
from .values import Scalar

GREATEST_FACTOR = 2**20
# Adding so little cannot use up the room above `GREATEST_INT` in years.
SMALL_STEP = 16


def affine_result(build: Builder, name: str, a: Affine, b: Affine = ZERO) -> Affine | None:
    if name in ("add", "subtract", "negative", "positive"):
        return {"add": a + b, "subtract": a - b, "negative": -a, "positive": a}[name]
    if name == "absolute":
        return build.greater(a, -a)
    if name == "multiply" and (not a.terms or (a.is_invariant and b.terms)):
        a, b = b, a
    if name == "remainder" and b.terms and (wrapped := _wrapped_around(build, a, b)) is not None:
        return wrapped
    if name not in ("multiply", "floor_divide", "remainder") or not b.is_invariant:
        return None
    if not b.terms:
        return _with_constant(name, a, b.constant)
    if _with_constant(name, a, b.hint) is None:
        return None

    def pin() -> Affine:
        result = _with_constant(name, a.pinned(), build.prelude.keep_value(build.prelude.known_of(b)))
        assert result is not None
        return result

    return affine(Unpinned(pin))


def _with_constant(name: str, a: Affine, constant: int) -> Affine | None:
    if name == "multiply":
        product = a * constant
        is_small = all(abs(factor) <= GREATEST_FACTOR for factor in product.terms.values())
        return product if is_small and abs(product.constant) <= GREATEST_FACTOR**2 else None
    if not 0 < constant <= GREATEST_FACTOR:
        return None
    return a // constant if name == "floor_divide" else a - a // constant * constant


def _wrapped_around(build: Builder, a: Affine, modulus: Affine) -> Affine | None:
    """`(i + 1) % n` goes round once at most."""
    if not build.holds(modulus - 1):
        return None
    for turns in (0, 1, -1):
        near = a - modulus * turns
        if build.holds(near) and build.holds(modulus - near - 1):
            return near
    for turns in (0, -1):
        near = a - modulus * turns
        if build.holds(near) and build.holds(modulus * 2 - near - 1):
            return choice(near - modulus, near - modulus, near)
    if build.holds(a + modulus) and build.holds(modulus * 2 - a - 1):
        return choice(a, choice(a - modulus, a - modulus, a), a + modulus)
    return None


def affine_comparison(name: str, a: Affine, b: Affine) -> Expr:
    if name in ("equal", "not_equal"):
        equal = both(non_negative(a - b), non_negative(b - a))
        return equal if name == "equal" else negated(equal)
    difference = b - a if name.startswith("less") else a - b
    return non_negative(difference if name.endswith("equal") else difference - 1)


def checked_bounds(build: Builder, name: str, operands: list[Scalar]) -> tuple[int, int] | None:
    """Of an operation on Python's integers, which faults where they would outgrow ours."""
    a, b = operands[0], operands[-1]
    first, second = bounds_of(build, a), bounds_of(build, b)
    if name in ("left_shift", "right_shift"):
        check_within(build, b, (0, 62))
        if name == "right_shift":
            return min(first[0], 0), max(first[1], 0)
        scale = Scalar(PY_INT, (apply("shl", const("i64", 1), b.expr),), bounds=(1, 1 << min(max(second[1], 0), 62)))
        return checked_bounds(build, "multiply", [a, scale])
    if name == "remainder":
        return min(second[0] + 1, 0), max(second[1] - 1, 0)
    if name == "floor_divide":
        return (min(first[0], 0), max(first[1], 0)) if second[0] >= 0 else None
    if name == "bitwise_and":
        highs = [high for low, high in (first, second) if low >= 0]
        return (0, min(highs)) if highs else None
    if name in ("bitwise_or", "bitwise_xor"):
        return (0, (1 << max(first[1], second[1]).bit_length()) - 1) if min(first[0], second[0]) >= 0 else None
    growing: dict[str, Callable[[int, int], int]] = {
        "add": operator.add,
        "subtract": operator.sub,
        "multiply": operator.mul,
    }
    if name not in growing:
        return None
    corners = [growing[name](x, y) for x in first for y in second]
    if max(map(abs, corners)) <= GREATEST_INT:
        return min(corners), max(corners)
    if name == "multiply" or min(max(map(abs, first)), max(map(abs, second))) > SMALL_STEP:
        estimate = apply(name[:3], convert(a.expr, F64.register), convert(b.expr, F64.register))
        build.fault_if(compare("ge", apply("abs", estimate), const("f64", GREATEST_INT)))
    return None


def linear_result(build: Builder, name: str, operands: list[Known]) -> Affine | None:
    """Of invariant integers, so that `n - 1` stays related to `n`."""
    is_scaling = name == "multiply" and any(operand.is_constant for operand in operands)
    if not (is_scaling or name in ("add", "subtract", "negative")):
        return None
    if any(type(operand.hint) is not int or abs(operand.hint) > GREATEST_SIZE for operand in operands):
        return None
    sizes = [size for operand in operands if (size := scalar(build, operand).affine) is not None]
    return affine_result(build, name, *sizes)
