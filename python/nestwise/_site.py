"""The place where a region begins, with its plans for the values that it has met."""

from collections.abc import Callable
from time import perf_counter
from typing import Any

from . import _native
from ._front.refusal import Unbound, Unsupported, WouldRaise
from ._options import Options, is_set
from ._plan import Plan, Region, Scope, Verdict, plan_for

MOST_PLANS = 16
# Beyond the first plan of each site, a function gets so many, and then this share of the time for more.
FREE_PLANS = 8
PLANNING_SHARE = 0.02


class Budget:
    """What the sites of one function have spent on further plans."""

    def __init__(self) -> None:
        self._plans = 0
        self._seconds = 0.0
        self._born = perf_counter()
        self._programs: list[_native.Program] = []

    def allows(self) -> bool:
        compiling = sum(program.compile_seconds for program in self._programs)
        return self._plans < FREE_PLANS or self._seconds + compiling < PLANNING_SHARE * (perf_counter() - self._born)

    def charge(self, plan: Plan, seconds: float) -> None:
        self._plans += 1
        self._seconds += seconds + sum(program.compile_seconds for program in self._programs[:-MOST_PLANS])
        self._programs = self._programs[-MOST_PLANS:] + ([plan.program] if plan.program else [])


def _miss(_: Scope) -> Verdict:
    return Verdict.MISS


class Site:
    def __init__(self, region: Region, options: Options, budget: Budget) -> None:
        self.region = region
        self.options = options
        # The latest to be used is first, and `run` is its function.
        self.plans: list[Plan] = []
        self.run: Callable[[Scope], Any] = _miss
        self.budget = budget
        self._has_planned = False

    def settle(self, scope: Scope, result: Any) -> tuple[Plan | None, Any]:
        """Goes on from the verdict of `run`, and gives the plan that applies with its result or verdict."""
        plans = self.plans
        plan = plans[0] if plans else None
        if result is Verdict.MISS:
            plan, result = self._find(scope, plans)
        if plan and type(result) is Verdict:
            self._note(plan, result)
        return plan, result

    def _find(self, scope: Scope, plans: list[Plan]) -> tuple[Plan | None, Any]:
        for plan in plans:
            if (result := plan.run(scope)) is not Verdict.MISS:
                self._put_first(plan)
                return plan, result
        if self._has_planned and not (self.options.eager or self.options.strict or self.budget.allows()):
            return None, Verdict.MISS
        began = perf_counter()
        plan = plan_for(self.region, scope, self.options)
        if self._has_planned:
            self.budget.charge(plan, perf_counter() - began)
        self._has_planned = True
        if plan.program or not isinstance(plan.refusal, (WouldRaise, Unbound)):
            self._put_first(plan)
        return plan, plan.run(scope) if plan.program or not plan.refusal else Verdict.REFUSED

    def _put_first(self, plan: Plan) -> None:
        others = [other for other in self.plans if other is not plan]
        self.plans, self.run = [plan, *others[: MOST_PLANS - 1]], plan.run

    def _note(self, plan: Plan, verdict: Verdict) -> None:
        if verdict is Verdict.REFUSED and plan.program and plan.program.refusal:
            reason, is_bug = plan.program.refusal
            plan.refusal = Unsupported(reason, plan.steps[0].lines[0])
            if is_bug and is_set("NESTWISE_STRICT"):
                raise RuntimeError(reason)
        if (
            self.options.strict
            and verdict is Verdict.REFUSED
            and plan.refusal
            and not isinstance(plan.refusal, WouldRaise)
        ):
            raise Unsupported(plan.refusal.reason, plan.refusal.line)
