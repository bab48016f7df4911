"""Which statements may begin a region. Asking at each statement of a scalar loop would slow it down."""

import ast

import numpy as np

from ._front.syntax import assigned_names, own_nodes

_GIVE_NUMBERS = frozenset(["len", "int", "float", "bool", "round", "range", "print", "str"])
_SIMPLE = (ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Expr, ast.Return)


class Candidates:
    def __init__(self, body: list[ast.stmt], values: dict[str, object]) -> None:
        """`values` are the function's arguments and globals at its first call."""
        self.ranks = {name: value.ndim for name, value in values.items() if isinstance(value, np.ndarray)}
        self.arrays = set(self.ranks)
        self.modules = {name for name, value in values.items() if getattr(value, "__name__", "") in ("math", "random")}
        sources = [
            (
                node.iter if isinstance(node, ast.For) else node.value,
                node.targets if isinstance(node, ast.Assign) else [node.target],
            )
            for node in own_nodes(body)
            if isinstance(node, (ast.Assign, ast.AugAssign, ast.AnnAssign, ast.For))
        ]
        count = -1
        while count < len(self.arrays):
            count = len(self.arrays)
            for value, targets in sources:
                if value and self._may_be_array(value):
                    self.arrays.update(assigned_names(targets))

    def may_begin_region(self, statement: ast.stmt) -> bool:
        if not isinstance(statement, _SIMPLE):
            return isinstance(statement, ast.For)
        computes = any(
            isinstance(it, (ast.BinOp, ast.UnaryOp, ast.Compare, ast.Call, ast.AugAssign)) for it in ast.walk(statement)
        )
        parts = [part for part in ast.iter_child_nodes(statement) if isinstance(part, ast.expr)]
        return computes and any(map(self._may_be_array, parts))

    def _may_be_array(self, node: ast.expr) -> bool:
        match node:
            case ast.Name(name):
                return name in self.arrays
            case ast.Slice():
                return True
            case ast.Subscript(container, key):
                given = len(key.elts) if isinstance(key, ast.Tuple) else 1
                is_row = isinstance(container, ast.Name) and self.ranks.get(container.id, 0) > given
                return is_row or self._may_be_array(key) or isinstance(getattr(key, "value", None), str)
            case ast.Attribute(_, name):
                return name not in ("shape", "size", "ndim")
            case ast.Call(ast.Name(name)) if name in _GIVE_NUMBERS:
                return False
            case ast.Call(ast.Attribute(ast.Name(name))) if name in self.modules:
                return False
            case ast.Call(ast.Name("abs" | "min" | "max"), arguments):
                return any(map(self._may_be_array, arguments))
            case ast.Call():
                return True
        return any(self._may_be_array(part) for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr))
