"""Operators and ufuncs on single numbers, by Python's rules where all are Python's, and else by NumPy's."""

import math
import operator
from dataclasses import replace
from itertools import product

import numpy as np

from . import integers, ufuncs
from .builder import Builder
from .conditions import either, negated
from .kinds import BOOL, F64, I32, I64, PY_BOOL, PY_COMPLEX, PY_FLOAT, PY_INT, Kind, kind_of_dtype
from .numbers import boolean, bounds_of, cast, check_within, indexed, is_plain, is_within, least_of, literal
from .refusal import Unsupported, WouldRaise
from .tree import FALSE, Expr, apply, compare, const, select
from .unions import as_option, chosen
from .values import Scalar

GREATEST_UNROLLED_POWER = 8
_MONOTONE = {"add": operator.add, "subtract": operator.sub, "multiply": operator.mul, "divide": operator.truediv}
_DIVISIONS = ("divide", "floor_divide", "remainder")


def operate(build: Builder, name: str, operands: list[Scalar], is_operator: bool, is_in_array: bool = False) -> Scalar:
    """`name` is the ufunc's. Only an operator treats Python's own numbers as Python does."""
    cases = [_types(name, kinds, is_operator) for kinds in product(*(operand.kinds for operand in operands))]
    results = list(dict.fromkeys(result for _, result in cases))
    are_alike = len({kind.strong for kind, _ in cases}) == len({result.strong for result in results}) == 1
    if not are_alike or any(result == results[0] for _, result in cases[1:] if len(results) > 1):
        return _case_by_case(build, name, operands, is_operator, is_in_array)
    result = _compute(build, name, operands, *cases[0], is_in_array)
    if len(results) == 1:
        return result
    tag = FALSE
    for operand in operands:
        tag = either(tag, operand.tag)
    return Scalar(result.kind.strong, result.parts, options=(results[0], results[1]), tag=tag)


def _case_by_case(build: Builder, name: str, operands: list[Scalar], is_operator: bool, is_in_array: bool) -> Scalar:
    at, union = next((at, operand) for at, operand in enumerate(operands) if operand.options)
    results = []
    for kind, test in zip(union.kinds, (negated(union.tag), union.tag), strict=True):
        with build.under(test):
            single = [*operands[:at], as_option(union, kind), *operands[at + 1 :]]
            results.append(operate(build, name, single, is_operator, is_in_array))
    return chosen(build, union.tag, results[1], results[0])


def _types(name: str, kinds: tuple[Kind, ...], is_operator: bool) -> tuple[Kind, Kind]:
    """That in which it is computed, and that of the result."""
    if is_operator and all(kind.is_weak for kind in kinds):
        kind = max(kinds, key=(PY_BOOL, PY_INT, PY_FLOAT, PY_COMPLEX).index)
        if kind.is_integer and not (kind == PY_BOOL and name.startswith("bitwise")):
            kind = PY_FLOAT if name == "divide" else PY_INT
        return kind, PY_BOOL if name in ufuncs.COMPARISONS else kind.real if name == "absolute" else kind
    if name.startswith("logical"):
        return BOOL, BOOL
    if name in ufuncs.COMPARISONS and all(kind.is_integer and kind != Kind("u", 8) for kind in kinds):
        return I64 if any(kind.size > 4 or kind.stored == "u32" for kind in kinds) else I32, BOOL
    given = [kind.python_type if kind.is_weak and kind != PY_BOOL else kind.dtype for kind in kinds]
    try:
        *inputs, output = getattr(np, name).resolve_dtypes((*given, None))
    except TypeError as error:
        raise WouldRaise(f"it raises TypeError: {error}") from None
    if len(set(inputs)) > 1:
        raise Unsupported(f"`{name}` of {inputs[0]} and {inputs[1]} is not modelled")
    return kind_of_dtype(inputs[0]), kind_of_dtype(output)


def _compute(build: Builder, name: str, operands: list[Scalar], kind: Kind, result: Kind, is_in_array: bool) -> Scalar:
    sizes = [operand.affine for operand in operands if operand.affine is not None]
    size = None
    if len(sizes) == len(operands) and kind.family == "i" and kind.size >= 4:
        if name in ufuncs.COMPARISONS and all(map(is_plain, sizes)):
            return boolean(integers.affine_comparison(name, *sizes), result)
        size = integers.affine_result(build, name, *sizes)
        if size is not None and is_plain(size) and kind.size == 8:
            return indexed(size, result)
        if size is not None and is_plain(size) and not is_within(build, indexed(size), kind.limits):
            size = None
    if name in ufuncs.COMPARISONS and kind == I64 and all(_is_narrow(operand) for operand in operands):
        kind = I32
    if kind.is_weak:
        _check_operands(build, name, operands, kind)
    converted = [cast(build, operand, kind, checked=any(it.is_weak for it in operand.kinds)) for operand in operands]
    if name == "power" and (power := _fixed_power(build, converted[0], operands[1], is_in_array)):
        value = power
    else:
        bounds = integers.checked_bounds(build, name, converted) if kind == PY_INT else None
        parts = ufuncs.compute(name, kind, [operand.parts for operand in converted], is_in_array)
        span = _span(name, converted) if result.family == "f" else None
        value = Scalar(result, parts, size, bounds if result == PY_INT else None, span)
        value = replace(value, least=_least(name, converted)) if kind.family == "f" else value
    if kind.is_weak and not kind.is_integer and (name == "power" or result != kind == PY_COMPLEX):
        value = build.hold(value)
        for part in value.parts if result != PY_BOOL else ():
            build.fault_if(negated(ufuncs.is_finite(part)))
    return value


def _is_narrow(value: Scalar) -> bool:
    low, high = value.bounds or value.kind.limits
    return I32.limits[0] <= low and high <= I32.limits[1]


def _span(name: str, operands: list[Scalar]) -> tuple[float, float] | None:
    """Only of small numbers, whose rounding errors stay far below one."""
    a, b = operands[0].span, operands[-1].span
    if not (a and b and name in _MONOTONE) or (name == "divide" and b[0] < 1):
        return None
    corners = [_MONOTONE[name](x, y) for x in a for y in b]
    return (min(corners), max(corners)) if max(map(abs, [*a, *b, *corners])) < 2**16 else None


def _least(name: str, operands: list[Scalar]) -> float:
    a, b = (least_of(operand) for operand in (operands[0], operands[-1]))
    if name in ("absolute", "square") or (name == "multiply" and operands[0].parts == operands[1].parts):
        return 0
    if name in ("add", "multiply", "sqrt") and min(a, b) >= 0:
        return max(a, b) if name == "add" else 0
    return -math.inf


def _check_operands(build: Builder, name: str, operands: list[Scalar], kind: Kind) -> None:
    if kind == PY_COMPLEX and name == "divide":
        raise Unsupported("division of Python's complex numbers is not modelled")
    # Python compares and divides its integers exactly.
    if kind == PY_FLOAT and (name in ufuncs.COMPARISONS or all(it.kind.is_integer for it in operands)):
        for operand in operands:
            if operand.kind.is_integer:
                check_within(build, operand, F64.limits)
    if name in _DIVISIONS:
        build.fault_if(_is_zero(build, operands[1]))


def _is_zero(build: Builder, value: Scalar) -> Expr:
    if value.known and build.prelude.decide(f"{value.known.code} != 0"):
        return FALSE
    if value.affine is not None and build.holds(value.affine - 1):
        return FALSE
    if (bounds_of(build, value)[0] if value.kind.is_integer else least_of(value)) > 0:
        return FALSE
    return compare("eq", value.expr, const(value.expr.ty, 0))


def _fixed_power(build: Builder, base: Scalar, exponent: Scalar, is_in_array: bool) -> Scalar | None:
    """Nothing if `pow` is to compute it."""
    kind, known = base.kind, exponent.known
    if kind.is_integer:
        exponents: tuple[float, ...] = tuple(range(GREATEST_UNROLLED_POWER + 1))
    else:
        exponents = (2, 1, 3, 4, -1, -2, 0.5, -0.5, 1.5, -1.5) if is_in_array and kind.family == "f" else (2,)
    if known is None or known.hint not in exponents:
        return None
    power = build.prelude.keep_value(known)
    factors = [base] * int(abs(power))
    if power % 1:
        # `pow` takes minus infinity as plus, except where NumPy itself takes the root.
        is_lowest = compare("eq", base.expr, const(kind.register, -math.inf)) if power != 0.5 else FALSE
        positive = Scalar(kind, (select(is_lowest, const(kind.register, math.inf), base.expr),))
        root = ufuncs.libm(
            "sqrt", positive.expr if power == 0.5 else apply("add", positive.expr, const(kind.register, 0))
        )
        factors = [positive] * len(factors) + [Scalar(kind, (root,))]
    result = replace(factors[0], known=None) if factors else literal(kind, 1)
    for factor in factors[1:]:
        result = _compute(build, "multiply", [result, factor], kind, kind, is_in_array)
    return Scalar(kind, (apply("div", const(kind.register, 1), result.expr),)) if power < 0 else result
