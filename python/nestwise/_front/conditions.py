"""Truth values, kept in a form in which their affine parts can be seen."""

from collections.abc import Iterable

from .affine import Affine
from .tree import FALSE, TRUE, Expr, compare, select


def non_negative(value: Affine) -> Expr:
    if not value.terms:
        return TRUE if value.constant >= 0 else FALSE
    return Expr("test", "i32", (), (value,))


def both(a: Expr, b: Expr) -> Expr:
    return a if b == TRUE else select(a, b, FALSE)


def either(a: Expr, b: Expr) -> Expr:
    return a if b == FALSE else select(a, TRUE, b)


def every(tests: Iterable[Expr]) -> Expr:
    result = TRUE
    for test in tests:
        result = both(result, test)
    return result


def is_conjunction(test: Expr) -> bool:
    return test.op == "select" and test.operands[2] == FALSE


def is_disjunction(test: Expr) -> bool:
    return test.op == "select" and test.operands[1] == TRUE


def negated(test: Expr) -> Expr:
    if test.op == "const":
        return FALSE if test == TRUE else TRUE
    if test.op == "test":
        return non_negative(-test.subscripts[0] - 1)
    if is_conjunction(test):
        return either(negated(test.operands[0]), negated(test.operands[1]))
    if is_disjunction(test):
        return both(negated(test.operands[0]), negated(test.operands[2]))
    if test.op in ("eq", "ne"):
        return test._replace(op="ne" if test.op == "eq" else "eq")
    return compare("eq", test, FALSE)


def conjuncts(test: Expr) -> tuple[Expr, ...]:
    if is_conjunction(test):
        return conjuncts(test.operands[0]) + conjuncts(test.operands[1])
    return () if test == TRUE else (test,)


def is_affine(test: Expr) -> bool:
    """Whether it depends on counters and sizes alone."""
    if is_conjunction(test) or is_disjunction(test):
        return all(map(is_affine, test.operands))
    return test.op == "test" or test in (TRUE, FALSE)
