"""A region, traced for values of some types and sizes, as a Python function that tests them and runs the nests."""

import ast
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from . import _native, _process
from ._flow import Liveness
from ._front import objects, statements
from ._front.builder import Builder
from ._front.carried import CarriedLate
from ._front.frame import Deferred, Frame, forced
from ._front.nests import Nest
from ._front.prelude import Prelude
from ._front.program import Step, allocation, interpreter_tally, steps_of
from ._front.refusal import Unsupported
from ._front.results import result_code
from ._front.syntax import assigned_names
from ._front.values import Items, Value
from ._options import Options, is_set

Scope = tuple[object, ...] | Mapping[str, object]
RETURNED = "return"


class Verdict(Enum):
    """Why a plan did not run. The numbers are those of `Program.run`."""

    PYTHON_IS_FASTER = 1
    TIME_PYTHON = 2
    GUARD_FAILED = 3
    FAULT = 4
    REFUSED = 5
    MISS = 6
    NO_LOOP = 7
    WATCHED = 8


@dataclass
class Region:
    """Statements that follow each other, of which a plan covers as many as it can."""

    function: FunctionType
    statements: list[ast.stmt]
    # Without it they are the whole function, which is all or nothing, and the scope is its arguments.
    liveness: Liveness | None = None
    ends_function: bool = True


@dataclass(eq=False)
class Plan:
    # Gives a verdict, or else the function's result, or for a part of one the variables that it set.
    run: Callable[[Scope], Any]
    statement_count: int = 0
    program: _native.Program | None = None
    steps: tuple[Step, ...] = ()
    # Why it covers no more.
    refusal: Unsupported | None = None


def plan_for(region: Region, scope: Scope, options: Options) -> Plan:
    count, refusal = len(region.statements), None
    always_carried: set[object] = set()
    while True:
        trace = _Trace(region, scope, always_carried)
        try:
            with np.errstate(all="ignore"):
                plan = trace.plan(count, options)
            plan.refusal = refusal
            return plan
        except Unsupported as error:
            if isinstance(error, CarriedLate) and error.key not in always_carried:
                always_carried.add(error.key)
                continue
            refusal = Unsupported(error.reason, error.line or trace.build.line) if type(error) is CarriedLate else error
        except Exception as bug:
            if is_set("NESTWISE_STRICT"):
                raise
            refusal = Unsupported(f"internal failure: {bug!r}")
        finally:
            trace.prelude.forget_hints()
        refusal.line = refusal.line or trace.build.line
        # Its frames hold the program's arrays.
        refusal.__traceback__ = refusal.__context__ = None
        count = min(count - 1, trace.completed)
        if region.liveness is None or count <= 0:
            return Plan(trace.function(["return REFUSED"]), refusal=refusal)


class _Trace:
    def __init__(self, region: Region, scope: Scope, always_carried: set[object]) -> None:
        self.region = region
        self.prelude = Prelude(scope)
        self.build = Builder(self.prelude, always_carried)
        self.completed = 0
        function = self.prelude.constant(region.function)
        self.prelude.keep_identity(self.prelude.evaluate(f"{function.code}.__code__"))
        names = region.function.__code__.co_varnames
        keys: dict[str, object] = (
            {it: it for it in scope}
            if isinstance(scope, Mapping)
            else dict(zip(names, range(len(scope)), strict=False))
        )
        read = partial(objects.read, self.build)
        self.initial = {name: Deferred(partial(read, f"scope[{key!r}]", name)) for name, key in keys.items()}
        self.frame = Frame(self.build, function, dict(self.initial))

    def plan(self, count: int, options: Options) -> Plan:
        build, frame, covered = self.build, self.frame, self.region.statements[:count]
        statements.begin_function(frame, covered)
        for statement in covered:
            if frame.is_alive:
                statements.run_block(frame, [statement])
                self.completed += 1
        if (
            frame.returns
            and frame.is_alive
            and not (self.region.ends_function and count == len(self.region.statements))
        ):
            raise Unsupported("it returns on some paths only")
        result = self._result_code(statements.end_function(frame), covered[: self.completed])
        if not (steps := steps_of(build)):
            return Plan(self.function(["return NO_LOOP"]))
        program, arguments = self._program(steps, options)
        self.prelude.constants["run"] = program.run
        allocations = [allocation(build, memory) for memory in build.allocations]
        ending = [f"if status := run({', '.join(arguments)}): return Verdict(status)", f"return {result}"]
        return Plan(self.function(ending, allocations), self.completed, program, tuple(steps))

    def _result_code(self, returned: Value | None, covered: list[ast.stmt]) -> str:
        build, liveness = self.build, self.region.liveness
        if liveness is None:
            return result_code(build, returned or self.prelude.constant(None))
        live = liveness.always[covered[-1]] if returned else liveness.after[covered[-1]]
        names = [name for name in assigned_names(covered) if name in live]
        if returned and names:
            raise Unsupported(f"`{names[0]}` is needed after a `return`")
        variables = self.frame.variables
        values = {name: forced(variables[name]) for name in names if variables.get(name) is not self.initial.get(name)}
        if any(map(_has_list, values.values())):
            raise Unsupported("a list that is made here is needed afterwards")
        values |= {RETURNED: returned} if returned else {}
        return "{" + "".join(f"{name!r}: {result_code(build, value)}, " for name, value in values.items()) + "}"

    def _program(self, steps: list[Step], options: Options) -> tuple[_native.Program, list[str]]:
        numbers: dict[str, int] = {}

        def number(code: str) -> int:
            return numbers.setdefault(code, len(numbers))

        def numbered(nest: Nest) -> Any:
            parameters = [(number(code), axis) for code, axis in nest.parameters]
            return nest.text, parameters, [array and (number(array[0]), array[1]) for array in nest.arrays]

        build = self.build
        works = [step.work for step in steps]
        specifications = [
            numbered(it) if isinstance(it, Nest) else (it.function, [*map(number, it.arguments)]) for it in works
        ]
        tally = numbered(interpreter_tally(build))
        owners = {array.memory.code: array.memory.code for array in build.inputs.values()}
        for call in (work for work in works if not isinstance(work, Nest)):
            owners |= {code: it.code for code, it in zip(call.arguments, call.memories, strict=True) if it.is_input}
        inputs = [(numbers[code], [*owners].index(owner)) for code, owner in owners.items() if code in numbers]
        settings = options.eager, options.threads, _build_identity()
        name, fault = self.region.function.__name__, numbers.get(build.fault.code)
        program = _native.Program(name, specifications, tally, inputs, fault, settings, _process.is_interruptible)
        _process.programs.add(program)
        return program, [*numbers]

    def function(self, ending: list[str], allocations: list[str] | None = None) -> FunctionType:
        tests = self.prelude.lines + self.prelude.size_tests()
        if allocations is not None:
            tests += ["if (state := error_state(None)) and acts_on_errors(state): return WATCHED", *allocations]
        lines = ["def plan(scope):", " try:", *(f"  {line}" for line in tests), " except Exception: return MISS"]
        names: dict[str, Any] = self.prelude.constants | Verdict.__members__
        names |= {
            "Verdict": Verdict,
            "error_state": _process.error_state.get,
            "acts_on_errors": _process.acts_on_errors,
        }
        exec(compile("\n".join(lines + [f" {line}" for line in ending]), "<nestwise>", "exec"), names)
        function: FunctionType = names.pop("plan")
        return function


def _has_list(value: Value) -> bool:
    return isinstance(value, Items) and (value.is_list or any(map(_has_list, value.items)))


def _build_identity() -> str:
    """Cached code is good only for the library that made it."""
    library = os.stat(_native.__file__)
    return f"{library.st_size} {library.st_mtime_ns}"
