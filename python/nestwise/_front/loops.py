"""`for` loops."""

import ast
from collections.abc import Iterator

from . import expressions, iteration, objects, statements
from .affine import Counter, affine
from .builder import Cost
from .carried import Carried, Places
from .conditions import conjuncts, negated
from .frame import Deferred, Exit, Frame, OpenLoop, forced
from .joins import joined_variables
from .kinds import PY_INT
from .numbers import indexed, is_number, is_plain, scalar
from .refusal import Unsupported
from .syntax import assigned_names, leaves
from .tree import TRUE, load
from .values import Array, Progression, Value

# A loop that has been left goes on idly, which must cost less than a few iterations in Python.
MOST_IDLE_TRIPS = 4096


def run_loop(frame: Frame, loop: ast.For) -> None:
    sequence = expressions.evaluate(frame, loop.iter)
    breaks = leaves(loop.body, ast.Break)
    if breaks and loop.orelse:
        raise Unsupported("a loop with both `break` and `else` is not modelled")
    items = objects.items_of(frame.build, sequence)
    if items is None:
        _run_counted(frame, loop, iteration.progression(frame.build, sequence))
    elif breaks:
        raise Unsupported("`break` in a loop over a tuple or list is not modelled")
    else:
        for item in items:
            if frame.is_alive:
                _run_unrolled(frame, loop, item)
    statements.run_block(frame, loop.orelse)


def _run_unrolled(frame: Frame, loop: ast.For, item: Value) -> None:
    if leaves(loop.body, ast.Continue):
        raise Unsupported("`continue` in a loop over a tuple or list is not modelled")
    statements.assign(frame, loop.target, item)
    statements.run_block(frame, loop.body)


def _run_counted(frame: Frame, loop: ast.For, run: Progression) -> None:
    build, outer = frame.build, frame.variables
    mark, costs, returns = len(build.nodes), build.costs.copy(), len(frame.returns)
    while not _trace_once(frame, loop, run):
        del build.nodes[mark:], frame.returns[returns:]
        frame.variables, build.costs = outer, costs.copy()
    if leaves(loop.body, ast.Return):
        assert frame.returned
        build.path += conjuncts(negated(build.held(statements.has_returned(frame))))


def _trace_once(frame: Frame, loop: ast.For, run: Progression) -> bool:
    build, initial = frame.build, frame.variables
    counter = Counter(run.first, run.last, loop.target.id if isinstance(loop.target, ast.Name) else "")
    places = Places(build, counter)
    breaks, returns = leaves(loop.body, ast.Break), leaves(loop.body, ast.Return)
    places.may_stop_early = breaks or returns
    if places.may_stop_early and not build.holds(run.first - run.last + MOST_IDLE_TRIPS):
        raise Unsupported(f"a loop of more than {MOST_IDLE_TRIPS} iterations is left early")
    is_running = build.variable("i32") if breaks else None
    if is_running:
        build.store(is_running, (), TRUE)
    names = [name for name in assigned_names([loop.target, *loop.body]) if _is_rebound(frame, loop, name)]
    variables = [Carried(build, name, initial.get(name), places, (loop, name)) for name in names]
    frame.variables = initial | {variable.name: variable.at_head for variable in variables}
    frame.variables |= dict(_counted_variables(frame, loop, initial, counter))
    with build.inside(counter), build.under(TRUE):
        if is_running:
            build.path += (build.held(load(is_running)),)
        if returns:
            build.path += conjuncts(negated(build.held(statements.has_returned(frame))))
        places.head = build.bookmark()
        _run_body(frame, loop, run.item(affine(counter)), OpenLoop(len(build.path), is_running))
        for variable in variables:
            variable.last = frame.variables[variable.name]
            if variable.key in build.always_carried:
                variable.at_head.force()
        if not _close(variables):
            return False
        places.tail = build.bookmark()
    places.after = build.bookmark()
    frame.variables = initial | {variable.name: Deferred(variable.afterwards) for variable in variables}
    return True


def _run_body(frame: Frame, loop: ast.For, item: Value, state: OpenLoop) -> None:
    build, loops_before = frame.build, frame.build.loops_begun
    build.spend(Cost.STEP)
    frame.loops.append(state)
    statements.assign(frame, loop.target, item)
    statements.run_block(frame, loop.body)
    frame.loops.pop()
    if build.loops_begun > loops_before and (state.is_running or leaves(loop.body, ast.Return)):
        raise Unsupported("a loop with loops or array operations inside is left early", loop.lineno)
    exits = state.exits + [Exit(TRUE, frame.variables)] * frame.is_alive
    build.path, frame.is_alive = build.path[: state.path_length], True
    if exits:
        frame.variables = exits[-1].variables
    for earlier in reversed(exits[:-1]):
        frame.variables = joined_variables(build, earlier.is_taken, earlier.variables, frame.variables)


def _close(variables: list[Carried]) -> bool:
    """The last value of one variable may turn out to need the first of another."""
    forced_already: set[str] = set()
    while pending := [it for it in variables if it.at_head.value is not None and it.name not in forced_already]:
        for variable in pending:
            forced(variable.last)
            forced_already.add(variable.name)
    verdicts = [variable.close() for variable in variables]
    return all(verdicts)


def _is_rebound(frame: Frame, loop: ast.For, name: str) -> bool:
    """`a += b` leaves an array's name alone."""
    if name not in frame.variables or name in assigned_names([loop.target, *loop.body], counts_updates=False):
        return True
    return not isinstance(forced(frame.variables[name]), Array)


def _counted_variables(
    frame: Frame, loop: ast.For, initial: dict[str, Value | Deferred], counter: Counter
) -> Iterator[tuple[str, Value]]:
    """Integers that every iteration steps by a constant, and so can be subscripts."""
    if any(leaves(loop.body, kind) for kind in (ast.Break, ast.Continue, ast.Return)):
        return
    for statement in loop.body:
        match statement:
            case ast.AugAssign(ast.Name(name), ast.Add() | ast.Sub() as op, ast.Constant(int(step))) if name in initial:
                others = [loop.target, *(other for other in loop.body if other is not statement)]
                if name in assigned_names(others) or abs(step) > 1024 or not is_number(start := forced(initial[name])):
                    continue
                first = scalar(frame.build, start)
                if (
                    first.kind == PY_INT
                    and first.affine is not None
                    and is_plain(first.affine)
                    and is_plain(counter.first)
                ):
                    yield (
                        name,
                        indexed(
                            first.affine
                            + (affine(counter) - counter.first) * (step if isinstance(op, ast.Add) else -step)
                        ),
                    )
