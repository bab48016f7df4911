"""The decorator."""

import ast
import copy
import functools
import inspect
from collections.abc import Callable
from time import perf_counter
from types import FunctionType, MethodType
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, overload

from ._explain import explanation
from ._front.calls import Wrapper
from ._front.refusal import Unsupported
from ._front.source import compiled, definition_of
from ._options import Options, is_set
from ._parts import Parts
from ._plan import Region, Verdict
from ._site import Budget, Site

P = ParamSpec("P")
Q = ParamSpec("Q")
R = TypeVar("R")
S = TypeVar("S")


@overload
def jit(
    function: Callable[P, R], /, *, eager: bool = ..., strict: bool = ..., threads: int | None = ...
) -> "Jitted[P, R]": ...
@overload
def jit(
    *, eager: bool = ..., strict: bool = ..., threads: int | None = ...
) -> "Callable[[Callable[P, R]], Jitted[P, R]]": ...
def jit(function: Any = None, /, *, eager: bool = False, strict: bool = False, threads: int | None = None) -> Any:
    """Runs a function's loops and array expressions as optimized machine code, and the rest as Python.

    `eager` compiles at the first call however small it is, and never goes back to Python for speed. `strict` raises
    `Unsupported` unless the whole function is modelled. `threads` is the most that one call uses.
    """
    if threads is not None and (type(threads) is not int or threads < 1):
        raise ValueError(f"threads must be a positive integer, not {threads!r}")
    if function is None:
        return functools.partial(jit, eager=eager, strict=strict, threads=threads)
    if isinstance(function, (staticmethod, classmethod)):
        return type(function)(jit(function.__func__, eager=eager, strict=strict, threads=threads))
    if isinstance(function, MethodType):
        return jit(function.__func__, eager=eager, strict=strict, threads=threads).__get__(function.__self__)
    plain = function.__wrapped__ if isinstance(function, Jitted) else function
    return Jitted(plain, Options(bool(eager) or is_set("NESTWISE_EAGER"), bool(strict), threads))


class Jitted(Wrapper, Generic[P, R]):
    """A decorated function. `__wrapped__` is the original."""

    __wrapped__: Callable[P, R]
    __name__: str
    __qualname__: str

    def __init__(self, function: Callable[P, R], options: Options) -> None:
        functools.update_wrapper(self, function)
        self._options = options
        self._traced: _Traced | None = None
        self._refusal: Unsupported | None = None
        # With so many positional arguments, a call goes straight to the latest plan.
        self._arity = -1

    def __call__(self, /, *arguments: P.args, **keywords: P.kwargs) -> R:
        result: R
        traced = self._traced
        if traced is None or keywords or len(arguments) != self._arity:
            return self._call_by_name(arguments, keywords)
        result = traced.site.run(arguments)
        return result if type(result) is not Verdict else self._go_on(traced, arguments, result, arguments, keywords)

    def _call_by_name(self, arguments: Any, keywords: Any) -> R:
        result: R
        traced = self._prepared()
        scope = traced.scope(arguments, keywords) if traced else None
        if traced is None or scope is None:
            if self._refusal and self._options.strict:
                raise Unsupported(self._refusal.reason)
            return self.__wrapped__(*arguments, **keywords)
        result = traced.site.run(scope)
        return result if type(result) is not Verdict else self._go_on(traced, scope, result, arguments, keywords)

    def _go_on(self, traced: "_Traced", scope: tuple[object, ...], verdict: object, arguments: Any, keywords: Any) -> R:
        result: R
        if traced.function.__code__ is not traced.code:
            self._traced = None
            return self._call_by_name(arguments, keywords)
        plan, result = traced.site.settle(scope, verdict)
        if type(result) is not Verdict:
            return result
        if result in (Verdict.REFUSED, Verdict.GUARD_FAILED, Verdict.MISS):
            result = traced.parts(scope)(arguments, keywords)
            return result
        is_timed, began = result is Verdict.TIME_PYTHON, perf_counter()
        result = self.__wrapped__(*arguments, **keywords)
        if is_timed and plan and plan.program:
            plan.program.observe(perf_counter() - began)
        return result

    def _prepared(self) -> "_Traced | None":
        if self._traced is None and self._refusal is None:
            try:
                self._traced = _Traced(self.__wrapped__, self._options)
                self._arity = self._traced.arity
            except Unsupported as refusal:
                self._refusal = Unsupported(refusal.reason)
        return self._traced

    def explain(self, /, *arguments: P.args, **keywords: P.kwargs) -> str:
        """What a call with these arguments would do with each region, and why. It does not run the function."""
        traced = self._prepared()
        if traced is None:
            return f"{getattr(self, '__name__', self.__wrapped__)}: runs as Python: {self._refusal}"
        scope = traced.bind(*arguments, **keywords)
        return explanation(traced.site, traced.parts(scope), scope)

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Self: ...
    @overload
    def __get__(self: "Jitted[Concatenate[S, Q], R]", instance: S, owner: type | None = None) -> "Bound[Q, R]": ...
    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else Bound(self, instance)

    def __reduce__(self) -> str | tuple[Any, ...]:
        """By name, as functions are, unless the name is the undecorated function's."""
        found: object = inspect.getmodule(self.__wrapped__)
        for name in self.__qualname__.split("."):
            found = getattr(found, name, None)
        return self.__qualname__ if found is self else (Jitted, (self.__wrapped__, self._options))

    def __repr__(self) -> str:
        return f"nestwise.jit({self.__wrapped__!r})"


class Bound(Generic[P, R]):
    """A decorated method of one object."""

    def __init__(self, function: Jitted[..., R], instance: object) -> None:
        self.__func__ = function
        self.__self__ = instance

    def __call__(self, /, *arguments: P.args, **keywords: P.kwargs) -> R:
        return self.__func__(self.__self__, *arguments, **keywords)

    def explain(self, /, *arguments: P.args, **keywords: P.kwargs) -> str:
        return self.__func__.explain(self.__self__, *arguments, **keywords)

    @property
    def __wrapped__(self) -> MethodType:
        return MethodType(self.__func__.__wrapped__, self.__self__)

    @property
    def __doc__(self) -> str | None:  # type: ignore[override]
        return self.__func__.__doc__

    def __getattr__(self, name: str) -> Any:
        if name not in ("__name__", "__qualname__", "__annotations__"):
            raise AttributeError(name)
        return getattr(self.__func__, name)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Bound) and self.__wrapped__ == other.__wrapped__

    def __hash__(self) -> int:
        return hash(self.__wrapped__)

    def __reduce__(self) -> tuple[Any, ...]:
        return Bound, (self.__func__, self.__self__)


class _Traced:
    """What a function needs once it is called."""

    def __init__(self, function: object, options: Options) -> None:
        if not isinstance(function, FunctionType):
            raise Unsupported("it is not a function written in Python")
        self.function = function
        self.code = code = function.__code__
        self.definition = definition_of(function)
        self.site = Site(Region(function, self.definition.body), options, Budget())
        self._parts: Parts | None = None
        variadic = bool(code.co_flags & inspect.CO_VARARGS) + bool(code.co_flags & inspect.CO_VARKEYWORDS)
        self.names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount + variadic]
        self.arity = code.co_argcount if code.co_argcount == len(self.names) else -1
        self._binder: FunctionType | None = None

    def bind(self, /, *arguments: object, **keywords: object) -> tuple[object, ...]:
        """The value of each parameter. Python works them out, in a function that has the same ones."""
        if self._binder is None:
            shell = copy.copy(self.definition)
            shell.body = ast.parse(f"return ({''.join(name + ', ' for name in self.names)})").body
            self._binder = FunctionType(compiled(shell, self.code), {})
        self._binder.__defaults__, self._binder.__kwdefaults__ = (
            self.function.__defaults__,
            self.function.__kwdefaults__,
        )
        scope: tuple[object, ...] = self._binder(*arguments, **keywords)
        return scope

    def scope(self, arguments: tuple[object, ...], keywords: dict[str, object]) -> tuple[object, ...] | None:
        try:
            return arguments if not keywords and len(arguments) == self.arity else self.bind(*arguments, **keywords)
        except TypeError:
            return None

    def parts(self, scope: tuple[object, ...]) -> Parts:
        if self._parts is None:
            self._parts = Parts(
                self.function,
                self.definition,
                dict(zip(self.names, scope, strict=True)),
                self.site.options,
                self.site.budget,
            )
        return self._parts
