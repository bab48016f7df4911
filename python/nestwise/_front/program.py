"""From the stores of a trace to the nests that run one after the other, and the arrays that they need."""

from collections import defaultdict
from functools import partial
from typing import NamedTuple

import numpy as np

from .builder import Builder, flattened
from .fusion import Accesses, Loop, Scope, Tree, as_trees, fused, leaves_of, scope_of
from .inlining import Inliner
from .nests import Nest, Printer
from .prelude import code_of
from .refusal import Unsupported
from .results import memory_code
from .tree import FALSE, Assume, Buffer, LibraryCall, Memory, Node, Store, index_reads


class Step(NamedTuple):
    work: Nest | LibraryCall
    lines: tuple[int, int]


def steps_of(build: Builder) -> list[Step]:
    """Empty if there is no loop."""
    nodes = Inliner(build.prelude, [*flattened(build.nodes)]).run()
    _check_index_arrays(nodes)
    trees = fused(build.prelude, as_trees(nodes))
    if not any(isinstance(tree, Loop) for tree in trees):
        return []
    groups = _grouped(trees)
    users: dict[Buffer, dict[Store, int]] = defaultdict(dict)
    for number, group in enumerate(groups):
        for store in (node for tree in group for node in leaves_of(tree) if isinstance(node, Store)):
            for buffer in [store.buffer, *(buffer for buffer, _ in store.reads())]:
                users[buffer][store] = number
    scopes = {buffer: _local_scope(buffer, stores) for buffer, stores in users.items()}
    needs_array = {buffer.memory for buffer, scope in scopes.items() if scope is None}
    local = {buffer: scope for buffer, scope in scopes.items() if scope and buffer.memory not in needs_array}
    is_seen = {
        buffer for buffer in users if buffer.memory.is_input or buffer.memory.escapes or buffer.memory is build.fault
    }

    def step(number: int, group: list[Tree]) -> Step:
        def is_needed_later(buffer: Buffer) -> bool:
            return buffer in is_seen or max(users[buffer].values()) > number

        lines = [node.line for tree in group for node in leaves_of(tree) if not isinstance(node, Assume)] or [
            build.line
        ]
        printer = Printer(local, partial(memory_code, build), is_needed_later)
        return Step(group[0] if isinstance(group[0], LibraryCall) else printer.nest(group), (min(lines), max(lines)))

    return [step(number, group) for number, group in enumerate(groups)]


def _check_index_arrays(nodes: list[Node]) -> None:
    """The guard reads them all before anything runs."""
    for node in nodes:
        values = [bound for loop in node.loops for bound in (loop.first, loop.last)]
        if isinstance(node, Store):
            values += [
                *node.subscripts,
                *(it for part in (node.value, *node.when) for expr in part.walk() for it in expr.subscripts),
            ]
        elif isinstance(node, Assume) and any(node.holds.reads()):
            raise Unsupported("a subscript or shape that depends on an array of indices cannot be checked on entry")
        for buffer, _ in index_reads(tuple(values)):
            if buffer.memory.writes:
                raise Unsupported(f"`{buffer.memory.name}` is both written and used for subscripts or bounds")


def _grouped(trees: list[Tree]) -> list[list[Tree]]:
    """Each deep loop is a nest of its own, and so gets its own recipe. What is shallower joins a neighbour."""
    groups: list[list[Tree]] = []
    for tree in trees:
        if groups and _may_join(groups[-1], tree):
            groups[-1].append(tree)
        else:
            groups.append([tree])
    return groups


def _may_join(group: list[Tree], tree: Tree) -> bool:
    if isinstance(tree, LibraryCall) or isinstance(group[0], LibraryCall):
        return False
    depth, own = max(map(_depth, group)), _depth(tree)
    if min(depth, own) == 0:
        return True
    return depth < own and depth == 1 and any(Accesses(other).conflicts(Accesses(tree)) for other in group)


def _depth(tree: Tree) -> int:
    return max((len(node.loops) for node in leaves_of(tree) if isinstance(node, Store)), default=0)


def _local_scope(buffer: Buffer, stores: dict[Store, int]) -> Scope | None:
    """Nothing if it is to be a real array."""
    memory = buffer.memory
    if memory.is_real or len(set(stores.values())) > 1:
        return None
    scope = scope_of(buffer, list(stores))
    if not scope.dimensions or not all(extent.is_invariant for extent in memory.shape):
        return scope
    # A whole grid that a time loop rewrites is best kept once, as C would have it.
    outputs = [store.buffer.memory for store in stores if store.buffer.memory.is_real]
    is_smaller = any(len(scope.dimensions) < sum(extent != 1 for extent in other.shape) for other in outputs)
    return scope if scope.fresh_in and (is_smaller or not outputs or scope.fresh_in[-1].is_axis) else None


def allocation(build: Builder, memory: Memory) -> str:
    prelude = build.prelude
    make = prelude.constant(np.zeros if memory.is_zeroed else np.empty)
    dtype = memory.kind.dtype if memory.shape or memory.kind.size >= 4 else np.dtype(np.int32)
    order = [memory.axes.index(axis) for axis in range(len(memory.axes))]
    long = [at for at in order if memory.shape[at] != 1]
    extents, options, view = [memory.shape[at] for at in order], prelude.constant(dtype).code, ""
    if long == sorted(long, reverse=True) != sorted(long):
        options += ", 'F'"
    elif long != sorted(long):
        extents, view = [*memory.shape], f".transpose({order})"
    return f"{memory.code} = {make.code}(({''.join(code_of(it) + ', ' for it in extents)}), {options}){view}"


def interpreter_tally(build: Builder) -> Nest:
    """A nest with a statement for each thing that Python would do. Its line has the kind, and how many."""
    counted = Memory(build.fault.kind, (), (), ()).buffers[0]
    trees: list[Tree] = []
    for (loops, cost), count in build.costs.items():
        trees += as_trees([Store(loops, (), counted, (), FALSE, count * 16 + cost)])
    return Printer({counted: Scope((), [])}, partial(memory_code, build), lambda _: False).nest(trees)
