"""What would become of each region of a function, worked out without running it."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import FunctionType

from ._flow import inner_blocks
from ._front.refusal import Unbound
from ._front.syntax import assigned_names
from ._parts import Parts
from ._plan import Plan, Scope, Verdict, plan_for
from ._site import Site

_WHY_PYTHON = {
    Verdict.PYTHON_IS_FASTER: "it was timed, and Python is faster",
    Verdict.TIME_PYTHON: "it is predicted to take {predicted}, and is compiled once calls of this size add up to 25 ms",
    Verdict.GUARD_FAILED: "a written array overlaps another, a subscript is out of bounds, or the main loop is empty",
    Verdict.FAULT: "it keeps raising errors, or its integers outgrow 62 bits",
    Verdict.WATCHED: "`np.errstate` asks for more than warnings",
    Verdict.NO_LOOP: "there is no loop and no array operation",
    Verdict.MISS: "there is no memory for its arrays",
}


@dataclass
class _Preview:
    lines: list[str]
    # So many statements are settled. With none, those inside get their chance.
    statement_count: int = 0
    # What they leave. The arrays have their shapes, but no contents.
    variables: dict[str, object] = field(default_factory=dict)


def explanation(whole: Site, parts: Parts, arguments: tuple[object, ...]) -> str:
    function = parts.original
    code = function.__code__
    preview = _preview(whole, arguments)
    lines = preview.lines
    if not preview.statement_count and parts.sites:
        known = dict(zip(code.co_varnames, arguments, strict=False))
        lines = [*_of_block(parts, parts.definition.body, known)]
        lines += [line for line in preview.lines if line not in lines]
    lines = [line for line, before in zip(lines, ["", *lines], strict=False) if line != before]
    heading = f"{function.__qualname__} ({code.co_filename}:{code.co_firstlineno})"
    return "\n".join([heading, *(f"  {line}" for line in lines)])


def _of_block(parts: Parts, block: list[ast.stmt], known: dict[str, object]) -> Iterator[str]:
    """`known` has the variables whose types and shapes can be told without running anything."""
    at = 0
    while at < len(block):
        statement, site = block[at], parts.sites.get(block[at])
        preview = _preview(site or Site(parts.region_at([statement]), parts.options, parts.budget), known)
        if site or not (preview.statement_count or "a call reaches it" in preview.lines[0]):
            yield from preview.lines
        for inner in [] if preview.statement_count else inner_blocks(statement):
            header = [part for part in ast.iter_child_nodes(statement) if not isinstance(part, ast.stmt)]
            yield from _of_block(parts, inner, {it: known[it] for it in known if it not in assigned_names(header)})
        covered = block[at : at + max(preview.statement_count, 1)]
        for name in assigned_names(covered, counts_updates=False):
            known.pop(name, None)
        known |= preview.variables
        at += len(covered)


def _preview(site: Site, scope: Scope) -> _Preview:
    for plan in site.plans:
        if preview := _dry_run(site, plan, scope):
            return preview
    plan = plan_for(site.region, scope, site.options)
    if not plan.program and isinstance(plan.refusal, Unbound) and site.region.liveness:
        return _recalled(site, plan.refusal.variable)
    if not plan.program and plan.refusal:
        return _in_python(site, plan, Verdict.REFUSED)
    return _dry_run(site, plan, scope) or _in_python(site, plan, Verdict.MISS)


def _dry_run(site: Site, plan: Plan, scope: Scope) -> _Preview | None:
    """The prelude runs, and the nests are only compiled."""
    answers = []

    def explain(*arguments: object) -> None:
        assert plan.program
        answers.append(plan.program.explain(*arguments))

    assert isinstance(plan.run, FunctionType)
    result = FunctionType(plan.run.__code__, plan.run.__globals__ | {"run": explain})(scope)
    if not answers:
        return None if result is Verdict.MISS else _in_python(site, plan, result)
    status, seconds, decisions = answers[0]
    preview = _in_python(site, plan, Verdict(status), seconds) if status else _optimized(plan, decisions)
    preview.variables = result if site.region.liveness else {}
    return preview


def _recalled(site: Site, variable: str) -> _Preview:
    if not site.plans:
        reason = f"it is decided when a call reaches it, since Python computes `{variable}`"
        return _Preview([f"line {site.region.statements[0].lineno}: Python: {reason}"])
    plan = site.plans[0]
    if not plan.program:
        return _in_python(site, plan, Verdict.REFUSED if plan.refusal else Verdict.NO_LOOP)
    if plan.program.runs:
        return _optimized(plan, plan.program.latest_decisions())
    return _Preview([f"line {plan.steps[0].lines[0]}: Python: so far it has been too short, or its guards have failed"])


def _in_python(site: Site, plan: Plan, verdict: Verdict, seconds: float = 0) -> _Preview:
    line = site.region.statements[0].lineno
    if verdict is not Verdict.REFUSED:
        reason = _WHY_PYTHON[verdict].format(predicted=f"{seconds * 1e6:.0f} µs")
    elif plan.program and plan.program.refusal:
        reason = plan.program.refusal[0]
    else:
        assert plan.refusal
        line, reason = plan.refusal.line or line, plan.refusal.reason
    is_settled = verdict not in (Verdict.REFUSED, Verdict.GUARD_FAILED)
    return _Preview([f"line {line}: Python: {reason}"], max(plan.statement_count, 1) * is_settled)


def _optimized(plan: Plan, decisions: list[str]) -> _Preview:
    lines = []
    for step, decision in zip(plan.steps, decisions, strict=False):
        (first, last), (head, *details) = step.lines, decision.split("\n")
        lines.append(f"line {first}: {head}" if first == last else f"lines {first}-{last}: {head}")
        lines += [f"  {detail}" for detail in details]
    return _Preview(lines, plan.statement_count)
