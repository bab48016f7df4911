"""Statements, run symbolically."""

import ast

from . import elementwise, expressions, indexing, iteration, loops
from .carried import Slot
from .conditions import conjuncts, either, every, negated
from .frame import Exit, Frame
from .joins import joined, joined_variables
from .numbers import is_number, scalar, truth
from .refusal import Unsupported, WouldRaise
from .syntax import returns_from_loop
from .tree import FALSE, TRUE, Expr, compare, const, load
from .unions import form_of
from .values import Array, Items, Scalar, Selection, Value, description

_NAMES = {ast.While: "while", ast.With: "with", ast.Try: "try", ast.Delete: "del", ast.FunctionDef: "def"}


def run_function(frame: Frame, body: list[ast.stmt]) -> Value | None:
    begin_function(frame, body)
    run_block(frame, body)
    return end_function(frame)


def begin_function(frame: Frame, body: list[ast.stmt]) -> None:
    if returns_from_loop(body):
        frame.returned = frame.build.variable("i32")
        frame.build.store(frame.returned, (), FALSE)


def end_function(frame: Frame) -> Value | None:
    """Its result, or nothing if no `return` is reached."""
    build = frame.build
    build.path = build.path[: frame.path_length]
    if not frame.returns:
        if not frame.is_alive:
            raise WouldRaise("it raises an error")
        return None
    none = build.prelude.constant(None)
    *earlier, last = frame.returns + [Exit(TRUE, {}, none)] * frame.is_alive
    result = last.result or none
    for taken in reversed(earlier):
        result = joined(build, taken.is_taken, taken.result or none, result)
    return result


def run_block(frame: Frame, block: list[ast.stmt]) -> None:
    for statement in block:
        if not frame.is_alive:
            return
        if not frame.build.calls:
            frame.build.line = statement.lineno
        try:
            _run(frame, statement)
        except Unsupported as refusal:
            refusal.line = refusal.line or frame.build.line
            raise


def _run(frame: Frame, statement: ast.stmt) -> None:
    match statement:
        case ast.Assign(targets, value):
            result = expressions.evaluate(frame, value)
            for target in targets:
                assign(frame, target, result)
        case ast.AnnAssign(target, _, value):
            if value:
                assign(frame, target, expressions.evaluate(frame, value))
        case ast.AugAssign():
            _update(frame, statement)
        case ast.Expr(value):
            expressions.evaluate(frame, value)
        case ast.For():
            loops.run_loop(frame, statement)
        case ast.If():
            _branch(frame, statement)
        case ast.Return(value):
            _return(frame, expressions.evaluate(frame, value) if value else frame.build.prelude.constant(None))
        case ast.Break() | ast.Continue():
            _leave_iteration(frame, isinstance(statement, ast.Break))
        case ast.Assert(test):
            if __debug__:
                _fail_if(frame, negated(truth(frame.build, expressions.evaluate(frame, test))))
        case ast.Raise():
            _fail_if(frame, TRUE)
            frame.is_alive = False
        case ast.Pass() | ast.Global() | ast.Nonlocal():
            pass
        case _:
            raise Unsupported(f"`{_NAMES.get(type(statement), type(statement).__name__.lower())}` is not modelled")


def _fail_if(frame: Frame, test: Expr) -> None:
    if test == TRUE and not frame.build.path and not frame.build.loops:
        raise WouldRaise("it raises an error")
    frame.build.fault_if(test)


def assign(frame: Frame, target: ast.expr, value: Value) -> None:
    build = frame.build
    match target:
        case ast.Name(name):
            frame.bind(name, build.hold(value) if isinstance(value, Scalar) else value)
        case ast.Tuple(parts) | ast.List(parts) if not any(isinstance(part, ast.Starred) for part in parts):
            for part, item in zip(parts, iteration.unpacked(build, value, len(parts)), strict=True):
                assign(frame, part, item)
        case ast.Subscript(container, key):
            array = _written(expressions.evaluate(frame, container))
            indexing.put(build, array, expressions.evaluate(frame, key), value)
        case _:
            raise Unsupported(f"assigning to `{ast.unparse(target)}` is not modelled")


def _written(container: Value) -> Array:
    if not isinstance(container, Array):
        raise Unsupported(f"writing into {description(container)} is not modelled")
    return container


def _update(frame: Frame, statement: ast.AugAssign) -> None:
    build, target = frame.build, statement.target
    if isinstance(target, ast.Subscript):
        array, key = _written(expressions.evaluate(frame, target.value)), expressions.evaluate(frame, target.slice)
        old = indexing.get(build, array, key)
    else:
        old = expressions.evaluate(frame, target)
    if not (
        is_number(old) or isinstance(old, Array) or (isinstance(old, Selection) and isinstance(target, ast.Subscript))
    ):
        raise Unsupported(f"updating {description(old)} is not modelled")
    new = expressions.binary(frame, statement.op, old, expressions.evaluate(frame, statement.value))
    if isinstance(old, (Array, Selection)):
        if isinstance(statement.op, ast.MatMult):
            raise Unsupported("`@=` is not modelled")
        elementwise.check_output(build, old, new)
    if isinstance(target, ast.Subscript):
        indexing.put(build, array, key, new)
    elif isinstance(old, Array) and isinstance(target, ast.Name):
        elementwise.assign(build, old, new)
    else:
        assign(frame, target, new)


def _branch(frame: Frame, statement: ast.If) -> None:
    build = frame.build
    test = build.held(expressions.condition(frame, statement.test))
    if test in (TRUE, FALSE):
        return run_block(frame, statement.body if test == TRUE else statement.orelse)
    before, base, ends = frame.variables, build.path, []
    for block, holds in ((statement.body, test), (statement.orelse, negated(test))):
        frame.variables, frame.is_alive, build.path = dict(before), True, base + conjuncts(holds)
        entered = build.path
        run_block(frame, block)
        if frame.is_alive:
            ends.append((frame.variables, build.path, build.path != entered))
    frame.is_alive, build.path = bool(ends), base
    if len(ends) == 1:
        frame.variables, build.path, _ = ends[0]
    elif ends:
        (first, first_path, first_narrowed), (second, second_path, second_narrowed) = ends
        if first_narrowed or second_narrowed:
            build.path += (build.held(either(every(first_path[len(base) :]), every(second_path[len(base) :]))),)
        frame.variables = joined_variables(build, test, first, second)
    return None


def _leave_iteration(frame: Frame, ends_loop: bool) -> None:
    if not frame.loops:
        raise Unsupported("it leaves an iteration of a loop that stays Python")
    loop = frame.loops[-1]
    loop.exits.append(Exit(frame.path_since(loop.path_length), frame.variables))
    if ends_loop and loop.is_running:
        frame.build.store(loop.is_running, (), FALSE)
    frame.is_alive = False


def has_returned(frame: Frame) -> Expr:
    assert frame.returned
    return compare("ne", load(frame.returned), FALSE)


def _return(frame: Frame, value: Value) -> None:
    build = frame.build
    if frame.loops and frame.returned:
        number = const("i32", len(frame.returns) + 1)
        frame.returns.append(Exit(compare("eq", load(frame.returned), number), {}, _kept(frame, value)))
        build.store(frame.returned, (), number)
    else:
        frame.returns.append(Exit(frame.path_since(frame.path_length), {}, value))
    frame.is_alive = False


def _kept(frame: Frame, value: Value) -> Value:
    """A result from inside a loop, in memory that outlives it."""
    if isinstance(value, Items):
        return Items(tuple(_kept(frame, item) for item in value.items), value.is_list)
    if not isinstance(value, (Scalar, Array, Selection)):
        return value
    number = scalar(frame.build, value)
    slot = Slot(frame.build, form_of(number))
    slot.put(frame.build, number)
    return Scalar(
        number.kind,
        tuple(map(load, slot.parts)),
        options=number.options,
        tag=load(slot.tag) if number.options else FALSE,
    )
