"""What an array says of itself, and the views that NumPy takes without subscripts."""

from functools import reduce

import numpy as np

from . import objects
from .affine import ONE, ZERO, Affine, Axis, affine
from .builder import Builder
from .elementwise import array_of, ufunc
from .library import models
from .numbers import integer, literal, scalar
from .numpy_making import shape_named
from .prelude import Known
from .reductions import normalized_axes
from .refusal import Unsupported, WouldRaise
from .results import array_code
from .tree import Index
from .values import Array, Items, Scalar, Value, axes


@models(np.shape, attribute="shape")
def _shape(build: Builder, a: Value) -> Value:
    return Items(tuple(integer(build, extent) for extent in array_of(a).shape))


@models(np.ndim, attribute="ndim")
def _ndim(build: Builder, a: Value) -> Value:
    return build.prelude.constant(array_of(a).rank)


@models(np.size, attribute="size")
def _size(build: Builder, a: Value) -> Value:
    def times(x: Value, y: Value) -> Value:
        if isinstance(x, Known) and isinstance(y, Known):
            return build.prelude.compute("{} * {}", x, y)
        return ufunc(build, "multiply", x, y, is_operator=True)

    return reduce(times, (integer(build, extent) for extent in array_of(a).shape))


@models(attribute="dtype")
def _dtype(build: Builder, array: Array) -> Value:
    return build.prelude.constant(array.kind.dtype)


@models(np.real, attribute="real")
def real_part(build: Builder, value: Value) -> Value:
    if isinstance(value, Array):
        return Array(value.kind.real, value.buffers[:1], value.shape, value.index) if value.kind.parts == 2 else value
    number = _of_one_type(build, value)
    return Scalar(number.kind.real, number.parts[:1]) if number.kind.parts == 2 else number


@models(np.imag, attribute="imag")
def imaginary_part(build: Builder, value: Value) -> Value:
    if isinstance(value, Array) and value.kind.parts == 2:
        return Array(value.kind.real, value.buffers[1:], value.shape, value.index)
    number = _of_one_type(build, value)
    return Scalar(number.kind.real, number.parts[1:]) if number.kind.parts == 2 else literal(number.kind, 0)


def _of_one_type(build: Builder, value: Value) -> Scalar:
    number = scalar(build, value)
    if number.kind.family == "b" or {kind.strong for kind in number.kinds} != {number.kind.strong}:
        raise Unsupported("the parts of this number are not modelled")
    if number.options and number.kind.parts == 2:
        raise Unsupported("the parts of a number that may be Python's or NumPy's are not modelled")
    return number


def _permuted(array: Array, order: list[int]) -> Array:
    position = tuple(affine(Axis(order.index(axis))) for axis in range(array.rank))
    return array.view(tuple(array.shape[axis] for axis in order), position)


@models(np.transpose, attribute="T")
def _transpose(build: Builder, a: Value, axes: Value | None = None) -> Value:
    array, named = array_of(a), objects.fixed(build, axes)
    order = [*range(array.rank)][::-1] if named is None else normalized_axes(named, array.rank)
    if len(order) != array.rank:
        raise WouldRaise("it raises ValueError: the axes do not match the array")
    return _permuted(array, order)


@models(method="transpose")
def _transpose_method(build: Builder, array: Array, *order: Value) -> Value:
    return _transpose(build, array, Items(order) if len(order) > 1 else order[0] if order else None)


@models(np.swapaxes, method="swapaxes")
def _swapaxes(build: Builder, a: Value, axis1: Value, axis2: Value) -> Value:
    array = array_of(a)
    (first,), (second,) = (normalized_axes(objects.fixed(build, it), array.rank) for it in (axis1, axis2))
    return _permuted(array, [{first: second, second: first}.get(axis, axis) for axis in range(array.rank)])


@models(np.flip)
def _flip(build: Builder, m: Value, axis: Value | None = None) -> Value:
    array = array_of(m)
    flipped = normalized_axes(objects.fixed(build, axis), array.rank)
    position = (
        array.shape[it] - at - 1 if it in flipped and array.shape[it] != 1 else at
        for it, at in enumerate(axes(array.rank))
    )
    return array.view(array.shape, tuple(position))


@models(np.expand_dims)
def _expand_dims(build: Builder, a: Value, axis: Value) -> Value:
    array = array_of(a)
    (new,) = normalized_axes(objects.fixed(build, axis), array.rank + 1)
    return _regrouped(build, array, (*array.shape[:new], ONE, *array.shape[new:])) or array


def diagonal(build: Builder, a: Value) -> Array:
    array = array_of(a)
    if array.rank != 2:
        raise Unsupported("a diagonal is modelled only of a matrix")
    return array.view((build.lesser(*array.shape),), axes(1) * 2)


def _regrouped(build: Builder, array: Array, shape: Index) -> Array | None:
    """If only axes of length one come or go."""
    old, new = ([axis for axis, extent in enumerate(extents) if extent != 1] for extents in (array.shape, shape))
    if len(old) != len(new) or not all(
        build.are_equal(array.shape[a], shape[b]) for a, b in zip(old, new, strict=True)
    ):
        return None
    moved: dict[int, Affine] = {a: affine(Axis(b)) for a, b in zip(old, new, strict=True)}
    return array.view(shape, tuple(moved.get(axis, ZERO) for axis in range(array.rank)))


@models(np.reshape)
def _reshape(build: Builder, a: Value, shape: Value) -> Value:
    array, extents = array_of(a), shape_named(build, shape)
    if extents.count(-ONE) == 1 and all(extent in (ONE, -ONE) for extent in extents):
        long = [extent for extent in array.shape if extent != 1]
        extents = tuple(long[0] if extent == -1 and len(long) == 1 else extent for extent in extents)
    if view := _regrouped(build, array, extents):
        return view
    if not array.memory.is_input or not all(extent.is_invariant for extent in extents):
        raise Unsupported("`reshape` joins or splits the axes of an array that is made here")
    # The guard keeps this second name of the memory from meeting a write.
    prelude = build.prelude
    source = prelude.evaluate(array_code(build, array))
    if not prelude.decide(f"{source.code}.flags.c_contiguous"):
        raise Unsupported("`reshape` would copy an array with gaps")
    sizes = "".join(prelude.known_of(extent).code + ", " for extent in extents)
    return objects.read(build, f"{source.code}.reshape(({sizes}))", array.memory.name)


@models(method="reshape")
def _reshape_method(build: Builder, array: Array, first: Value, *rest: Value) -> Value:
    return _reshape(build, array, Items((first, *rest)) if rest else first)


@models(np.ravel, method="ravel")
def ravel(build: Builder, a: Value) -> Value:
    array = array_of(a)
    if array.rank == 1 and not (array.is_whole and array.memory.dense):
        raise Unsupported("`ravel` may or may not copy this view")
    return _reshape(build, a, build.prelude.constant(-1))
