"""What would become of each region of a function, worked out without running it."""

import ast
from collections.abc import Iterator
from types import FunctionType
from typing import Any

from ._flow import inner_blocks
from ._front.refusal import WouldRaise
from ._front.syntax import assigned_names
from ._parts import Parts
from ._plan import Plan, Scope, Verdict, plan_for
from ._site import Site

_WHY_PYTHON = {
    Verdict.PYTHON_IS_FASTER: "it was timed, and Python is faster",
    Verdict.TIME_PYTHON: "it is predicted to take {predicted}, and is compiled once calls of this size add up to 25 ms",
    Verdict.GUARD_FAILED: "arrays that are written overlap others, a subscript is out of bounds, or the main loop is empty",
    Verdict.FAULT: "it keeps raising errors, or its integers outgrow 62 bits",
    Verdict.WATCHED: "`np.errstate` asks for more than warnings",
    Verdict.NO_LOOP: "there is no loop and no array operation",
    Verdict.MISS: "there is no memory for its arrays",
}


def explanation(whole: Site, parts: Parts, arguments: tuple[object, ...]) -> str:
    function = parts.original
    code = function.__code__
    preview = _Preview(whole, arguments)
    if preview.verdict in (Verdict.REFUSED, Verdict.GUARD_FAILED) and parts.sites:
        lines = [*_of_block(parts, parts.definition.body, dict(zip(code.co_varnames, arguments, strict=False)))]
        lines += [f"line {preview.line}: Python: {preview.reason}"] * all(preview.reason not in line for line in lines)
    else:
        lines = preview.lines()
    return "\n".join(
        [f"{function.__qualname__} ({code.co_filename}:{code.co_firstlineno})", *(f"  {it}" for it in lines)]
    )


def _of_block(parts: Parts, block: list[ast.stmt], known: dict[str, object]) -> Iterator[str]:
    """`known` has the variables whose types and shapes can be told without running anything."""
    at = 0
    while at < len(block):
        statement, site = block[at], parts.sites.get(block[at])
        preview = _Preview(site or Site(parts.region_at(block[at : at + 1]), parts.options), known)
        is_covered = preview.verdict not in (Verdict.REFUSED, Verdict.GUARD_FAILED)
        if preview.verdict is not Verdict.NO_LOOP and (site or inner_blocks(statement) or _calls(statement)):
            yield from preview.lines()
        covered = block[at : at + (max(preview.plan.statement_count, 1) if is_covered else 1)]
        for inner in [] if is_covered else inner_blocks(statement):
            header = [part for part in ast.iter_child_nodes(statement) if not isinstance(part, ast.stmt)]
            yield from _of_block(parts, inner, {it: known[it] for it in known if it not in assigned_names(header)})
        for name in assigned_names(covered, counts_updates=False):
            known.pop(name, None)
        known |= preview.variables
        at += len(covered)


def _calls(statement: ast.stmt) -> bool:
    return any(isinstance(node, ast.Call) for node in ast.walk(statement))


class _Preview:
    def __init__(self, site: Site, scope: Scope) -> None:
        self.line = site.region.statements[0].lineno
        self.decisions: list[str] = []
        self.seconds = 0.0
        self.is_from_earlier_call = False
        for self.plan in site.plans:
            if (result := self._dry_run(scope)) is not Verdict.MISS:
                break
        else:
            self.plan = plan_for(site.region, scope, site.options)
            result = self._dry_run(scope) if self.plan.program or not self.plan.refusal else Verdict.REFUSED
        self.verdict: Verdict | None = (
            result if type(result) is Verdict else self._status and Verdict(self._status) or None
        )
        self.variables: dict[str, object] = result if isinstance(result, dict) and site.region.liveness else {}
        refusal = self.plan.refusal
        if self.verdict is Verdict.REFUSED and self.plan.program and self.plan.program.refusal:
            self.reason = self.plan.program.refusal[0]
        elif self.verdict is Verdict.REFUSED and refusal:
            self.line, self.reason = refusal.line or self.line, refusal.reason
            if isinstance(refusal, WouldRaise) and site.region.liveness and refusal.reason.endswith("has no value yet"):
                self._recall(site, refusal.reason.split(" has ")[0])
        else:
            self.reason = _WHY_PYTHON[self.verdict].format(predicted=_duration(self.seconds)) if self.verdict else ""

    def _recall(self, site: Site, variable: str) -> None:
        self.reason = f"it is decided when a call reaches it, since Python computes {variable}"
        if site.plans:
            self.plan = plan = site.plans[0]
            self.is_from_earlier_call = bool(plan.program and plan.program.runs)
            if self.is_from_earlier_call and plan.program:
                self.verdict, self.decisions = None, plan.program.latest_decisions()
            elif plan.program:
                self.reason = "so far it has been too short, or Python has been faster"
            else:
                self.reason = plan.refusal.reason if plan.refusal else _WHY_PYTHON[Verdict.NO_LOOP]

    def _dry_run(self, scope: Scope) -> Any:
        plan: Plan = self.plan
        self._status = 0

        def explain(*arguments: object) -> int:
            assert plan.program
            self._status, self.seconds, self.decisions = plan.program.explain(*arguments)
            return 0

        assert isinstance(plan.run, FunctionType)
        return FunctionType(plan.run.__code__, plan.run.__globals__ | {"run": explain})(scope)

    def lines(self) -> list[str]:
        if self.verdict:
            return [f"line {self.line}: Python: {self.reason}"]
        lines = []
        for step, decision in zip(self.plan.steps, self.decisions, strict=True):
            first, last = step.lines
            head, *details = decision.split("\n")
            lines += [
                f"line {first}: {head}" if first == last else f"lines {first}-{last}: {head}",
                *(f"  {it}" for it in details),
            ]
        return lines


def _duration(seconds: float) -> str:
    return f"{seconds * 1e6:.0f} µs"
