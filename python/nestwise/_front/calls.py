"""Calls: to the functions that are modelled, and into the program's own, whose bodies are traced in place."""

import ast
from functools import partial
from types import FunctionType

import numpy as np

from . import expressions, numpy_computing, objects, statements
from .builder import Cost
from .frame import Frame, Variables
from .library import FUNCTIONS, call_model
from .prelude import Known
from .refusal import Unsupported, WouldRaise
from .source import definition_of
from .values import Items, Method, Value


class Wrapper:
    """A decorated function. A call of it is a call of `__wrapped__`."""


def call(frame: Frame, node: ast.Call) -> Value:
    build, name = frame.build, ast.unparse(node.func)
    callee = expressions.evaluate(frame, node.func)
    receivers: list[Value] = []
    if isinstance(callee, Method):
        receivers, target = [callee.receiver], callee.function
    elif isinstance(callee, Known):
        target = _target(frame, callee, name)
    else:
        raise Unsupported(f"the call of `{name}` is not modelled")
    if any(keyword.arg is None for keyword in node.keywords):
        raise Unsupported("`**` in a call is not modelled")
    arguments = receivers + expressions.spread(frame, node.args)
    keywords = {str(keyword.arg): expressions.evaluate(frame, keyword.value) for keyword in node.keywords}
    build.spend(Cost.STEP)
    if isinstance(target, Known):
        return _inline(frame, target, name, arguments, keywords)
    return call_model(build, name, target, arguments, keywords)


def _target(frame: Frame, callee: Known, name: str) -> Known | partial[Value]:
    if id(callee.hint) in FUNCTIONS:
        return partial(FUNCTIONS[id(frame.build.prelude.keep_identity(callee))])
    if isinstance(callee.hint, np.ufunc):
        return partial(numpy_computing.call_ufunc, callee.hint)
    is_library = getattr(callee.hint, "__module__", None) and str(callee.hint.__module__).split(".")[0] in (
        "numpy",
        "scipy",
    )
    if is_library or not isinstance(callee.hint, (FunctionType, Wrapper)):
        raise Unsupported(f"the call of `{name}` is not modelled")
    return callee


def _inline(frame: Frame, callee: Known, name: str, arguments: list[Value], keywords: dict[str, Value]) -> Value:
    build, prelude = frame.build, frame.build.prelude
    function = prelude.compute("{}.__wrapped__", callee) if isinstance(callee.hint, Wrapper) else callee
    if not isinstance(function.hint, FunctionType) or function.hint.__code__ in build.calls:
        raise Unsupported(f"`{name}` is recursive, or no plain function")
    prelude.keep_identity(prelude.evaluate(f"{function.code}.__code__"))
    try:
        definition = definition_of(function.hint)
        inner = Frame(build, function, _parameters(frame, function, definition.args, arguments, keywords))
        build.calls.append(function.hint.__code__)
        try:
            return statements.run_function(inner, definition.body) or prelude.constant(None)
        finally:
            build.calls.pop()
    except Unsupported as refusal:
        refusal.reason = f"in `{name}`, {refusal.reason}"
        raise


def _parameters(
    frame: Frame, function: Known, declared: ast.arguments, arguments: list[Value], keywords: dict[str, Value]
) -> Variables:
    positional = [it.arg for it in declared.posonlyargs + declared.args]
    by_name = [it.arg for it in declared.args + declared.kwonlyargs]
    variables: Variables = dict(zip(positional, arguments, strict=False))
    if declared.kwarg:
        raise Unsupported("a `**` parameter is not modelled")
    if declared.vararg:
        variables[declared.vararg.arg] = Items(tuple(arguments[len(positional) :]))
    if (len(arguments) > len(positional) and not declared.vararg) or any(
        it in variables or it not in by_name for it in keywords
    ):
        raise WouldRaise("the call raises TypeError")
    variables |= keywords
    defaults = {name: f"__defaults__[{at - len(positional)}]" for at, name in enumerate(positional)}
    defaults |= {it.arg: f"__kwdefaults__[{it.arg!r}]" for it in declared.kwonlyargs}
    missing = {name: code for name, code in defaults.items() if name not in variables}
    return variables | {
        name: objects.read(frame.build, f"{function.code}.{code}", name) for name, code in missing.items()
    }
