"""Prints loops and stores as a nest in the optimizer's text form."""

from collections.abc import Callable, Hashable
from typing import NamedTuple, TypeVar

from .affine import Affine, Apply, Atom, Counter, Element, Param, affine
from .conditions import every, is_affine, is_conjunction
from .fusion import Loop, Scope, Tree
from .tree import FALSE, TRUE, Assume, Buffer, Expr, Index, Memory, Store

Key = TypeVar("Key", bound=Hashable)


class Nest(NamedTuple):
    text: str
    # For each parameter, its code in the prelude, or that of an array and the axis whose stride it is.
    parameters: list[tuple[str, int | None]]
    # For each array, its code and its axes, or nothing for a local one.
    arrays: list[tuple[str, list[int]] | None]


class Printer:
    """Things are numbered as they appear, so that equal loops give equal text."""

    def __init__(
        self, locals_: dict[Buffer, Scope], code_of: Callable[[Memory], str], is_needed_later: Callable[[Buffer], bool]
    ) -> None:
        self.locals = locals_
        self.code_of = code_of
        self.is_needed_later = is_needed_later
        self.parameters: dict[tuple[str, int | None, str], int] = {}
        self.arrays: dict[Buffer, int] = {}
        self.counters: list[str] = []
        self.names: dict[Counter, str] = {}
        self.shifts: dict[Atom, Affine] = {}

    def nest(self, trees: list[Tree]) -> Nest:
        body = self._block(trees)
        arrays = [self._declaration(buffer) for buffer in self.arrays]
        parameters = [f"param p{number}: {ty}" for (_, _, ty), number in self.parameters.items()]
        sources = [None if it in self.locals else (self.code_of(it.memory), [*it.memory.axes]) for it in self.arrays]
        text = "\n".join([*parameters, *arrays, *self.counters, body])
        return Nest(text, [(code, axis) for code, axis, _ in self.parameters], sources)

    def _declaration(self, buffer: Buffer) -> str:
        memory, head = buffer.memory, f"array a{self.arrays[buffer]}: {buffer.ty}"
        if scope := self.locals.get(buffer):
            fresh = f", {self.names[scope.fresh_in[-1]]}" if scope.fresh_in else ""
            return f"{head} local({len(scope.dimensions)}{fresh})"
        strides, step = [], affine(memory.kind.size)
        for dimension in reversed(range(len(memory.shape))):
            extent, is_dense = memory.shape[dimension], dimension >= len(memory.shape) - memory.dense
            if extent == 1 or (is_dense and not step.terms):
                strides.append(str(step.constant or memory.kind.size))
                step = step if extent == 1 else extent * step.constant
            else:
                strides.append(self._parameter(self.code_of(memory), memory.axes[dimension], "i64"))
        record = ""
        if len(memory.buffers) == 2:
            number = min(self.arrays[it] for it in memory.buffers if it in self.arrays)
            record = f" record({number}, {memory.kind.size}, {buffer.part * memory.kind.size // 2})"
        live = " live" * self.is_needed_later(buffer)
        return f'{head} strided({", ".join(reversed(strides))}){record}{live} "{memory.name}"'

    def _parameter(self, code: str, axis: int | None, ty: str) -> str:
        return f"p{_number(self.parameters, (code, axis, ty))}"

    def _block(self, trees: list[Tree]) -> str:
        return "\n".join(map(self._tree, trees))

    def _tree(self, tree: Tree) -> str:
        if isinstance(tree, Loop):
            return self._loop(tree)
        if isinstance(tree, Assume):
            return f"assume {self._condition(tree.holds)}"
        assert isinstance(tree, Store)
        on_data = every(test for test in tree.when if not is_affine(test))
        when = "" if on_data == TRUE else f"when {self._expr(on_data)}: "
        text = f"{when}{self._access(tree.buffer, tree.subscripts)} = {self._expr(tree.value)} line {tree.line}"
        on_counters = every(filter(is_affine, tree.when))
        return text if on_counters == TRUE else f"if {self._condition(on_counters)} {{ {text} }}"

    def _loop(self, loop: Loop) -> str:
        counter = loop.counter
        # A loop over `a[start[i] : start[i + 1]]` counts from the one offset to the other.
        start = Affine({atom: 1 for atom, by in counter.last.terms.items() if isinstance(atom, Element) and by == -1})
        if start.terms:
            self.shifts[counter] = affine(counter) - start
        name = self.names[counter] = f"c{len(self.counters)}"
        self.counters.append(f'counter {name}: step 1 "{counter.name}"')
        bounds = f"{self._affine(counter.first + start)} to {self._affine(counter.last + start)}"
        return f"for {name} = {bounds} {{\n{self._block(loop.body)}\n}}"

    def _access(self, buffer: Buffer, subscripts: Index, is_shifted: bool = False) -> str:
        if scope := self.locals.get(buffer):
            subscripts = tuple(subscripts[dimension] for dimension in scope.dimensions)
        return f"a{_number(self.arrays, buffer)}[{', '.join(self._affine(it, is_shifted) for it in subscripts)}]"

    def _expr(self, expr: Expr) -> str:
        if expr.buffer:
            return self._access(expr.buffer, expr.subscripts)
        if expr.op == "param":
            return self._parameter(expr.text, None, expr.ty)
        if expr.op == "test":
            return f"test({self._condition(expr)})"
        inside = expr.text or ", ".join([*map(self._affine, expr.subscripts), *map(self._expr, expr.operands)])
        return f"{expr.op}.{expr.ty}({inside})" if expr.op in ("const", "index", "convert") else f"{expr.op}({inside})"

    def _condition(self, test: Expr) -> str:
        if test.op == "test":
            return f"{self._affine(test.subscripts[0])} >= 0"
        if test in (TRUE, FALSE):
            return "all()" if test == TRUE else "any()"
        first, then, otherwise = test.operands
        word, second = ("all", then) if is_conjunction(test) else ("any", otherwise)
        return f"{word}({self._condition(first)}, {self._condition(second)})"

    def _affine(self, value: Affine, is_shifted: bool = False) -> str:
        if self.shifts and not is_shifted:
            value = value.substitute(self.shifts)
        terms = [f"{'-' if by < 0 else '+'} {abs(by)}*{self._atom(atom)}" for atom, by in value.terms.items()]
        return " ".join([str(value.constant), *terms])

    def _atom(self, atom: Atom) -> str:
        if isinstance(atom, Param):
            return self._parameter(atom.code, None, "i64")
        if isinstance(atom, Counter):
            return self.names[atom]
        if isinstance(atom, Element):
            return self._access(atom.buffer, atom.operands, True)
        assert isinstance(atom, Apply)
        operands = [self._affine(operand, True) for operand in atom.operands]
        return f"{atom.op}({operands[0]}{' >= 0' * (atom.op == 'select')}, {', '.join(operands[1:])})"


def _number(table: dict[Key, int], key: Key) -> int:
    return table.setdefault(key, len(table))
