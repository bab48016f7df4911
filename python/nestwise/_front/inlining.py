"""Removes temporaries: each is dropped if nothing reads it, or computed where it is read if that is as cheap."""

from collections import defaultdict
from functools import partial

from .affine import Affine, Atom, Counter, Element
from .conditions import conjuncts, negated
from .prelude import Prelude
from .prover import prove
from .tree import Buffer, Expr, Index, LibraryCall, Node, Store, common_loops, convert, load, substituted

# In operations: what may be done again to save an array, and the most in one statement.
MOST_REPEATED = 8
LARGEST_STATEMENT = 600
_FREE = ("load", "const", "param", "index", "convert")
_SLOW = 10


def without_dead_stores(nodes: list[Node]) -> list[Node]:
    stores = defaultdict(list)
    for node in nodes:
        if isinstance(node, Store):
            stores[node.buffer].append(node)
    pending = [buffer for buffer in stores if buffer.memory.is_real]
    live = set(pending)
    while pending:
        for store in stores[pending.pop()]:
            found = {buffer for buffer, _ in store.reads()} - live
            live |= found
            pending += found
    return [node for node in nodes if not isinstance(node, Store) or node.buffer in live]


class Inliner:
    def __init__(self, prelude: Prelude, nodes: list[Node]) -> None:
        self.prelude = prelude
        self.nodes = without_dead_stores(nodes)
        self.position = {node: at for at, node in enumerate(self.nodes)}
        self.writers: dict[Buffer, list[Store | LibraryCall]] = defaultdict(list)
        self.readers: dict[Buffer, dict[Store, None]] = defaultdict(dict)
        # The position of the last node in each loop.
        self.ends: dict[Counter, int] = {}
        for at, node in enumerate(self.nodes):
            self.ends |= dict.fromkeys(node.loops, at)
            if isinstance(node, Store):
                self.writers[node.buffer].append(node)
                for buffer, _ in node.reads():
                    self.readers[buffer][node] = None
            elif isinstance(node, LibraryCall):
                for buffer in node.memories[-1].buffers:
                    self.writers[buffer].append(node)

    def run(self) -> list[Node]:
        kept = [node for node in self.nodes if not (isinstance(node, Store) and self._inline(node))]
        for node in kept:
            if isinstance(node, Store):
                _predicate(node)
        return without_dead_stores(kept)

    def _inline(self, definition: Store) -> bool:
        buffer = definition.buffer
        if definition.defining_loops is None or buffer.memory.is_real or len(self.writers[buffer]) > 1:
            return False
        uses = [(reader, at) for reader in self.readers[buffer] for at in dict.fromkeys(_reads_of(reader, buffer))]
        if not self._pays(definition, uses) or not all(self._is_safe(definition, *use) for use in uses):
            return False
        sources = [source for source, _ in definition.reads()]
        for source in sources:
            self.readers[source].pop(definition, None)
        for reader in self.readers[buffer]:
            replace = partial(_computed, definition)
            reader.value = reader.value.rewrite(replace)
            reader.when = tuple(part for test in reader.when for part in conjuncts(test.rewrite(replace)))
            for source, _ in definition.value.reads():
                self.readers[source][reader] = None
        return True

    def _pays(self, definition: Store, uses: list[tuple[Store, Index]]) -> bool:
        exprs = [*definition.value.walk()]
        operations = sum(_price(expr) for expr in set(exprs)) if len(exprs) < 64 else len(exprs) // 2
        if operations == 0:
            return True
        depth = _depth(definition)
        for reader, subscripts in uses:
            moving = {atom for subscript in subscripts for atom in subscript.atoms()}
            is_repeated = any(loop not in moving for loop in reader.loops[depth:])
            own = [expr for part in (reader.value, *reader.when) for expr in part.walk()]
            copies = sum(expr.buffer is definition.buffer for expr in own)
            if is_repeated or len(own) + copies * len(exprs) > LARGEST_STATEMENT:
                return False
        return operations * (len(uses) - 1) <= (MOST_REPEATED if definition.subscripts else 0)

    def _is_safe(self, definition: Store, reader: Store, subscripts: Index) -> bool:
        """Whether what the definition reads is still the same when `reader` runs."""
        depth, start = _depth(definition), self.position[definition]
        if len(common_loops(definition.loops, reader.loops)) < depth or self.position[reader] < start:
            return False
        own_loops = reader.loops[depth:]
        end = self.ends[own_loops[0]] if own_loops else self.position[reader] - 1
        for buffer, read in definition.value.reads():
            for writer in self.writers[buffer]:
                if not start < self.position[writer] <= end:
                    continue
                if isinstance(writer, LibraryCall):
                    return False
                is_in_step = writer.loops == reader.loops and self.position[writer] >= self.position[reader]
                is_in_place = is_in_step and substituted(read, _placement(definition, subscripts)) == writer.subscripts
                if not (is_in_place and _writes_once(writer, own_loops)) and not self._are_apart(
                    read, writer.subscripts
                ):
                    return False
        return True

    def _are_apart(self, a: Index, b: Index) -> bool:
        return any(prove(self.prelude, gap - 1) for x, y in zip(a, b, strict=True) for gap in (x - y, y - x))


def _price(expr: Expr) -> int:
    return 0 if expr.op in _FREE else _SLOW if expr.op in ("div", "rem") or "errno" in expr.op else 1


def _depth(definition: Store) -> int:
    return len(definition.loops) - (definition.defining_loops or 0)


def _reads_of(reader: Store, buffer: Buffer) -> list[Index]:
    return [subscripts for source, subscripts in reader.reads() if source is buffer]


def _placement(definition: Store, subscripts: Index) -> dict[Atom, Affine]:
    return {atom: at for own, at in zip(definition.subscripts, subscripts, strict=True) for atom in own.terms}


def _computed(definition: Store, expr: Expr) -> Expr:
    if expr.op == "convert":
        return convert(expr.operands[0], expr.ty)
    if expr.buffer is not definition.buffer:
        return expr
    return definition.value.substitute(_placement(definition, expr.subscripts))


def _writes_once(store: Store, loops: tuple[Counter, ...]) -> bool:
    """Each of the loops has a subscript to itself."""
    if any(subscript.has(Element) for subscript in store.subscripts):
        return False
    moved = [[loop for loop in loops if loop in subscript.atoms()] for subscript in store.subscripts]
    return all(
        any(own == [loop] and _is_linear(at, loop) for own, at in zip(moved, store.subscripts, strict=True))
        for loop in loops
    )


def _is_linear(subscript: Affine, loop: Counter) -> bool:
    return loop in subscript.terms and sum(atom is loop for atom in subscript.atoms()) == 1


def _predicate(store: Store) -> None:
    """`x = c ? y : x` becomes `if c: x = y`, in which form a sum is seen to be one."""
    while store.value.op == "select" and (old := load(store.buffer, store.subscripts)) in store.value.operands[1:]:
        test, then, otherwise = store.value.operands
        store.when += conjuncts(test if otherwise == old else negated(test))
        store.value = then if otherwise == old else otherwise
