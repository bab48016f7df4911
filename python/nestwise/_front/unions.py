"""Where two paths meet with different types, as after `s = 0` and `s += x[i]`."""

from typing import NamedTuple

import numpy as np

from .affine import choice
from .builder import Builder
from .kinds import C128, F64, I64, Kind
from .numbers import bounds_of, cast, check_within, is_within
from .refusal import Unsupported
from .tree import FALSE, TRUE, Expr, convert, select
from .values import Scalar


class Form(NamedTuple):
    """The types of a `Scalar`."""

    kind: Kind
    options: tuple[Kind, Kind] | None


def form_of(value: Scalar) -> Form:
    return Form(value.kind, value.options)


def common_form(build: Builder, *values: Scalar) -> Form:
    kinds = {kind for value in values for kind in value.kinds}
    if len(kinds) == 1:
        return Form(kinds.pop(), None)
    if len(kinds) > 2:
        raise Unsupported("a variable takes numbers of more than two types")
    low, high = sorted(kinds, key=lambda kind: (not kind.is_weak, "biufc".index(kind.family), kind.size))
    if all(_holds_exactly(build, high, value) for value in values):
        return Form(high.strong, (low, high))
    families = low.family + high.family
    return Form(C128 if "c" in families else F64 if "f" in families else I64, (low, high))


def _holds_exactly(build: Builder, kind: Kind, value: Scalar) -> bool:
    if value.kind.is_integer:
        return value.kind.strong == kind.strong or is_within(build, value, kind.limits)
    if value.known and value.known.is_constant and value.kind.family == kind.family:
        with np.errstate(all="ignore"):
            return bool(kind.dtype.type(value.known.hint).item() == value.known.hint)
    return bool(np.can_cast(value.kind.dtype, kind.dtype))


def in_form(build: Builder, value: Scalar, form: Form) -> Scalar:
    if form.options is None:
        return value
    if value.kind.is_integer and value.kind.strong != form.kind:
        check_within(build, value, form.kind.limits)
    if value.options and value.options != form.options:
        raise Unsupported("a variable takes numbers of more than two types")
    tag = value.tag if value.options else TRUE if value.kind == form.options[1] else FALSE
    return Scalar(form.kind, cast(build, value, form.kind).parts, options=form.options, tag=tag)


def as_option(value: Scalar, kind: Kind) -> Scalar:
    """Right wherever the value has that type."""
    if not value.options:
        return value
    return Scalar(kind, tuple(convert(part, kind.register) for part in value.parts[: kind.parts]))


def chosen(build: Builder, test: Expr, a: Scalar, b: Scalar) -> Scalar:
    """`a if test else b`."""
    if a is b or test in (TRUE, FALSE):
        return b if test == FALSE else a
    form = common_form(build, a, b)
    a, b = in_form(build, a, form), in_form(build, b, form)
    parts = tuple(select(test, x, y) for x, y in zip(a.parts, b.parts, strict=True))
    if form.options or not form.kind.is_integer:
        return Scalar(
            form.kind, parts, options=form.options, tag=select(a.tag if a.tag == b.tag else test, a.tag, b.tag)
        )
    size = a.affine if a.affine == b.affine else None
    if size is None and test.op == "test" and a.affine is not None and b.affine is not None:
        size = choice(test.subscripts[0], a.affine, b.affine)
    lows, highs = zip(bounds_of(build, a), bounds_of(build, b), strict=True)
    return Scalar(form.kind, parts, size, (min(lows), max(highs)))
