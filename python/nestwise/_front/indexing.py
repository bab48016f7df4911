"""Subscripts of arrays: elements, slices, masks and arrays of indices."""

from dataclasses import replace

from .affine import ONE, ZERO, Affine, Apply, Axis, Element, affine, choice
from .builder import Builder, Cost
from .conditions import is_affine
from .elementwise import assign, assign_selected, broadcast, common_shape, copy, selection
from .numbers import GREATEST_SIZE, cast, fixed_integer, indexed, scalar, subscript
from .objects import items_of
from .prelude import Known
from .refusal import Unsupported, WouldRaise
from .tree import Index, apply, compare, const
from .values import Array, Items, Scalar, Slice, Value

_OUT_OF_BOUNDS = "it raises IndexError"


def get(build: Builder, array: Array, key: Value) -> Value:
    if isinstance(key, Array) and key.kind.family == "b":
        return selection(build, array, key)
    keys = _keys(build, key)
    view = _view(build, array, keys)
    if any(isinstance(part, Array) for part in keys):
        return copy(build, view, range(view.rank))
    return view if view.rank else element(build, view, ())


def put(build: Builder, array: Array, key: Value, value: Value) -> None:
    if isinstance(key, Array) and key.kind.family == "b":
        return assign_selected(build, array, selection(build, array, key), value)
    view = _view(build, array, _keys(build, key))
    if view.rank:
        return assign(build, view, value)
    build.spend(Cost.STEP)
    number = cast(build, scalar(build, value), view.kind, checked=True)
    return build.write(view, (), number)


def element(build: Builder, array: Array, position: Index) -> Scalar:
    build.spend(Cost.STEP)
    value = build.hold(array.at(position))
    return replace(value, affine=_as_index(array, position)) if _may_index(array) else value


def _may_index(array: Array) -> bool:
    return array.kind.family in "iu" and array.memory.is_input and len(array.index) <= 2


def _as_index(array: Array, position: Index) -> Affine:
    return affine(Element(array.buffers[0], array.subscripts(position)))


def _is(value: Value, constant: object) -> bool:
    return isinstance(value, Known) and value.hint is constant


def _keys(build: Builder, key: Value) -> list[Value]:
    if (isinstance(key, Items) and key.is_list) or (isinstance(key, Known) and isinstance(key.hint, list)):
        raise Unsupported("a list as a subscript is not modelled")
    items = items_of(build, key)
    return [key] if items is None else list(items)


def _view(build: Builder, array: Array, keys: list[Value]) -> Array:
    rest = [Slice(None, None, None)] * (array.rank - sum(not (_is(key, None) or _is(key, ...)) for key in keys))
    dots = [at for at, key in enumerate(keys) if _is(key, ...)]
    whole = [*keys[: dots[0]], *rest, *keys[dots[0] + 1 :]] if dots else [*keys, *rest]
    if len(dots) > 1 or sum(not _is(key, None) for key in whole) != array.rank:
        raise WouldRaise(_OUT_OF_BOUNDS)
    if dots and not any(isinstance(key, Slice) or _is(key, None) for key in whole):
        raise Unsupported("an array of no dimensions is not modelled")
    picks = [at for at, key in enumerate(whole) if not isinstance(key, Slice) and not _is(key, None)]
    tables = [key for key in whole if isinstance(key, Array)]
    if tables and (dots or picks[-1] - picks[0] >= len(picks)):
        raise Unsupported("arrays of indices that stand apart are not modelled")
    shape: list[Affine] = []
    position: list[Affine] = []
    picked: tuple[Index, Index] | None = None
    for key in whole:
        if _is(key, None):
            shape.append(ONE)
        elif isinstance(key, Slice):
            start, step, length = _range_of(build, array, len(position), key)
            position.append(start if length == 1 else start + affine(Axis(len(shape))) * step)
            shape.append(length)
        elif isinstance(key, Array):
            if picked is None:
                common = common_shape(build, [table.shape for table in tables])
                picked = common, tuple(affine(Axis(len(shape) + axis)) for axis in range(len(common)))
                shape += common
            if not _may_index(key):
                raise Unsupported("an array of indices is a mask, or is computed here")
            index = _as_index(broadcast(build, key, picked[0]), picked[1])
            position.append(_position(build, array, len(position), index))
        else:
            position.append(_position(build, array, len(position), subscript(build, key)))
    return array.view(tuple(shape), tuple(position))


def _position(build: Builder, array: Array, axis: int, index: Affine) -> Affine:
    extent = array.shape[axis]
    if index.has(Element):
        _check_at_entry(build, array, axis)
        if len(index.terms) > 1 and not all(map(is_affine, build.path)):
            # As in `if w[i] <= c: t[c - w[i]]`, where the guard would see subscripts that are never used.
            value, last = indexed(index).expr, indexed(extent - 1).expr
            build.fault_if(apply("or", compare("lt", value, const("i64", 0)), compare("gt", value, last)))
            return affine(Apply("min", (affine(Apply("max", (index, ZERO))), extent - 1)))
        return index
    if build.holds(index):
        build.insist(extent - index - 1, _OUT_OF_BOUNDS)
        return index
    build.insist(index + extent, _OUT_OF_BOUNDS)
    if build.holds(-index - 1):
        return index + extent
    build.insist(extent - index - 1, _OUT_OF_BOUNDS)
    return choice(index, index, index + extent)


def _check_at_entry(build: Builder, array: Array, axis: int) -> None:
    """The guard holds indices from memory against the bounds of a real array, so the axis must be one of those."""
    memory = array.memory
    own = [extent for at, extent in zip(array.index, memory.shape, strict=True) if at == affine(Axis(axis))]
    if own != [array.shape[axis]] or memory.home or not build.holds(-own[0] + GREATEST_SIZE):
        raise Unsupported("an index from an array goes into a slice, or into an array that is made in the loop")
    memory.escapes = True


def _range_of(build: Builder, array: Array, axis: int, key: Slice) -> tuple[Affine, int, Affine]:
    """The start, the step and the length."""
    extent = array.shape[axis]
    given = [None if part is None or _is(part, None) else part for part in (key.start, key.stop, key.step)]
    step = 1 if given[2] is None else fixed_integer(build, given[2])
    start, stop = (None if part is None else subscript(build, part) for part in given[:2])
    if step == 0:
        raise WouldRaise("it raises ValueError: a slice's step is zero")
    if any(end is not None and end.has(Element) for end in (start, stop)):
        if start is None or stop is None or step != 1 or not _are_offsets(start, stop):
            raise Unsupported("the ends of a slice come from data, and are not two elements of one table of offsets")
        _check_at_entry(build, array, axis)
        return start, 1, stop - start
    low, high = (ZERO, extent) if step > 0 else (-ONE, extent - 1)
    start = (low if step > 0 else high) if start is None else _clamped(build, start, extent, low, high)
    stop = (high if step > 0 else low) if stop is None else _clamped(build, stop, extent, low, high)
    span = build.greater(stop - start if step > 0 else start - stop, ZERO)
    return start, step, (span + (abs(step) - 1)) // abs(step)


def _are_offsets(start: Affine, stop: Affine) -> bool:
    """Then the guard sees that the table never descends."""
    a, b = (next(iter(end.terms), None) for end in (start, stop))
    if not (isinstance(a, Element) and isinstance(b, Element) and (start, stop) == (affine(a), affine(b))):
        return False
    return a.buffer is b.buffer and len(a.operands) == 1 and b.operands[0] - a.operands[0] == 1


def _clamped(build: Builder, end: Affine, extent: Affine, low: Affine, high: Affine) -> Affine:
    if build.holds(end):
        return build.lesser(end, high)
    from_back = build.greater(end + extent, low)
    return from_back if build.holds(-end - 1) else choice(end, build.lesser(end, high), from_back)
