"""Which variables are still needed after each statement."""

import ast
from collections.abc import Iterable

Names = frozenset[str]


def _read(nodes: Iterable[ast.AST]) -> Names:
    found = [inner for node in nodes for inner in ast.walk(node)]
    updated = {node.target for node in found if isinstance(node, ast.AugAssign)}
    return frozenset(
        node.id
        for node in found
        if isinstance(node, ast.Name) and (not isinstance(node.ctx, ast.Store) or node in updated)
    )


def _bound(target: ast.expr) -> Names:
    if isinstance(target, (ast.Tuple, ast.List)):
        return Names().union(*map(_bound, target.elts))
    return Names([target.id] if isinstance(target, ast.Name) else [])


def inner_blocks(statement: ast.stmt) -> list[list[ast.stmt]]:
    if isinstance(statement, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
        return []
    parts = [statement, *getattr(statement, "handlers", ()), *getattr(statement, "cases", ())]
    blocks = (getattr(part, field, None) for part in parts for field in ("body", "orelse", "finalbody"))
    return [block for block in blocks if block]


class Liveness:
    def __init__(self, body: list[ast.stmt], captured: Iterable[str]) -> None:
        self.after: dict[ast.stmt, Names] = {}
        # Needed even after a `return`: by inner functions, or by the `try` or `with` around it.
        self.always: dict[ast.stmt, Names] = {}
        self._block(body, Names(), Names(captured), Names())

    def _block(self, block: list[ast.stmt], live: Names, always: Names, after_jump: Names) -> Names:
        for statement in reversed(block):
            self.after[statement], self.always[statement] = live | always, always
            live = self._before(statement, live, always, after_jump)
        return live

    def _before(self, statement: ast.stmt, live: Names, always: Names, after_jump: Names) -> Names:
        match statement:
            case ast.Assign(targets):
                return live - Names().union(*map(_bound, targets)) | _read([statement])
            case ast.If(test, body, orelse):
                return _read([test]).union(*(self._block(block, live, always, after_jump) for block in (body, orelse)))
            case ast.For() | ast.While():
                header = _read(
                    [statement.test] if isinstance(statement, ast.While) else [statement.iter, statement.target]
                )
                bound = _bound(statement.target) if isinstance(statement, ast.For) else Names()
                head = header | self._block(statement.orelse, live, always, after_jump)
                while not (entry := self._block(statement.body, head, always, head | live) - bound) <= head:
                    head |= entry
                return head
            case ast.Break() | ast.Continue():
                return after_jump
        # An exception may leave the blocks anywhere.
        anywhere = live | _read([statement])
        for block in inner_blocks(statement):
            self._block(block, anywhere, always | anywhere, after_jump)
        return anywhere | (after_jump if inner_blocks(statement) else Names())
