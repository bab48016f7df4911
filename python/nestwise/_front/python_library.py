"""Python's built-in functions, and `math`."""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from . import elementwise, iteration, objects, reductions, ufuncs
from .affine import ONE, ZERO
from .arithmetic import operate
from .builder import Builder
from .conditions import negated
from .kinds import F64, OF_TYPE, PY_BOOL, PY_FLOAT, PY_INT, Kind
from .library import FUNCTIONS, in_prelude, models
from .numbers import boolean, cast, fixed_integer, indexed, integer, is_plain, least_of, scalar, subscript
from .prelude import Known
from .refusal import Unsupported, WouldRaise
from .tree import apply, compare, const, select
from .unions import chosen, form_of
from .values import Array, Items, Progression, Scalar, Selection, Slice, Value, description


@models(range)
def _range(build: Builder, *bounds: Value) -> Value:
    step = fixed_integer(build, bounds[2]) if len(bounds) == 3 else 1
    if not 1 <= len(bounds) <= 3 or step == 0:
        raise WouldRaise("`range` raises an error")
    start, stop = (
        (ZERO, subscript(build, bounds[0])) if len(bounds) == 1 else (subscript(build, it) for it in bounds[:2])
    )
    if step == 1:
        return Progression(start, stop - 1, indexed)
    if step == -1:
        return Progression(-start, -stop - 1, lambda at: indexed(-at))
    span = stop - start if step > 0 else start - stop
    return Progression(ZERO, (span - ONE) // abs(step), lambda at: indexed(start + at * step))


@models(reversed)
def _reversed(build: Builder, sequence: Value) -> Value:
    if (items := objects.items_of(build, sequence)) is not None:
        return Items(items[::-1])
    forward = iteration.progression(build, sequence)
    return Progression(-forward.last, -forward.first, lambda at: forward.item(-at))


@models(enumerate)
def _enumerate(build: Builder, sequence: Value, start: Value | None = None) -> Value:
    base = ZERO if start is None else subscript(build, start)
    if (items := objects.items_of(build, sequence)) is not None:
        return Items(tuple(Items((integer(build, base + at), item)) for at, item in enumerate(items)))
    inner = iteration.progression(build, sequence)
    return Progression(inner.first, inner.last, lambda at: Items((indexed(at - inner.first + base), inner.item(at))))


@models(zip)
def _zip(build: Builder, first: Value, *others: Value) -> Value:
    sequences = [objects.items_of(build, sequence) for sequence in (first, *others)]
    if None not in sequences:
        return Items(tuple(map(Items, zip(*(items or () for items in sequences), strict=False))))
    parts = [iteration.progression(build, sequence) for sequence in (first, *others)]
    last = reduce(build.lesser, (part.last - part.first for part in parts))
    return Progression(ZERO, last, lambda at: Items(tuple(part.item(part.first + at) for part in parts)))


@models(len)
def _len(build: Builder, sequence: Value) -> Value:
    if isinstance(sequence, Array):
        return integer(build, sequence.shape[0])
    if isinstance(sequence, Selection):
        return cast(build, reductions.Reduction(build, sequence, None, False).count(), PY_INT)
    if (items := objects.items_of(build, sequence)) is not None:
        return build.prelude.constant(len(items))
    raise Unsupported(f"`len` of {description(sequence)} is not modelled")


@models(slice)
def _slice(build: Builder, first: Value, stop: Value | None = None, step: Value | None = None) -> Value:
    return Slice(None, first, None) if stop is None else Slice(first, stop, step)


@models(tuple)
def _tuple(build: Builder, sequence: Value) -> Value:
    return Items(iteration.unpacked(build, sequence, None))


@models(isinstance)
def _isinstance(build: Builder, value: Value, types: Value) -> Value:
    if isinstance(value, Scalar) and not value.options:
        own = value.kind.python_type
    elif isinstance(value, (Known, Array)):
        own = type(value.hint) if isinstance(value, Known) else np.ndarray
    else:
        raise Unsupported(f"`isinstance` of {description(value)} is not modelled")
    return build.prelude.constant(issubclass(own, objects.fixed(build, types)))


@models(abs)
def _abs(build: Builder, value: Value) -> Value:
    return in_prelude(build, abs, value) or elementwise.ufunc(build, "absolute", value, is_operator=True)


@models(pow)
def _pow(build: Builder, base: Value, exponent: Value) -> Value:
    return in_prelude(build, pow, base, exponent) or elementwise.ufunc(build, "power", base, exponent, is_operator=True)


@models(divmod)
def _divmod(build: Builder, a: Value, b: Value) -> Value:
    return Items(
        tuple(elementwise.ufunc(build, name, a, b, is_operator=True) for name in ("floor_divide", "remainder"))
    )


def _extreme(function: Any, build: Builder, *values: Value) -> Value:
    candidates = values if len(values) > 1 else iteration.unpacked(build, values[0], None)
    if len(candidates) > 1 and (known := in_prelude(build, function, *candidates)):
        return known

    def better(best: Scalar, other: Scalar) -> Scalar:
        if form_of(best) == form_of(other) and not best.options and best.kind.family in "iuf":
            if (
                best.affine is not None
                and other.affine is not None
                and is_plain(best.affine)
                and is_plain(other.affine)
            ):
                return indexed(
                    (build.lesser if function is min else build.greater)(best.affine, other.affine), best.kind
                )
            return build.hold(Scalar(best.kind, (apply(function.__name__, other.expr, best.expr),)))
        wins = operate(build, "less" if function is min else "greater", [other, best], True)
        return build.hold(chosen(build, build.held(wins.expr), other, best))

    return reduce(better, (build.hold(scalar(build, candidate)) for candidate in candidates))


def _convert(kind: Kind, build: Builder, value: Value) -> Value:
    if isinstance(value, Known) and type(value.hint) is str:
        return build.prelude.call(kind.python_type, value)
    if isinstance(value, Array) and not kind.is_weak:
        return elementwise.converted(build, value, kind)
    return in_prelude(build, kind.python_type, value) or cast(build, scalar(build, value), kind, checked=True)


@models(complex)
def _complex(build: Builder, real: Value, imaginary: Value) -> Value:
    parts = tuple(cast(build, scalar(build, part), F64).expr for part in (real, imaginary))
    return in_prelude(build, complex, real, imaginary) or Scalar(OF_TYPE[complex], parts)


def _rounded(function: Any, name: str, build: Builder, value: Value) -> Value:
    if known := in_prelude(build, function, value):
        return known
    number = scalar(build, value)
    if number.kind.is_integer:
        return cast(build, number, PY_INT)
    return cast(build, build.hold(Scalar(F64, (ufuncs.libm(name, cast(build, number, F64).expr),))), PY_INT)


def _math(name: str, arity: int, build: Builder, *values: Value) -> Value:
    """Where the C library gives a NaN or an infinity, `math` mostly raises an error."""
    if known := in_prelude(build, getattr(math, name), *values):
        return known
    if len(values) != arity:
        raise Unsupported(f"`math.{name}` is not modelled with these arguments")
    numbers = [cast(build, scalar(build, value), F64) for value in values]
    operands = [build.held(number.expr) for number in numbers]
    if name in ("isnan", "isinf", "isfinite"):
        return boolean(ufuncs.compute(name, F64, [(operands[0],)], False)[0], PY_BOOL)
    if name in ("fabs", "degrees", "radians"):
        return Scalar(PY_FLOAT, ufuncs.compute(name, F64, [(operands[0],)], False))
    result = build.held(ufuncs.libm(name, *operands))
    first, infinity = operands[0], const("f64", math.inf)
    if name == "sqrt" and least_of(numbers[0]) >= 0:
        return Scalar(PY_FLOAT, (result,), least=min(least_of(numbers[0]), 1))
    if name in ("sqrt", "log", "log2", "log10"):
        build.fault_if(compare("lt" if name == "sqrt" else "le", first, const("f64", 0)))
    elif name in ("sin", "cos", "tan"):
        build.fault_if(compare("eq", apply("abs", first), infinity))
    elif name in ("exp", "exp2", "expm1", "sinh", "cosh"):
        build.fault_if(compare("eq", apply("abs", result), infinity))
    elif name not in ("atan", "atan2", "tanh", "asinh", "erf", "erfc", "cbrt", "copysign"):
        build.fault_if(negated(ufuncs.is_finite(result)))
    return Scalar(PY_FLOAT, (result,))


@models(math.hypot)
def _hypot(build: Builder, x: Value, y: Value) -> Value:
    """Python corrects the root by the exact remainder, and so rounds better than the C library."""
    if known := in_prelude(build, math.hypot, x, y):
        return known
    a, b = (build.held(apply("abs", cast(build, scalar(build, it), F64).expr)) for it in (x, y))
    large, small = build.held(apply("max", a, b)), build.held(apply("min", b, a))
    root = build.held(ufuncs.libm("sqrt", apply("add", apply("mul", large, large), apply("mul", small, small))))
    squares = [build.held(apply("mul", it, it)) for it in (large, small, root)]
    errors = [
        ufuncs.libm("fma", it, it, apply("neg", square))
        for it, square in zip((large, small, root), squares, strict=True)
    ]
    rest = apply(
        "add",
        apply("add", apply("sub", squares[0], squares[2]), squares[1]),
        apply("sub", apply("add", *errors[:2]), errors[2]),
    )
    is_zero = compare("eq", apply("add", a, b), const("f64", 0))
    is_ordinary = apply("and", compare("gt", root, const("f64", 1e-120)), compare("lt", root, const("f64", 1e150)))
    build.fault_if(negated(apply("or", is_zero, is_ordinary)))
    return Scalar(PY_FLOAT, (select(is_zero, root, apply("add", root, apply("div", rest, apply("add", root, root)))),))


def _invariant_only(function: Any, build: Builder, *values: Value) -> Value:
    if known := in_prelude(build, function, *values):
        return known
    raise Unsupported(f"`{function.__name__}` is modelled only on numbers that the loops do not change")


def _register(model: Callable[..., Value], function: object, *fixed: object) -> None:
    FUNCTIONS.setdefault(id(function), partial(model, *fixed))


_OF_ONE = """sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh
erf erfc fabs degrees radians isnan isinf isfinite"""
for _arity, _names in enumerate((_OF_ONE, "pow atan2 fmod copysign"), 1):
    for _name in _names.split():
        _register(_math, getattr(math, _name), _name, _arity)
for _function, _name in ((math.floor, "floor"), (math.ceil, "ceil"), (math.trunc, "trunc"), (round, "rint")):
    _register(_rounded, _function, _function, _name)
for _kind in OF_TYPE.values():
    _register(_convert, _kind.python_type, _kind)
for _other in (min, max):
    _register(_extreme, _other, _other)
for _pure in filter(callable, [*vars(math).values(), np.finfo, np.iinfo]):
    _register(_invariant_only, _pure, _pure)
