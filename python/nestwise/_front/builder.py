"""Collects the stores of a trace, and knows the loops and conditions around the next."""

from collections import Counter as Tally
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from enum import IntEnum
from typing import NamedTuple, TypeAlias

from .affine import ZERO, Affine, Apply, Counter, affine
from .conditions import both, conjuncts, either, every, is_affine, is_conjunction, is_disjunction, negated, non_negative
from .kinds import BOOL, Kind
from .prelude import Prelude
from .prover import prove
from .refusal import Unsupported, WouldRaise
from .tree import FALSE, Assume, Buffer, Expr, Index, Loops, Memory, Node, Store, apply, convert, load
from .values import Array, Scalar

MOST_NODES = 4000


class Cost(IntEnum):
    """What Python would spend its time on. The optimizer prices them by these numbers."""

    STEP = 0
    NUMPY_CALL = 1
    ELEMENT = 2
    PRODUCT = 3


class Bookmark(NamedTuple):
    """A place among the nodes where more can be added later."""

    nodes: "Nodes"
    loops: Loops
    path: tuple[Expr, ...]
    line: int


Nodes: TypeAlias = list["Node | Nodes"]


class Builder:
    def __init__(self, prelude: Prelude, always_carried: set[object]) -> None:
        self.prelude = prelude
        self.nodes: Nodes = []
        self.loops: Loops = ()
        self.path: tuple[Expr, ...] = ()
        self.line = 0
        self.costs: Tally[tuple[Loops, Cost]] = Tally()
        self.inputs: dict[int, Array] = {}
        # The real arrays that the prelude makes.
        self.allocations: list[Memory] = []
        # Set where Python would raise an error or outgrow 64 bits. Then all is undone, and Python runs.
        self.fault = Memory(BOOL, (), (), ())
        self.fault.is_zeroed = True
        # The types with which variables were last carried round loops.
        self.carried_forms: dict[object, object] = {}
        # Variables that are carried round their loop although no iteration reads them.
        self.always_carried = always_carried
        # The functions that are being traced in place.
        self.calls: list[object] = []
        self.loops_begun = 0
        self.writes = 0

    def spend(self, cost: Cost) -> None:
        self.costs[self.loops, cost] += 1

    def holds(self, value: Affine) -> bool:
        """Whether `value` is surely non-negative here."""
        tests = [test.subscripts[0] for test in self.path if test.op == "test"]
        return prove(self.prelude, value, tests + [loop.last - loop.first for loop in self.loops])

    def are_equal(self, a: Affine, b: Affine) -> bool:
        difference = a - b
        return a == b or (difference.hint == 0 and self.holds(difference) and self.holds(-difference))

    def lesser(self, a: Affine, b: Affine) -> Affine:
        return a if self.holds(b - a) else b if self.holds(a - b) else affine(Apply("min", (a, b)))

    def greater(self, a: Affine, b: Affine) -> Affine:
        return a if self.holds(a - b) else b if self.holds(b - a) else affine(Apply("max", (a, b)))

    def insist(self, value: Affine, error: str) -> None:
        """Python raises `error` unless `value` is non-negative."""
        if self.holds(value):
            return
        if value.is_invariant and not self.loops and not self.path:
            raise WouldRaise(error)
        reached = every(test for test in self.path if is_affine(test))
        self.nodes.append(Assume(self.loops, either(negated(reached), non_negative(value))))

    def fault_if(self, test: Expr) -> None:
        if test != FALSE:
            flag = self.fault.buffers[0]
            self.store(flag, (), apply("or", load(flag), test))

    def bookmark(self) -> Bookmark:
        later: Nodes = []
        self.nodes.append(later)
        return Bookmark(later, self.loops, self.path, self.line)

    @contextmanager
    def back_at(self, place: Bookmark) -> Iterator[None]:
        now = self.nodes, self.loops, self.path, self.line
        self.nodes, self.loops, self.path, self.line = place
        try:
            yield
        finally:
            self.nodes, self.loops, self.path, self.line = now

    @contextmanager
    def inside(self, *loops: Counter) -> Iterator[None]:
        outer = self.loops
        self.loops += loops
        self.loops_begun += len(loops)
        try:
            yield
        finally:
            self.loops = outer

    @contextmanager
    def under(self, test: Expr) -> Iterator[None]:
        outer = self.path
        self.path += conjuncts(test)
        try:
            yield
        finally:
            self.path = outer

    @contextmanager
    def sweep(self, shape: Index, order: Sequence[int], cost: Cost | None = Cost.ELEMENT) -> Iterator[Index]:
        """Loops over every position of an array operation."""
        counters = {axis: Counter(ZERO, shape[axis] - 1, is_axis=True) for axis in order if shape[axis] != 1}
        if cost is not None:
            self.spend(Cost.NUMPY_CALL)
        with self.inside(*counters.values()):
            if cost is not None:
                self.spend(cost)
            yield tuple(affine(counters[axis]) if axis in counters else ZERO for axis in range(len(shape)))

    def store(self, buffer: Buffer, subscripts: Index, value: Expr, defining_loops: int | None = None) -> None:
        if len(self.nodes) > MOST_NODES:
            raise Unsupported(f"it takes more than {MOST_NODES} operations")
        value = convert(value, buffer.ty)
        self.nodes.append(Store(self.loops, self.path, buffer, subscripts, value, self.line, defining_loops))

    def new_array(self, kind: Kind, shape: Index, order: Sequence[int], home: Loops | None = None) -> Array:
        dimensions = tuple(shape[axis] for axis in order)
        return Array.of(Memory(kind.strong, dimensions, tuple(order), self.loops if home is None else home))

    def define(self, array: Array, position: Index, value: Scalar) -> None:
        """Inside a sweep over all of a new array."""
        for buffer, part in zip(array.buffers, value.parts, strict=True):
            self.store(buffer, array.subscripts(position), part, len(self.loops) - len(array.memory.home))

    def write(self, array: Array, position: Index, value: Scalar) -> None:
        memory = array.memory
        if memory.frozen:
            raise Unsupported(memory.frozen)
        self.writes += 1
        memory.writes = self.writes
        memory.signature = None
        for buffer, part in zip(array.buffers, value.parts, strict=True):
            self.store(buffer, array.subscripts(position), part)

    def variable(self, ty: str) -> Buffer:
        return Memory(Kind(ty[0], int(ty[1:]) // 8), (), (), self.loops).buffers[0]

    def held(self, value: Expr) -> Expr:
        """Its value at this moment, computed once."""
        if value.op in ("const", "param", "index") or is_affine(value):
            return value
        if (is_and := is_conjunction(value)) or is_disjunction(value):
            # Part by part, so that the affine ones stay in sight.
            first = self.held(value.operands[0])
            with self.under(first if is_and else negated(first)):
                second = self.held(value.operands[1 if is_and else 2])
            return both(first, second) if is_and else either(first, second)
        variable = self.variable(value.ty)
        self.store(variable, (), value, defining_loops=0)
        return load(variable)

    def hold(self, value: Scalar) -> Scalar:
        return replace(value, parts=tuple(map(self.held, value.parts)), tag=self.held(value.tag))


def flattened(nodes: Nodes) -> Iterator[Node]:
    for node in nodes:
        if isinstance(node, list):
            yield from flattened(node)
        else:
            yield node
