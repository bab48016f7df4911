"""NumPy's ufuncs, reductions and products, by the names and parameters that it gives them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from . import elementwise, objects, products, reductions
from .affine import ONE
from .builder import Builder
from .elementwise import array_of, each, ufunc
from .kinds import BOOL, F64, PY_INT, promoted
from .library import ARRAY_METHODS, FUNCTIONS, in_prelude, models
from .numbers import cast, is_number, truth
from .numpy_making import kind_named
from .numpy_views import diagonal, imaginary_part, real_part
from .prelude import Known
from .reductions import Reduction
from .refusal import Unsupported
from .unions import chosen
from .values import Array, Scalar, Value, axes

# It depends on NumPy's version.
_COUNTS_IN_INT = not hasattr(np.count_nonzero([0]), "dtype")


def call_ufunc(function: np.ufunc, build: Builder, *arguments: Value, out: Value | None = None) -> Value:
    if getattr(np, function.__name__, None) is not function or function.nout != 1:
        raise Unsupported(f"the ufunc `{function.__name__}` is not modelled")
    operands, outputs = arguments[: function.nin], arguments[function.nin :]
    if len(operands) < function.nin or len(outputs) + (out is not None) > 1:
        raise Unsupported(f"`{function.__name__}` is not modelled with these arguments")
    result = _matmul(build, *operands) if function is np.matmul else ufunc(build, function.__name__, *operands)
    return _into(build, outputs[0] if outputs else out, result)


def _into(build: Builder, out: Value | None, result: Value) -> Value:
    if out is None or (isinstance(out, Known) and out.hint is None):
        return result
    elementwise.check_output(build, array_of(out), result)
    elementwise.assign(build, array_of(out), result)
    return out


def ufunc_outer(build: Builder, function: Known, a: Value, b: Value) -> Value:
    left, right = array_of(a), array_of(b)
    return call_ufunc(function.hint, build, left.view(left.shape + (ONE,) * right.rank, axes(left.rank)), right)


def _matmul(build: Builder, a: Value, b: Value) -> Value:
    return products.matmul(build, array_of(a), array_of(b))


@models(np.dot, method="dot")
def _dot(build: Builder, a: Value, b: Value, out: Value | None = None) -> Value:
    if array_of(b).rank > 2 or out is not None:
        raise Unsupported("`dot` is modelled with a vector or a matrix on the right, and without `out`")
    return _matmul(build, a, b)


@models(np.inner)
def _inner(build: Builder, a: Value, b: Value) -> Value:
    if array_of(b).rank > 1:
        raise Unsupported("`inner` is modelled with a vector on the right")
    return _matmul(build, a, b)


@models(np.outer)
def _outer(build: Builder, a: Value, b: Value) -> Value:
    if array_of(a).rank > 1 or array_of(b).rank > 1:
        raise Unsupported("`outer` is modelled on vectors")
    return ufunc_outer(build, build.prelude.constant(np.multiply), a, b)


@models(np.einsum)
def _einsum(build: Builder, subscripts: Value, *operands: Value) -> Value:
    return products.einsum(build, str(objects.fixed(build, subscripts)), [array_of(it) for it in operands])


@models(np.where)
def _where(build: Builder, condition: Value, x: Value, y: Value) -> Value:
    def pick(test: Scalar, a: Scalar, b: Scalar) -> Scalar:
        kinds = {promoted(first, second) for first in a.kinds for second in b.kinds}
        if len(kinds) > 1:
            raise Unsupported("the type of an array depends on the data")
        kind = kinds.pop()
        return chosen(build, truth(build, test), cast(build, a, kind), cast(build, b, kind))

    if not any(map(elementwise.is_many, (condition, x, y))):
        raise Unsupported("`where` of numbers gives an array of no dimensions")
    return each(build, pick, condition, x, y)


@models(np.clip, method="clip")
def _clip(build: Builder, a: Value, a_min: Value, a_max: Value, out: Value | None = None) -> Value:
    result = a
    for name, limit in (("maximum", a_min), ("minimum", a_max)):
        if not (isinstance(limit, Known) and limit.hint is None):
            result = ufunc(build, name, result, limit)
    if result is a or (is_number(a) and not isinstance(a, Scalar)):
        raise Unsupported("`clip` is not modelled with these arguments")
    return _into(build, out, result)


@models(np.round, np.around, method="round")
def _round(build: Builder, a: Value) -> Value:
    if known := in_prelude(build, np.round, a):
        return known
    if not isinstance(a, (Array, Scalar)) or a.kind.family != "f" or (isinstance(a, Scalar) and a.options):
        raise Unsupported("`round` is modelled on real floating-point numbers")
    return ufunc(build, "rint", a)


@models(method="conj")
@models(method="conjugate")
def conjugate(build: Builder, a: Value) -> Value:
    if isinstance(a, Array) and a.kind.family != "c":
        return a
    return ufunc(build, "conjugate", a, is_operator=True)


@models(np.diff)
def _diff(build: Builder, a: Value, *, axis: Value | None = None) -> Value:
    array = array_of(a)
    (along,) = reductions.normalized_axes(-1 if axis is None else objects.fixed(build, axis), array.rank)
    build.insist(array.shape[along] - 1, "the array is empty")
    shape = tuple(extent - (it == along) for it, extent in enumerate(array.shape))
    later, earlier = (
        array.view(shape, tuple(at + by * (it == along) for it, at in enumerate(axes(array.rank)))) for by in (1, 0)
    )
    return ufunc(build, "not_equal" if array.kind == BOOL else "subtract", later, earlier)


def _reduction(build: Builder, a: Value, axis: Value | None, keepdims: Value | None) -> Reduction:
    return Reduction(build, a, objects.fixed(build, axis), bool(objects.fixed(build, keepdims)))


def _typed(
    fold: Callable[..., Value],
    build: Builder,
    a: Value,
    axis: Value | None = None,
    dtype: Value | None = None,
    *,
    keepdims: Value | None = None,
) -> Value:
    return fold(_reduction(build, a, axis, keepdims), kind_named(build, dtype))


def _untyped(
    fold: Callable[..., Value],
    variant: object,
    build: Builder,
    a: Value,
    axis: Value | None = None,
    *,
    keepdims: Value | None = None,
) -> Value:
    return fold(_reduction(build, a, axis, keepdims), variant)


def _register(name: str, model: Callable[..., Value], *aliases: Any) -> None:
    ARRAY_METHODS[name] = model
    FUNCTIONS.update({id(function): model for function in (getattr(np, name), *aliases)})


_register("sum", partial(_typed, reductions.total))
_register("prod", partial(_typed, reductions.product))
_register("mean", partial(_typed, reductions.mean))
_register("min", partial(_untyped, reductions.extreme, "min"), np.amin)
_register("max", partial(_untyped, reductions.extreme, "max"), np.amax)
_register("argmin", partial(_untyped, reductions.place_of_extreme, "min"))
_register("argmax", partial(_untyped, reductions.place_of_extreme, "max"))
_register("any", partial(_untyped, reductions.whether, False))
_register("all", partial(_untyped, reductions.whether, True))


def _squared_modulus(build: Builder, value: Value) -> Value:
    parts = [real_part(build, value), imaginary_part(build, value)] if _is_complex(value) else [value]
    squares = [ufunc(build, "square", part) for part in parts]
    return ufunc(build, "add", *squares) if len(squares) == 2 else squares[0]


def _is_complex(value: Value) -> bool:
    return isinstance(value, Array) and value.kind.family == "c"


@models(np.var, method="var")
def _var(
    build: Builder, a: Value, axis: Value | None = None, *, ddof: Value | None = None, keepdims: Value | None = None
) -> Value:
    centre = reductions.mean(Reduction(build, a, objects.fixed(build, axis), isinstance(a, Array)))
    squares = _squared_modulus(build, ufunc(build, "subtract", a, centre))
    return reductions.mean(_reduction(build, squares, axis, keepdims), fewer=objects.fixed(build, ddof) or 0)


@models(np.std, method="std")
def _std(
    build: Builder, a: Value, axis: Value | None = None, *, ddof: Value | None = None, keepdims: Value | None = None
) -> Value:
    return ufunc(build, "sqrt", _var(build, a, axis, ddof=ddof, keepdims=keepdims))


@models(np.linalg.norm)
def _norm(build: Builder, x: Value, *, axis: Value | None = None, keepdims: Value | None = None) -> Value:
    inexact = elementwise.converted(build, x, F64) if array_of(x).kind.is_integer else x
    of = _reduction(build, _squared_modulus(build, inexact), axis, keepdims)
    if objects.fixed(build, axis) is not None and len(of.folded) > 2:
        raise Unsupported("`norm` takes one or two axes")
    return ufunc(build, "sqrt", reductions.total(of))


@models(np.count_nonzero)
def _count_nonzero(build: Builder, a: Value, axis: Value | None = None) -> Value:
    count = reductions.total(_reduction(build, elementwise.converted(build, a, BOOL), axis, None))
    if isinstance(count, Scalar) and _COUNTS_IN_INT:
        return cast(build, count, PY_INT)
    return count


@models(np.trace, method="trace")
def _trace(build: Builder, a: Value) -> Value:
    return reductions.total(Reduction(build, diagonal(build, a), None, False))


@models(np.cumsum, method="cumsum")
def _cumsum(build: Builder, a: Value, axis: Value | None = None) -> Value:
    along = reductions.normalized_axes(objects.fixed(build, axis), array_of(a).rank)
    if len(along) != 1:
        raise Unsupported("`cumsum` is modelled along one axis")
    return reductions.running_total(build, array_of(a), along[0])
