"""The variables of one function while it is traced, and the ways in which its paths have ended."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from types import FunctionType
from typing import NamedTuple, TypeAlias

from . import objects
from .builder import Builder
from .conditions import every
from .prelude import Known
from .refusal import Unbound, Unsupported
from .tree import Buffer, Expr
from .values import Value


class Deferred:
    """A value that is worked out only if it is read, since that takes stores, guards, or a refusal."""

    def __init__(self, make: Callable[[], Value]) -> None:
        self._make = make
        self.value: Value | None = None

    def force(self) -> Value:
        if self.value is None:
            self.value = self._make()
        return self.value


def lost(reason: str) -> Deferred:
    def refuse() -> Value:
        raise Unsupported(reason)

    return Deferred(refuse)


Variables: TypeAlias = dict[str, Value | Deferred]


class Exit(NamedTuple):
    """A path that has left by `return`, `break` or `continue`."""

    is_taken: Expr
    variables: Variables
    result: Value | None = None


@dataclass
class OpenLoop:
    path_length: int
    # Cleared by `break`.
    is_running: Buffer | None
    exits: list[Exit] = field(default_factory=list)


class Frame:
    def __init__(self, build: Builder, function: Known, variables: Variables) -> None:
        self.build = build
        self.function = function
        self.variables = variables
        self.is_alive = True
        self.loops: list[OpenLoop] = []
        self.returns: list[Exit] = []
        self.path_length = len(build.path)
        self.loop_depth = len(build.loops)
        # The number of the `return` inside a loop that was taken, or 0.
        self.returned: Buffer | None = None

    def path_since(self, length: int) -> Expr:
        return every(self.build.path[length:])

    def is_local(self, name: str) -> bool:
        code = self.function.hint.__code__
        return name in code.co_varnames or name in code.co_cellvars

    def bind(self, name: str, value: Value) -> None:
        if not self.is_local(name):
            raise Unsupported(f"it assigns to `{name}`, which is global or nonlocal")
        self.variables[name] = value

    def look_up(self, name: str) -> Value:
        if self.is_local(name):
            if name not in self.variables:
                raise Unbound(name)
            return forced(self.variables[name])
        prelude, function = self.build.prelude, self.function
        assert isinstance(function.hint, FunctionType)
        if name in (free := function.hint.__code__.co_freevars):
            cell = prelude.compute(f"{{}}.__closure__[{free.index(name)}]", function)
            return objects.read(self.build, f"{cell.code}.cell_contents", name)
        names = prelude.compute("{}.__globals__", function)
        if name not in names.hint:
            prelude.require(f"{name!r} not in {names.code}")
            names = prelude.compute("{}.__builtins__", function)
        return objects.read(self.build, f"{names.code}[{name!r}]", name)


def forced(value: Value | Deferred) -> Value:
    return value.force() if isinstance(value, Deferred) else value
