"""Numbers in a nest: where they come from, their bounds, and conversions between their types."""

from dataclasses import replace

import numpy as np

from .affine import Affine, Element, Unpinned, affine
from .builder import Builder
from .conditions import both, either, negated, non_negative
from .kinds import BOOL, I32, OF_TYPE, PY_INT, Kind
from .prelude import Known
from .refusal import Unsupported
from .tree import FALSE, TRUE, Expr, apply, compare, const, convert, select
from .values import Scalar, Value, description

# A larger integer is never a size.
GREATEST_SIZE = 2**31 - 1
# Python's integers are kept within this, which leaves room for adding small ones without a test.
GREATEST_INT = 2**62


def is_number(value: Value) -> bool:
    return isinstance(value, Scalar) or (isinstance(value, Known) and type(value.hint) in OF_TYPE)


def scalar(build: Builder, value: Value) -> Scalar:
    if isinstance(value, Scalar):
        return value
    if not isinstance(value, Known) or not is_number(value):
        raise Unsupported(f"{description(value)} stands where a number is needed")
    kind = OF_TYPE[type(value.hint)]
    if kind == PY_INT and not abs(value.hint) <= GREATEST_INT:
        raise Unsupported("an integer has more than 62 bits")
    bounds = (int(value.hint), int(value.hint)) if value.is_constant and kind.is_integer else None
    size = _size_of(build, value) if kind.family in "iu" and abs(int(value.hint)) <= GREATEST_SIZE else None
    if kind == PY_INT and not value.is_constant and size is None:
        build.prelude.require(f"abs({value.code}) <= {GREATEST_INT}")
    return Scalar(kind, _parts_of(build, value, kind), size, bounds, _span_of(value), value)


def _span_of(known: Known) -> tuple[float, float] | None:
    is_plain = known.is_constant and type(known.hint) in (int, float) and abs(known.hint) < 2**16
    return (known.hint, known.hint) if is_plain else None


def _size_of(build: Builder, known: Known) -> Affine:
    if known.is_constant:
        return affine(int(known.hint))
    if known.affine is None:
        plain = known if type(known.hint) is int else build.prelude.call(int, known)
        known.affine = build.prelude.size(plain.code, plain.hint)
    return known.affine


def _parts_of(build: Builder, known: Known, kind: Kind) -> tuple[Expr, ...]:
    prelude = build.prelude
    if kind.family == "c":
        parts = [prelude.compute("{}.real", known), prelude.compute("{}.imag", known)]
    else:
        parts = [prelude.call(int, known) if isinstance(known.hint, np.bool_) else known]
    if known.is_constant:
        return tuple(const(kind.register, part.hint) for part in parts)
    return tuple(Expr("param", kind.register, text=part.code) for part in parts)


def literal(kind: Kind, value: float) -> Scalar:
    parts = (const(kind.register, value), const(kind.register, 0))[: kind.parts]
    return Scalar(kind, parts, bounds=(int(value), int(value)) if kind.is_integer else None)


def is_plain(value: Affine | None) -> bool:
    """Whether it can stand in a condition, or as a value."""
    return value is not None and not value.has(Element, Unpinned)


def integer(build: Builder, value: Affine, kind: Kind = PY_INT) -> Value:
    if value.is_invariant and kind == PY_INT:
        return build.prelude.known_of(value)
    return indexed(value, kind)


def indexed(value: Affine, kind: Kind = PY_INT) -> Scalar:
    return Scalar(kind, (Expr("index", kind.register, (), (value,)),), value)


def subscript(build: Builder, value: Value) -> Affine:
    """What `operator.index` gives."""
    number = scalar(build, value)
    if number.kind.family not in "iu" or number.options:
        raise Unsupported("a subscript or size is not an integer")
    if number.affine is None:
        raise Unsupported("a subscript or size is computed from data, or is not linear in the loop counters")
    return number.affine.pinned()


def fixed_integer(build: Builder, value: Value) -> int:
    if not isinstance(value, Known) or not isinstance(value.hint, (int, np.integer)):
        raise Unsupported(f"{description(value)} stands where a fixed integer is needed")
    return int(build.prelude.keep_value(value))


def bounds_of(build: Builder, value: Scalar) -> tuple[int, int]:
    if value.bounds:
        return value.bounds
    low, high = (-GREATEST_INT, GREATEST_INT) if value.kind == PY_INT else value.kind.limits
    if value.affine is not None and is_plain(value.affine):
        low = next((it for it in (0, -GREATEST_SIZE) if build.holds(value.affine - it)), low)
        high = min(high, GREATEST_SIZE) if build.holds(-value.affine + GREATEST_SIZE) else high
    return low, high


def least_of(value: Scalar) -> float:
    # A tiny double is zero as a single.
    return value.span[0] if value.span and not 0 < value.span[0] < 1e-30 else value.least


def is_within(build: Builder, value: Scalar, limits: tuple[int, int]) -> bool:
    low, high = bounds_of(build, value)
    if limits[0] <= low and high <= limits[1]:
        return True
    if value.known and limits[0] <= value.known.hint <= limits[1]:
        return build.prelude.decide(f"{limits[0]} <= {value.known.code} <= {limits[1]}")
    size = value.affine
    return size is not None and build.holds(size - limits[0]) and build.holds(-size + limits[1])


def check_within(build: Builder, value: Scalar, limits: tuple[int, int]) -> None:
    if not is_within(build, value, limits):
        (low, high), number = bounds_of(build, value), value.expr
        below = compare("lt", number, const(number.ty, limits[0])) if low < limits[0] else FALSE
        above = compare("gt", number, const(number.ty, limits[1])) if high > limits[1] else FALSE
        build.fault_if(apply("or", below, above))


def truth(build: Builder, value: Value) -> Expr:
    if isinstance(value, Known) and (is_number(value) or value.hint is None or type(value.hint) in (str, tuple)):
        return TRUE if (value.hint if value.is_constant else build.prelude.decide(value.code)) else FALSE
    number = scalar(build, value)
    if number.kind.family == "b":
        return number.expr
    if number.affine is not None and is_plain(number.affine):
        return negated(both(non_negative(number.affine), non_negative(-number.affine)))
    tests = [compare("ne", part, const(part.ty, 0)) for part in number.parts]
    return either(*tests) if len(tests) == 2 else tests[0]


def wrapped(value: Expr, kind: Kind) -> Expr:
    return convert(convert(value, kind.stored), kind.register)


def cast(build: Builder, value: Scalar, kind: Kind, checked: bool = False) -> Scalar:
    """As `astype` does. If `checked`, an integer that does not fit is a fault, as one of Python's own always is."""
    source = value.kind
    if source.strong == kind.strong:
        return value if (source, value.options) == (kind, None) else replace(value, kind=kind, options=None, tag=FALSE)
    if kind.family == "b":
        return Scalar(kind, (truth(build, value),))
    if source.family == "c" and kind.family != "c":
        raise Unsupported("a complex number loses its imaginary part")
    if not kind.is_integer:
        if value.known and (source.is_weak or value.known.is_constant):
            return Scalar(kind, _parts_of(build, value.known, kind), span=_span_of(value.known), known=value.known)
        if source.family == "b" and kind.family == "f":
            return Scalar(kind, (select(value.expr, const(kind.register, 1), const(kind.register, 0)),))
        if value.affine is not None and value.expr.op == "index" and is_within(build, value, I32.limits):
            # Few processors convert vectors of wider integers.
            value = indexed(value.affine, I32)
        # NumPy takes one of Python's integers to a single by way of a double.
        parts = [convert(part, "f64") if source == PY_INT else part for part in value.parts]
        converted = [convert(part, kind.register) for part in parts] + [const(kind.register, 0)]
        span = (value.bounds or source.limits) if source.is_integer else value.span
        return Scalar(kind, tuple(converted[: kind.parts]), span=span)
    limits = (-GREATEST_INT, GREATEST_INT) if kind == PY_INT else kind.limits
    if not source.is_integer:
        return _truncated(build, value, kind, limits)
    if checked or source.is_weak or kind.is_weak:
        check_within(build, value, limits)
    elif not is_within(build, value, limits):
        return Scalar(kind, (wrapped(value.expr, kind),))
    low, high = bounds_of(build, value)
    expr = const(kind.register, low) if limits[0] <= low == high <= limits[1] else convert(value.expr, kind.register)
    return Scalar(kind, (expr,), value.affine, (max(low, limits[0]), min(high, limits[1])), known=value.known)


def _truncated(build: Builder, number: Scalar, kind: Kind, limits: tuple[int, int]) -> Scalar:
    value = number.expr
    # The margin covers the rounding of the operations before.
    if number.span and max(map(abs, number.span)) < 2**16:
        low, high = int(number.span[0] - 0.25), int(number.span[1] + 0.25)
        if limits[0] <= low and high <= limits[1]:
            return Scalar(kind, (convert(convert(value, "i32"), kind.register),), bounds=(low, high))
    above, below = const(value.ty, limits[0] - 1), const(value.ty, min(limits[1], GREATEST_INT) + 1)
    fits = apply("and", compare("gt", value, above), compare("lt", value, below))
    build.fault_if(negated(fits))
    return Scalar(kind, (convert(convert(value, "i32" if kind.size < 4 else kind.register), kind.register),))


def boolean(test: Expr, kind: Kind = BOOL) -> Scalar:
    return Scalar(kind, (test,))
