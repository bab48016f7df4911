"""Merges the loops of neighbouring array operations, and shrinks the temporaries that then live for one iteration."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

from .affine import Affine, Atom, Counter, Element, affine
from .prelude import Prelude
from .prover import prove
from .tree import Assume, Buffer, Index, LibraryCall, Node, Store, common_loops, substituted

# How far back a partner is sought.
FARTHEST_PARTNER = 6


@dataclass(eq=False)
class Loop:
    counter: Counter
    body: list[Tree]


Tree: TypeAlias = Loop | Node


def as_trees(nodes: list[Node]) -> list[Tree]:
    trees: list[Tree] = []
    for node in nodes:
        body = trees
        for counter in node.loops:
            if not (body and isinstance(last := body[-1], Loop) and last.counter is counter):
                body.append(last := Loop(counter, []))
            body = last.body
        body.append(node)
    return trees


def leaves_of(tree: Tree) -> Iterator[Node]:
    if isinstance(tree, Loop):
        for inner in tree.body:
            yield from leaves_of(inner)
    else:
        yield tree


class Accesses:
    def __init__(self, tree: Tree) -> None:
        self.subscripts: dict[Buffer, list[Index]] = defaultdict(list)
        self.written: set[Buffer] = set()
        for node in leaves_of(tree):
            if isinstance(node, Store):
                self.written.add(node.buffer)
                for buffer, subscripts in [(node.buffer, node.subscripts), *node.reads()]:
                    self.subscripts[buffer].append(subscripts)
            elif isinstance(node, LibraryCall):
                self.written |= set(node.memories[-1].buffers)
                self.subscripts |= {buffer: [] for memory in node.memories for buffer in memory.buffers}

    def reuses_matrix_along(self, counter: Counter) -> bool:
        """As a product of matrices does, which needs tiles of its own."""
        indices = (index for of_buffer in self.subscripts.values() for index in of_buffer)
        moved = ({atom for at in index for atom in at.atoms() if isinstance(atom, Counter)} for index in indices)
        return any(counter not in counters and sum(it.is_axis for it in counters) > 1 for counters in moved)

    def conflicts(self, other: Accesses) -> list[Buffer]:
        return [it for it in self.subscripts if it in other.subscripts and (it in self.written or it in other.written)]


def fused(prelude: Prelude, trees: list[Tree]) -> list[Tree]:
    result: list[Tree] = []
    for tree in trees:
        result.append(tree)
        at: int | None = len(result) - 1
        while at is not None:
            at = _merge_upwards(prelude, result, at)
    for tree in result:
        if isinstance(tree, Loop):
            tree.body = fused(prelude, tree.body)
    return result


def _merge_upwards(prelude: Prelude, trees: list[Tree], position: int) -> int | None:
    """Gives the place of the merged loop, if the one at `position` finds a partner before it."""
    loop = trees[position]
    if not (isinstance(loop, Loop) and loop.counter.is_axis):
        return None
    own = Accesses(loop)
    between: list[Accesses] = []
    for at in reversed(range(max(position - FARTHEST_PARTNER, 0), position)):
        partner, theirs = trees[at], Accesses(trees[at])
        can_rise = not any(own.conflicts(other) for other in between)
        can_sink = not any(theirs.conflicts(other) for other in between)
        if isinstance(partner, Loop) and (can_rise or can_sink) and _fit(prelude, partner, theirs, loop, own):
            _rename(loop, loop.counter, partner.counter)
            partner.body += loop.body
            trees[position] = partner
            del trees[position if can_rise else at]
            return at if can_rise else position - 1
        between.append(theirs)
    return None


def _fit(prelude: Prelude, first: Loop, theirs: Accesses, second: Loop, own: Accesses) -> bool:
    """They share data, and each iteration of the second meets only the same iteration of the first."""
    a, b = first.counter, second.counter
    if not a.is_axis or a.first != b.first or a.last.has(Element) or a.last.hint != b.last.hint:
        return False
    if theirs.reuses_matrix_along(a) and own.reuses_matrix_along(b):
        return False
    as_first: dict[Atom, Affine] = {b: affine(a)}

    def moves_alike(buffer: Buffer) -> bool:
        indices = theirs.subscripts[buffer] + [substituted(index, as_first) for index in own.subscripts[buffer]]
        return any(_steps_with(column[0], a) and len(set(column)) == 1 for column in zip(*indices, strict=True))

    conflicts = theirs.conflicts(own)
    is_shared = any(moves_alike(buffer) for buffer in theirs.subscripts if buffer in own.subscripts)
    if not is_shared or not all(moves_alike(buffer) or _is_only_flagged(buffer) for buffer in conflicts):
        return False
    return a.last == b.last or (prove(prelude, a.last - b.last) and prove(prelude, b.last - a.last))


def _is_only_flagged(buffer: Buffer) -> bool:
    """The flag of faults, which is set in any order."""
    return buffer.memory.is_zeroed and not buffer.memory.shape


def _steps_with(subscript: Affine, counter: Counter) -> bool:
    return (
        counter in subscript.terms
        and sum(atom is counter for atom in subscript.atoms()) == 1
        and not subscript.has(Element)
    )


def _rename(tree: Tree, old: Counter, new: Counter) -> None:
    values: dict[Atom, Affine] = {old: affine(new)}
    if isinstance(tree, Loop):
        for inner in tree.body:
            _rename(inner, old, new)
        return
    tree.loops = tuple(new if loop is old else loop for loop in tree.loops)
    if isinstance(tree, Assume):
        tree.holds = tree.holds.substitute(values)
    elif isinstance(tree, Store):
        tree.subscripts, tree.value = substituted(tree.subscripts, values), tree.value.substitute(values)
        tree.when = tuple(test.substitute(values) for test in tree.when)


@dataclass
class Scope:
    """Of a temporary: the loops in each iteration of which it is new, and the dimensions that it still needs."""

    fresh_in: tuple[Counter, ...]
    dimensions: list[int]


def scope_of(buffer: Buffer, stores: list[Store]) -> Scope:
    """`stores` are all that write or read it."""
    shared = stores[0].loops
    indices = []
    for store in stores:
        shared = common_loops(shared, store.loops)
        indices += [at for source, at in [(store.buffer, store.subscripts), *store.reads()] if source is buffer]
    columns = [set(column) for column in zip(*indices, strict=True)]
    python_loops = [loop for loop in buffer.memory.home if not loop.is_axis]
    depth = len(common_loops(tuple(python_loops), shared))
    dimensions = [at for at, extent in enumerate(buffer.memory.shape) if extent != 1]
    # Made inside a sweep, it is new in those loops too, whatever fusion has renamed them to.
    if depth == len(python_loops):
        depth = min(len(buffer.memory.home), len(shared))
        for loop in shared[depth:]:
            own = [at for at in dimensions if len(columns[at]) == 1 and _steps_with(next(iter(columns[at])), loop)]
            if not own or not loop.is_axis:
                break
            dimensions.remove(own[0])
            depth += 1
    return Scope(shared[:depth], dimensions)
