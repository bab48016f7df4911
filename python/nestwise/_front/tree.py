"""What a trace leaves: stores into buffers, each inside its loops."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from .affine import Affine, Atom, Counter, Element
from .kinds import Kind

Index: TypeAlias = tuple[Affine, ...]
Loops: TypeAlias = tuple[Counter, ...]


class Memory:
    """One array or variable. Its dimensions stand in the order of their strides, the longest first."""

    def __init__(self, kind: Kind, shape: Index, axes: tuple[int, ...], home: Loops) -> None:
        self.kind = kind
        self.shape = shape
        # The array's own number for each dimension.
        self.axes = axes
        # It is made anew in each iteration of these.
        self.home = home
        self.name = ""
        # Its name in the prelude, if it has one.
        self.code = ""
        self.is_input = False
        self.is_zeroed = False
        # Python sees it, so it must be a real array.
        self.escapes = False
        # How many of the last dimensions leave no gaps.
        self.dense = len(shape)
        # Why it must not be written, if so.
        self.frozen = ""
        # The number of the latest write to it, among all writes.
        self.writes = 0
        # Equal for arrays that were computed alike from the same values.
        self.signature: object = None
        self.buffers = tuple(Buffer(self, part) for part in range(kind.parts))

    @property
    def is_real(self) -> bool:
        return self.is_input or self.escapes or self.is_zeroed


class Buffer:
    """A real array, or one part of a complex one."""

    def __init__(self, memory: Memory, part: int) -> None:
        self.memory = memory
        self.part = part
        self.ty = memory.kind.stored if memory.shape else memory.kind.register


class Expr(NamedTuple):
    """An expression of the nest's text form."""

    op: str
    ty: str
    operands: tuple[Expr, ...] = ()
    # The subscripts of a load, or the one value of an `index` or a `test`.
    subscripts: Index = ()
    buffer: Buffer | None = None
    # The digits of a constant, or the prelude's name for a parameter.
    text: str = ""

    def walk(self) -> Iterator[Expr]:
        pending = [self]
        while pending:
            expr = pending.pop()
            yield expr
            pending += expr.operands

    def rewrite(self, change: Callable[[Expr], Expr]) -> Expr:
        """From the leaves up."""
        if self.operands:
            return change(Expr(self.op, self.ty, tuple(operand.rewrite(change) for operand in self.operands)))
        return change(self)

    def substitute(self, values: Mapping[Atom, Affine]) -> Expr:
        def change(expr: Expr) -> Expr:
            return expr._replace(subscripts=substituted(expr.subscripts, values)) if expr.subscripts else expr

        return self.rewrite(change) if values else self

    def reads(self) -> Iterator[tuple[Buffer, Index]]:
        for expr in self.walk():
            if expr.buffer:
                yield expr.buffer, expr.subscripts
            yield from index_reads(expr.subscripts)


@dataclass(eq=False)
class Store:
    loops: Loops
    # All of these hold. Each is evaluated only if those before it do.
    when: tuple[Expr, ...]
    buffer: Buffer
    subscripts: Index
    value: Expr
    line: int
    # So many of the innermost loops give every element its first value, if it does that.
    defining_loops: int | None = None

    def reads(self) -> Iterator[tuple[Buffer, Index]]:
        for expr in (*self.when, self.value):
            yield from expr.reads()
        yield from index_reads(self.subscripts)


@dataclass(eq=False)
class Assume:
    """Unless `holds` is true wherever this is reached, Python runs instead."""

    loops: Loops
    holds: Expr


@dataclass(eq=False)
class LibraryCall:
    """Between nests: `function(*arguments)`, whose arguments are views of `memories`."""

    function: Callable[..., object]
    arguments: list[str]
    memories: list[Memory]
    line: int
    loops: Loops = ()


Node: TypeAlias = Store | Assume | LibraryCall


def substituted(index: Index, values: Mapping[Atom, Affine]) -> Index:
    return tuple(subscript.substitute(values) for subscript in index)


def index_reads(index: Index) -> Iterator[tuple[Buffer, Index]]:
    for subscript in index:
        for atom in subscript.atoms():
            if isinstance(atom, Element):
                yield atom.buffer, atom.operands


def common_loops(a: Loops, b: Loops) -> Loops:
    depth = 0
    while depth < min(len(a), len(b)) and a[depth] is b[depth]:
        depth += 1
    return a[:depth]


def const(ty: str, value: float) -> Expr:
    if ty == "f32":
        with np.errstate(over="ignore"):
            value = float(np.float32(value))
    if ty == "u64" and value >= 2**63:
        value -= 2**64
    return Expr("const", ty, text=repr(float(value) if ty[0] == "f" else int(value)))


def load(buffer: Buffer, subscripts: Index = ()) -> Expr:
    return Expr("load", buffer.ty, (), subscripts, buffer)


def apply(op: str, *operands: Expr) -> Expr:
    return Expr(op, operands[0].ty, operands)


def convert(value: Expr, ty: str) -> Expr:
    if value.op == "convert" and value.ty == "i32" and value.operands[0].ty == ty and ty[1:] in ("8", "16"):
        return value.operands[0]
    if value.op == "convert" and (value.operands[0].ty, value.ty) == ("i32", "i64") and ty in ("i32", "f64"):
        return convert(value.operands[0], ty)
    if value.op == "convert" and (value.ty, ty) == ("u8", "i32") and _is_boolean(value.operands[0]):
        return value.operands[0]
    return value if value.ty == ty else Expr("convert", ty, (value,))


def _is_boolean(value: Expr) -> bool:
    if value.op in ("and", "or", "xor", "select"):
        return all(map(_is_boolean, value.operands[-2:]))
    return value.op in ("eq", "ne", "lt", "le", "gt", "ge", "test") or value in (TRUE, FALSE)


def compare(op: str, a: Expr, b: Expr) -> Expr:
    return Expr(op, "i32", (a, b))


def select(test: Expr, then: Expr, otherwise: Expr) -> Expr:
    if test == FALSE:
        return otherwise
    return then if test == TRUE or then == otherwise else Expr("select", then.ty, (test, then, otherwise))


TRUE, FALSE = const("i32", 1), const("i32", 0)
