"""Questions about syntax trees."""

import ast
from collections.abc import Iterable, Iterator
from weakref import WeakKeyDictionary

SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_LOOPS = (ast.For, ast.While)

# A loop's body is asked about once for each trace of each loop around it.
_inside: WeakKeyDictionary[ast.AST, list[ast.AST]] = WeakKeyDictionary()


def _descendants(node: ast.AST) -> list[ast.AST]:
    if node not in _inside:
        found: list[ast.AST] = []
        pending = [node]
        while pending:
            children = [] if isinstance(parent := pending.pop(), SCOPES) else [*ast.iter_child_nodes(parent)]
            found += children
            pending += children
        _inside[node] = found
    return _inside[node]


def own_nodes(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """All but what is inside nested functions and classes."""
    for node in nodes:
        yield node
        yield from _descendants(node)


def assigned_names(nodes: Iterable[ast.AST], counts_updates: bool = True) -> list[str]:
    found = [*own_nodes(nodes)]
    updated = set() if counts_updates else {node.target for node in found if isinstance(node, ast.AugAssign)}
    stores = (node for node in found if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load))
    return [*dict.fromkeys(node.id for node in stores if node not in updated)]


def leaves(body: list[ast.stmt], kind: type[ast.stmt]) -> bool:
    """Whether a `return`, `break` or `continue` leaves the loop that has this body."""
    found = [*own_nodes(body)]
    exits = {node for node in found if isinstance(node, kind)}
    if exits and kind is not ast.Return:
        exits -= {node for loop in found if isinstance(loop, _LOOPS) for node in own_nodes(loop.body)}
    return bool(exits)


def returns_from_loop(body: list[ast.stmt]) -> bool:
    return any(isinstance(node, ast.For) and leaves(node.body, ast.Return) for node in own_nodes(body))
