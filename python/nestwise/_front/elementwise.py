"""Operations on every element, with broadcasting. Each makes a new array, which fusion may later remove."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack

import numpy as np

from .affine import ONE, ZERO, Affine, Atom, Axis, affine
from .arithmetic import operate
from .builder import Builder, Cost
from .kinds import Kind
from .numbers import cast, is_number, scalar
from .prelude import Known
from .refusal import Unsupported, WouldRaise
from .tree import Index, substituted
from .values import Array, Scalar, Selection, Value, description

Formula = Callable[..., Scalar]


def array_of(value: Value) -> Array:
    if not isinstance(value, Array):
        raise Unsupported(f"{description(value)} stands where an array is needed")
    return value


def is_many(value: Value) -> bool:
    return isinstance(value, (Array, Selection))


def common_shape(build: Builder, shapes: Sequence[Index]) -> Index:
    rank = max(map(len, shapes))
    result = []
    for extents in zip(*((ONE,) * (rank - len(shape)) + shape for shape in shapes), strict=True):
        longest = max(extents, key=lambda extent: (extent != 1, extent.hint != 1))
        for extent in extents:
            if not (extent == 1 or build.are_equal(extent, longest) or build.are_equal(extent, ONE)):
                match_extents(build, extent, longest)
        result.append(longest)
    return tuple(result)


def match_extents(build: Builder, a: Affine, b: Affine) -> None:
    if not build.are_equal(a, b):
        for difference in (a - b, b - a):
            build.insist(difference, "it raises ValueError: the shapes do not match")


def broadcast(build: Builder, array: Array, shape: Index) -> Array:
    position = []
    for axis, extent in enumerate(array.shape, len(shape) - array.rank):
        is_spread = axis < 0 or extent == 1 or (extent != shape[axis] and build.are_equal(extent, ONE))
        if not is_spread or axis < 0:
            match_extents(build, extent, shape[axis] if axis >= 0 else ONE)
        position.append(ZERO if is_spread else affine(Axis(axis)))
    return array.view(shape, tuple(position))


def order_for(arrays: Sequence[Array]) -> tuple[int, ...]:
    """NumPy lays a result out as its operands are, or row by row if they disagree."""
    rank = arrays[0].rank
    moving = [[axis for axis in array.order if _moves(array, axis)] for array in arrays]
    fullest = max(moving, key=len)
    long_axes = [axis for axis in range(rank) if arrays[0].shape[axis] != 1]
    agree = len(fullest) == len(long_axes) and all(sorted(it, key=fullest.index) == it for it in moving)
    return (*(axis for axis in range(rank) if axis not in long_axes), *(fullest if agree else long_axes))


def _moves(array: Array, axis: int) -> bool:
    return array.shape[axis] != 1 and any(Axis(axis) in subscript.atoms() for subscript in array.index)


def tabulate(build: Builder, shape: Index, order: Sequence[int], element: Callable[[Index], Scalar]) -> Array:
    home = build.loops
    with ExitStack() as scope:
        position = scope.enter_context(build.sweep(shape, order))
        value = element(position)
        if value.options:
            raise Unsupported("the type of an array depends on the data")
        result = build.new_array(value.kind, shape, order, home)
        build.define(result, position, value)
    neutral: dict[Atom, Affine] = {atom: affine(Axis(axis)) for axis, at in enumerate(position) for atom in at.terms}
    parts = tuple(part.substitute(neutral) for part in value.parts)
    writes = tuple(buffer.memory.writes for part in parts for buffer, _ in part.reads())
    result.memory.signature = (parts, writes, shape, home, build.path)
    return result


def each(build: Builder, formula: Formula, *operands: Value) -> Value:
    if selections := [operand for operand in operands if isinstance(operand, Selection)]:
        return _each_selected(build, formula, operands, selections[0])
    shapes = [operand.shape for operand in operands if isinstance(operand, Array)]
    if not shapes:
        return formula(*(scalar(build, operand) for operand in operands))
    shape = common_shape(build, shapes)
    spread = [
        broadcast(build, it, shape) if isinstance(it, Array) else build.hold(scalar(build, it)) for it in operands
    ]
    order = order_for([operand for operand in spread if isinstance(operand, Array)])
    return tabulate(build, shape, order, lambda at: formula(*(_at(operand, at) for operand in spread)))


def _at(operand: Array | Scalar, position: Index) -> Scalar:
    return operand.at(position) if isinstance(operand, Array) else operand


def selected_operand(build: Builder, operand: Value, like: Selection) -> Array | Scalar:
    if isinstance(operand, Selection) and operand.signature == like.signature:
        return operand.values
    if is_many(operand):
        raise Unsupported("a selection by a mask meets an array of another origin")
    return build.hold(scalar(build, operand))


def _each_selected(build: Builder, formula: Formula, operands: Sequence[Value], like: Selection) -> Selection:
    sources = [selected_operand(build, operand, like) for operand in operands]
    mask, home = like.mask, build.loops
    with build.sweep(mask.shape, like.values.order) as position, build.under(mask.at(position).expr):
        value = formula(*(_at(source, position) for source in sources))
        values = build.new_array(value.kind, mask.shape, like.values.order, home)
        build.define(values, position, value)
    return Selection(values, mask, like.signature)


def copy(build: Builder, array: Array, order: Sequence[int] | None = None) -> Array:
    return tabulate(build, array.shape, array.order if order is None else order, array.at)


def selection(build: Builder, array: Array, mask: Array) -> Selection:
    if mask.rank != array.rank:
        raise Unsupported("a mask has fewer axes than its array")
    for a, b in zip(mask.shape, array.shape, strict=True):
        match_extents(build, a, b)
    memory = mask.memory
    is_fresh = memory.signature is not None and memory.home == build.loops
    origin = memory.signature if is_fresh else (memory, memory.writes, build.loops)
    return Selection(copy(build, array), copy(build, mask), (origin, substituted(mask.index, {}), mask.shape))


def ufunc(build: Builder, name: str, *operands: Value, is_operator: bool = False) -> Value:
    is_in_array = any(map(is_many, operands))
    if not is_in_array and all(isinstance(operand, Known) and is_number(operand) for operand in operands):
        knowns = [operand for operand in operands if isinstance(operand, Known)]
        return build.prelude.call(getattr(np, name), *knowns)
    build.spend(Cost.STEP if is_operator else Cost.NUMPY_CALL)
    return each(build, lambda *numbers: operate(build, name, list(numbers), is_operator, is_in_array), *operands)


def converted(build: Builder, value: Value, kind: Kind) -> Value:
    return each(build, lambda number: cast(build, number, kind), value)


def assign(build: Builder, target: Array, value: Value) -> None:
    """`target[...] = value`."""
    source: Array | Scalar
    if isinstance(value, Array):
        if value.memory is target.memory:
            if (value.buffers, value.index, value.shape) == (target.buffers, target.index, target.shape):
                return
            value = copy(build, value)
        source = broadcast(build, value, target.shape)
    else:
        source = build.hold(cast(build, scalar(build, value), target.kind, checked=True))
    with build.sweep(target.shape, target.order) as position:
        build.write(target, position, cast(build, _at(source, position), target.kind))


def assign_selected(build: Builder, target: Array, where: Selection, value: Value) -> None:
    """`target[mask] = value`."""
    source = selected_operand(build, value, where)
    if isinstance(source, Scalar):
        source = build.hold(cast(build, source, target.kind, checked=True))
    with build.sweep(target.shape, target.order) as position, build.under(where.mask.at(position).expr):
        build.write(target, position, cast(build, _at(source, position), target.kind))


def check_output(build: Builder, target: Array | Selection, value: Value) -> None:
    """Whether a ufunc may leave `value` in `target`."""
    into = target.values if isinstance(target, Selection) else target
    source = value.values if isinstance(value, Selection) else value
    kind = source.kind if isinstance(source, Array) else scalar(build, source).kind
    if not np.can_cast(kind.dtype, into.kind.dtype, "same_kind") or (
        isinstance(source, Array) and source.rank > into.rank
    ):
        raise WouldRaise(f"NumPy does not put this {kind.dtype} result into its {into.kind.dtype} output")
