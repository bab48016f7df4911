"""A function that is not modelled whole, rewritten so that each statement first asks whether a region covers it.

A region's site gets the variables, and answers how many statements it has done, and what they set. A negative answer
leaves so many to Python, perhaps with a function to call when they are done.
"""

import ast
import copy
from collections.abc import Callable, Mapping
from functools import partial
from itertools import chain, repeat
from time import perf_counter
from types import CellType, FunctionType
from typing import Any

from . import _native
from ._candidates import Candidates
from ._flow import Liveness, inner_blocks
from ._front.source import compiled
from ._front.syntax import assigned_names, own_nodes
from ._options import Options
from ._plan import RETURNED, Region, Verdict
from ._site import Budget, Site

# After so many entries in a row that it left to Python, a site lets ever more go by without looking. One that has
# code keeps looking often, since its next entry may be long.
PATIENCE = 8
LONGEST_PAUSE = 1024
LONGEST_PAUSE_WITH_CODE = 16
# These would see our own variables.
_INSPECTORS = {"locals", "vars", "eval", "exec", "dir", "_getframe", "currentframe"}

_ASK = """
if not {left}:
    {left}, {done} = _nestwise_pauses[{number}]() or _nestwise_sites[{number}](_nestwise_locals())
"""
_EITHER = """
if {left} > 0:
    {left} -= 1
else:
    if {left}:
        {left} += 1
        if {done} and not {left}:
            {done}()
"""

Answer = tuple[int, Mapping[str, object] | Callable[[], None] | None]
# Gives the answer while the site does not look.
Pause = Callable[[], Answer | None]
_NO_PAUSE: Pause = repeat(None).__next__


class Parts:
    def __init__(
        self,
        function: FunctionType,
        definition: ast.FunctionDef,
        values: dict[str, object],
        options: Options,
        budget: Budget,
    ) -> None:
        code = function.__code__
        self.original = function
        self.options = options
        self.budget = budget
        self.definition = definition
        self.sites: dict[ast.stmt, PartSite] = {}
        self._pauses: list[Pause] = []
        self._liveness = Liveness(definition.body, code.co_cellvars)
        self._candidates = Candidates(definition.body, function.__globals__ | values)
        self._function = function
        if _INSPECTORS.isdisjoint(code.co_names):
            rewritten = copy.copy(definition)
            rewritten.body = self._block(definition.body, 0)
            self._function = self._compile(rewritten) if self.sites else function

    def __call__(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        self._pauses[:] = [_NO_PAUSE] * len(self._pauses)
        function, original = self._function, self.original
        function.__defaults__, function.__kwdefaults__ = original.__defaults__, original.__kwdefaults__
        return function(*arguments, **keywords)

    def region_at(self, statements: list[ast.stmt], ends_function: bool = False) -> Region:
        return Region(self.original, statements, self._liveness, ends_function)

    def _compile(self, definition: ast.FunctionDef) -> FunctionType:
        function = self.original
        ours = {
            "_nestwise_pauses": self._pauses,
            "_nestwise_sites": [it.enter for it in self.sites.values()],
            "_nestwise_locals": locals,
        }
        code = compiled(definition, function.__code__, tuple(ours))
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        cells |= {name: CellType(value) for name, value in ours.items()}
        return FunctionType(
            code, function.__globals__, function.__name__, None, tuple(cells[it] for it in code.co_freevars)
        )

    def _block(self, block: list[ast.stmt], depth: int) -> list[ast.stmt]:
        names = {"left": f"_nestwise_left{depth}", "done": f"_nestwise_done{depth}"}
        result: list[ast.stmt] = []
        may_be_covered = may_have_returned = False
        for at, statement in enumerate(block):
            if self._candidates.may_begin_region(statement):
                region = self.region_at(block[at:], depth == 0)
                ask = _ASK.format(number=len(self.sites), **names)
                result += _parsed(ask if may_be_covered else f"{names['left']} = 0{ask}", statement)
                self.sites[statement] = PartSite(region, self.options, self.budget, self._pauses)
                may_be_covered = True
            own = self._with_inner_sites(statement, depth)
            may_have_returned |= may_be_covered and any(isinstance(it, ast.Return) for it in own_nodes([statement]))
            result.append(self._unless_covered(own, may_have_returned, names) if may_be_covered else own)
        return result

    def _with_inner_sites(self, statement: ast.stmt, depth: int) -> ast.stmt:
        if not (blocks := inner_blocks(statement)):
            return statement
        # `deepcopy` takes these for copies that it has made.
        rewritten: dict[int, Any] = {id(block): self._block(block, depth + 1) for block in blocks}
        return copy.deepcopy(statement, rewritten)

    def _unless_covered(self, statement: ast.stmt, may_have_returned: bool, names: dict[str, str]) -> ast.stmt:
        (either,) = _parsed(_EITHER.format(**names), statement)
        assert isinstance(either, ast.If)
        code, (left, done) = self.original.__code__, names.values()
        for name in assigned_names([statement]):
            if name in code.co_varnames + code.co_cellvars:
                either.body += _parsed(f"if {name!r} in {done}: {name} = {done}.pop({name!r})", statement)
        if may_have_returned:
            either.body += _parsed(f"if not {left} and {RETURNED!r} in {done}: return {done}[{RETURNED!r}]", statement)
        if isinstance(statement, ast.Return) and statement.value:
            keep, give = _parsed("_nestwise_result = None\nreturn _nestwise_result", statement)
            assert isinstance(keep, ast.Assign)
            keep.value = statement.value
            either.orelse = [keep, *either.orelse, give]
        else:
            either.orelse.insert(0, statement)
        return either


def _parsed(text: str, place: ast.stmt) -> list[ast.stmt]:
    module = ast.parse(text)
    for node in ast.walk(module):
        if "lineno" in node._attributes:
            vars(node).update(lineno=place.lineno, end_lineno=place.lineno, col_offset=0, end_col_offset=0)
    return module.body


class PartSite(Site):
    def __init__(self, region: Region, options: Options, budget: Budget, pauses: list[Pause]) -> None:
        super().__init__(region, options, budget)
        self._pauses = pauses
        self._number = len(pauses)
        self._declined = 0
        pauses.append(_NO_PAUSE)

    def enter(self, scope: dict[str, object]) -> Answer:
        plans = self.plans
        result: Any
        plan, result = (plans[0], plans[0].run(scope)) if plans else (None, Verdict.MISS)
        if type(result) is Verdict:
            plan, result = self.settle(scope, result)
        # Before Python 3.13 the frame holds this copy of its variables, which would outlive a `del` or an assignment.
        scope.clear()
        if plan and type(result) is not Verdict:
            self._declined = 0
            return plan.statement_count, result
        program = plan.program if plan and result in (Verdict.TIME_PYTHON, Verdict.PYTHON_IS_FASTER) else None
        covered = plan.statement_count if plan and program else 0
        self._declined += 1
        if self._declined > PATIENCE:
            longest = LONGEST_PAUSE_WITH_CODE if any(it.program for it in self.plans) else LONGEST_PAUSE
            answers = repeat((-covered, None), min(self._declined - PATIENCE, longest))
            self._pauses[self._number] = chain(answers, repeat(None)).__next__
        is_timed = program and result is Verdict.TIME_PYTHON
        return -covered, partial(_report, program, perf_counter()) if program and is_timed else None


def _report(program: _native.Program, began: float) -> None:
    program.observe(perf_counter() - began)
