"""The place where a region begins, with its plans for the values that it has met."""

from collections.abc import Callable
from time import perf_counter
from typing import Any

from ._front.refusal import Unsupported, WouldRaise
from ._options import Options, is_set
from ._plan import Plan, Region, Scope, Verdict, plan_for

MOST_PLANS = 16
# After the first few plans, the share of the time that may go into making more.
FREE_PLANS = 8
PLANNING_SHARE = 0.05


def _miss(_: Scope) -> Verdict:
    return Verdict.MISS


class Site:
    def __init__(self, region: Region, options: Options) -> None:
        self.region = region
        self.options = options
        # The latest to be used is first, and `run` is its function.
        self.plans: list[Plan] = []
        self.run: Callable[[Scope], Any] = _miss
        self._plans_made = 0
        self._planning_seconds = 0.0
        self._born = perf_counter()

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
        compiling = sum(plan.program.compile_seconds for plan in plans if plan.program)
        is_affordable = self._planning_seconds + compiling < PLANNING_SHARE * (perf_counter() - self._born)
        if not (self._plans_made < FREE_PLANS or is_affordable or self.options.eager or self.options.strict):
            return None, Verdict.MISS
        began = perf_counter()
        plan = plan_for(self.region, scope, self.options)
        self._plans_made += 1
        self._planning_seconds += perf_counter() - began
        if not isinstance(plan.refusal, WouldRaise):
            self._put_first(plan)
        return plan, plan.run(scope) if plan.program or not plan.refusal else Verdict.REFUSED

    def _put_first(self, plan: Plan) -> None:
        others = [other for other in self.plans if other is not plan]
        dropped = others[MOST_PLANS - 1 :]
        self._planning_seconds += sum(other.program.compile_seconds for other in dropped if other.program)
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
