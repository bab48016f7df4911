"""NumPy's ways to make an array."""

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from . import objects
from .affine import ONE, ZERO, Affine, affine, choice
from .builder import Builder
from .conditions import non_negative
from .elementwise import array_of, assign, copy, match_extents, tabulate
from .integers import affine_comparison
from .kinds import F64, Kind, kind_of_dtype, promoted
from .library import FUNCTIONS, models
from .numbers import boolean, cast, is_number, literal, scalar, subscript
from .prelude import Known
from .reductions import normalized_axes
from .refusal import Unsupported, WouldRaise
from .tree import Index
from .unions import chosen
from .values import Array, Scalar, Value, axes


def kind_named(build: Builder, dtype: Value | None) -> Kind | None:
    named = objects.fixed(build, dtype)
    return None if named is None else kind_of_dtype(np.dtype(named))


def shape_named(build: Builder, shape: Value) -> Index:
    items = objects.items_of(build, shape)
    extents = tuple(subscript(build, extent) for extent in ((shape,) if items is None else items))
    if not extents:
        raise Unsupported("an array of no dimensions is not modelled")
    return tuple(affine(1) if extent.hint == 1 and build.are_equal(extent, ONE) else extent for extent in extents)


def _order_named(build: Builder, order: Value | None, rank: int, otherwise: Sequence[int]) -> Sequence[int]:
    orders = {None: otherwise, "K": otherwise, "C": range(rank), "F": range(rank)[::-1]}
    if (name := objects.fixed(build, order)) not in orders:
        raise Unsupported(f"`order={name!r}` is not modelled")
    return orders[name]


def _filled(build: Builder, kind: Kind, shape: Index, order: Sequence[int], fill: Value | int | None) -> Array:
    for extent in shape:
        build.insist(extent, "it raises ValueError: a dimension is negative")
    if fill == 0 and not build.loops and all(extent.is_invariant for extent in shape):
        zeros = build.new_array(kind, shape, order)
        zeros.memory.is_zeroed = True
        return zeros
    if isinstance(fill, int):
        return tabulate(build, shape, order, lambda _: literal(kind, fill))
    result = build.new_array(kind, shape, order)
    if fill is not None:
        assign(build, result, fill)
    return result


def _new(
    fill: Value | int | None, build: Builder, shape: Value, dtype: Value | None = None, order: Value | None = None
) -> Value:
    extents = shape_named(build, shape)
    layout = _order_named(build, order, len(extents), range(len(extents)))
    return _filled(build, kind_named(build, dtype) or F64, extents, layout, fill)


def _new_like(fill: Value | int | None, build: Builder, model: Value, dtype: Value | None = None) -> Value:
    array = array_of(model)
    return _filled(build, kind_named(build, dtype) or array.kind, array.shape, array.order, fill)


for _fill, _functions, _like in (
    (None, (np.empty, np.ndarray), np.empty_like),
    (0, (np.zeros,), np.zeros_like),
    (1, (np.ones,), np.ones_like),
):
    FUNCTIONS.update({id(function): partial(_new, _fill) for function in _functions})
    FUNCTIONS[id(_like)] = partial(_new_like, _fill)


@models(np.full)
def _full(build: Builder, shape: Value, fill_value: Value, dtype: Value | None = None) -> Value:
    extents, number = shape_named(build, shape), scalar(build, fill_value)
    if number.options and dtype is None:
        raise Unsupported("the type of an array depends on the data")
    return _filled(build, kind_named(build, dtype) or number.kind.strong, extents, range(len(extents)), number)


@models(np.full_like)
def _full_like(build: Builder, model: Value, fill_value: Value, dtype: Value | None = None) -> Value:
    return _new_like(fill_value, build, model, dtype)


@models(method="fill")
def _fill_with(build: Builder, array: Array, value: Value) -> Value:
    assign(build, array, scalar(build, value))
    return build.prelude.constant(None)


@models(np.eye)
def _eye(build: Builder, N: Value, M: Value | None = None, k: Value | None = None, dtype: Value | None = None) -> Value:
    kind, offset = kind_named(build, dtype) or F64, ZERO if k is None else subscript(build, k)
    shape = (subscript(build, N), subscript(build, M or N))
    for extent in shape:
        build.insist(extent, "it raises ValueError: a dimension is negative")
    return tabulate(
        build, shape, (0, 1), lambda at: cast(build, boolean(affine_comparison("equal", at[0] + offset, at[1])), kind)
    )


@models(np.identity)
def _identity(build: Builder, n: Value, dtype: Value | None = None) -> Value:
    return _eye(build, n, dtype=dtype)


def _triangle(sign: int, build: Builder, m: Value, k: Value | None = None) -> Value:
    array, offset = array_of(m), ZERO if k is None else subscript(build, k)
    if array.rank < 2:
        raise Unsupported("a triangle of a vector is not modelled")

    def element(at: Index) -> Scalar:
        return chosen(build, non_negative((at[-1] - at[-2] - offset) * sign), array.at(at), literal(array.kind, 0))

    return tabulate(build, array.shape, range(array.rank), element)


def _table(function: Any, build: Builder, *arguments: Value, **keywords: Value) -> Value:
    """NumPy makes it in the prelude. The copy is what may be written."""
    numbers = [it.code for it in arguments if isinstance(it, Known) and is_number(it)]
    if len(numbers) < len(arguments) or not keywords.keys() <= {"dtype", "num", "endpoint"}:
        raise Unsupported(f"`{function.__name__}` is modelled only on numbers that the loops do not change")
    options = [f"{name}={build.prelude.constant(objects.fixed(build, value)).code}" for name, value in keywords.items()]
    code = f"{build.prelude.constant(function).code}({', '.join(numbers + options)})"
    return copy(build, array_of(objects.read(build, code, function.__name__)))


FUNCTIONS.update({id(np.triu): partial(_triangle, 1), id(np.tril): partial(_triangle, -1)})
FUNCTIONS.update({id(function): partial(_table, function) for function in (np.arange, np.linspace)})


@models(method="copy")
def _copy_method(build: Builder, array: Array, order: Value | None = None) -> Value:
    return copy(
        build, array, range(array.rank) if order is None else _order_named(build, order, array.rank, array.order)
    )


@models(np.copy)
def _copy(build: Builder, a: Value) -> Value:
    return copy(build, array_of(a))


@models(method="astype")
def _astype(build: Builder, array: Array, dtype: Value | None) -> Value:
    kind = kind_named(build, dtype) or F64
    return tabulate(build, array.shape, array.order, lambda at: cast(build, array.at(at), kind))


@models(np.array)
def _array(build: Builder, source: Value, dtype: Value | None = None) -> Value:
    kind = kind_named(build, dtype)
    if isinstance(source, Array):
        return copy(build, source) if kind is None else _astype(build, source, dtype)
    items = objects.items_of(build, source)
    if not items:
        raise Unsupported("`array` is modelled on an array, or on a short list")
    if not all(map(is_number, items)):
        rows = [array_of(_array(build, item, dtype)) for item in items]
        return _joined(build, [_with_axis(row, 0) for row in rows], 0)
    numbers = [scalar(build, item) for item in items]
    if kind is None and any(number.options for number in numbers):
        raise Unsupported("the type of an array depends on the data")
    result = build.new_array(kind or promoted(*(number.kind.strong for number in numbers)), (affine(len(items)),), (0,))
    for at, number in enumerate(numbers):
        build.write(result, (affine(at),), cast(build, number, result.kind, checked=True))
    return result


@models(np.asarray, np.asanyarray)
def _asarray(build: Builder, a: Value, dtype: Value | None = None) -> Value:
    return a if isinstance(a, Array) and kind_named(build, dtype) in (None, a.kind) else _array(build, a, dtype)


def _with_axis(array: Array, axis: int) -> Array:
    position = axes(array.rank + 1)
    return array.view((*array.shape[:axis], ONE, *array.shape[axis:]), position[:axis] + position[axis + 1 :])


def _joined(build: Builder, arrays: Sequence[Array], axis: int) -> Array:
    first = arrays[0]
    if any(array.rank != first.rank for array in arrays):
        raise WouldRaise("it raises ValueError: the numbers of dimensions differ")
    (axis,) = normalized_axes(axis, first.rank)
    length = reduce(Affine.__add__, (array.shape[axis] for array in arrays))
    shape = (*first.shape[:axis], length, *first.shape[axis + 1 :])
    result = build.new_array(promoted(*(array.kind for array in arrays)), shape, range(first.rank))
    start = ZERO
    for array in arrays:
        for other in range(first.rank):
            match_extents(build, array.shape[other], array.shape[axis] if other == axis else shape[other])
        position = tuple(at + start if other == axis else at for other, at in enumerate(axes(first.rank)))
        assign(build, result.view(array.shape, position), array)
        start += array.shape[axis]
    return result


def _arrays(build: Builder, sequence: Value) -> list[Array]:
    if not (items := objects.items_of(build, sequence)):
        raise Unsupported("arrays are joined only from a short list or tuple")
    return [array_of(item) for item in items]


@models(np.concatenate)
def _concatenate(build: Builder, arrays: Value, axis: Value | None = None) -> Value:
    along = 0 if axis is None else objects.fixed(build, axis)
    if along is None:
        raise Unsupported("`axis=None` is not modelled here")
    return _joined(build, _arrays(build, arrays), along)


@models(np.hstack)
def _hstack(build: Builder, arrays: Value) -> Value:
    parts = _arrays(build, arrays)
    return _joined(build, parts, min(parts[0].rank - 1, 1))


@models(np.vstack)
def _vstack(build: Builder, arrays: Value) -> Value:
    return _joined(build, [_with_axis(it, 0) if it.rank == 1 else it for it in _arrays(build, arrays)], 0)


@models(np.stack)
def _stack(build: Builder, arrays: Value, axis: Value | None = None) -> Value:
    parts = _arrays(build, arrays)
    (along,) = normalized_axes(objects.fixed(build, axis) or 0, parts[0].rank + 1)
    return _joined(build, [_with_axis(part, along) for part in parts], along)


@models(np.roll)
def _roll(build: Builder, a: Value, shift: Value, axis: Value | None = None) -> Value:
    array, by = array_of(a), subscript(build, shift)
    along = normalized_axes(objects.fixed(build, axis), array.rank)
    if len(along) != 1 or not (build.holds(array.shape[along[0]] - by) and build.holds(array.shape[along[0]] + by)):
        raise Unsupported("`roll` is modelled along one axis, by no more than its length")
    extent, position = array.shape[along[0]], list(axes(array.rank))
    source = position[along[0]] - by
    wrapped = choice(source, source, source + extent)
    beyond = choice(source - extent, source - extent, source)
    position[along[0]] = wrapped if build.holds(by) else beyond if build.holds(-by) else choice(by, wrapped, beyond)
    return copy(build, array.view(array.shape, tuple(position)), array.order)
