"""What a Python expression stands for during a trace."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from .affine import Affine, Atom, Axis, affine
from .kinds import Kind
from .prelude import Known
from .tree import FALSE, Buffer, Expr, Index, Memory, convert, load, substituted


@dataclass(frozen=True, eq=False)
class Scalar:
    """A number in a nest. Its expressions read only variables that keep their value for the rest of the iteration."""

    kind: Kind
    parts: tuple[Expr, ...]
    affine: Affine | None = None
    # Of an integer, where they are narrower than its type's.
    bounds: tuple[int, int] | None = None
    # Of a real number that is surely finite.
    span: tuple[float, float] | None = None
    known: Known | None = None
    # A real number is this or more, unless it is NaN.
    least: float = -math.inf
    # Python gives it one of two types, the second where `tag` holds. `kind` holds the values of both.
    options: tuple[Kind, Kind] | None = None
    tag: Expr = FALSE

    @property
    def expr(self) -> Expr:
        return self.parts[0]

    @property
    def kinds(self) -> tuple[Kind, ...]:
        return self.options or (self.kind,)


@dataclass(frozen=True, eq=False)
class Array:
    """A view: `index` gives the subscripts of its buffers in terms of its own axes."""

    kind: Kind
    buffers: tuple[Buffer, ...]
    shape: Index
    index: Index
    # Python has it as the array that owns the memory, and not as a view of that.
    is_whole: bool = False

    @staticmethod
    def of(memory: Memory) -> Array:
        shape = tuple(memory.shape[memory.axes.index(axis)] for axis in range(len(memory.axes)))
        index = tuple(affine(Axis(axis)) for axis in memory.axes)
        return Array(memory.kind, memory.buffers, shape, index, True)

    @property
    def memory(self) -> Memory:
        return self.buffers[0].memory

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def order(self) -> tuple[int, ...]:
        """Its axes by their strides, the longest first."""

        def dimension(axis: int) -> int:
            moved = [at for at, subscript in enumerate(self.index) if Axis(axis) in subscript.atoms()]
            return moved[0] if moved and self.shape[axis] != 1 else -1

        return tuple(sorted(range(self.rank), key=dimension))

    def subscripts(self, position: Index) -> Index:
        values: dict[Atom, Affine] = {Axis(axis): at for axis, at in enumerate(position)}
        return substituted(self.index, values)

    def view(self, shape: Index, position: Index) -> Array:
        """`position` is where each element of the view, in terms of its own axes, is in this array."""
        return Array(self.kind, self.buffers, shape, self.subscripts(position))

    def at(self, position: Index) -> Scalar:
        subscripts = self.subscripts(position)
        return Scalar(self.kind, tuple(convert(load(part, subscripts), self.kind.register) for part in self.buffers))


@dataclass(frozen=True, eq=False)
class Selection:
    """`values[mask]`, with each element left in its place. Nothing writes either array."""

    values: Array
    mask: Array
    # Equal where the masks are.
    signature: object


@dataclass(frozen=True, eq=False)
class Items:
    """A tuple, or a list that nothing changes."""

    items: tuple[Value, ...]
    is_list: bool = False


@dataclass(frozen=True, eq=False)
class Slice:
    start: Value | None
    stop: Value | None
    step: Value | None


@dataclass(frozen=True, eq=False)
class Progression:
    """What a loop can run over: `item` takes a counter between `first` and `last`."""

    first: Affine
    last: Affine
    item: Callable[[Affine], Value]


@dataclass(frozen=True, eq=False)
class Method:
    """A function that has its first argument."""

    function: Callable[..., Value] | Known
    receiver: Value


Value: TypeAlias = Known | Scalar | Array | Selection | Items | Slice | Progression | Method


def axes(rank: int) -> Index:
    return tuple(affine(Axis(axis)) for axis in range(rank))


def description(value: Value) -> str:
    if isinstance(value, Known):
        return f"a value of type {type(value.hint).__name__}"
    names = {Scalar: "a number that varies", Array: "an array", Selection: "a selection by a mask", Items: "a tuple"}
    return names.get(type(value), f"a {type(value).__name__.lower()}")
