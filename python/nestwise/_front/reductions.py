"""Sums, extremes and their kin along axes.

NumPy adds in pairs along the axis with the shortest stride, and one by one along the others. To be as accurate there,
singles are added as doubles, and a long sum of doubles in blocks.
"""

import math
from collections.abc import Callable, Sequence

from .affine import ONE, ZERO, Affine, Param, affine
from .arithmetic import operate
from .builder import Builder
from .conditions import negated
from .elementwise import array_of, tabulate
from .kinds import BOOL, C128, F64, I32, I64, PY_INT, Kind
from .numbers import cast, indexed, literal
from .refusal import Unsupported, WouldRaise
from .tree import TRUE, Expr, Index, apply, compare, const, convert, select
from .ufuncs import compute, is_nan
from .unions import chosen
from .values import Array, Scalar, Selection, Value, axes

BLOCK = 2048
LONGEST_PLAIN_SUM = 8 * BLOCK


class Reduction:
    """The axes of one array that are folded, and those that are kept."""

    def __init__(self, build: Builder, source: Value, axis: int | tuple[int, ...] | None, keeps_dims: bool) -> None:
        self.build = build
        self.mask = source.mask if isinstance(source, Selection) else None
        if self.mask and (axis is not None or keeps_dims):
            raise Unsupported("`axis` and `keepdims` are not modelled on a selection by a mask")
        self.array = source.values if isinstance(source, Selection) else array_of(source)
        self.folded = normalized_axes(axis, self.array.rank)
        self.keeps_dims = keeps_dims
        self.kept = [axis for axis in range(self.array.rank) if axis not in self.folded]
        self.shape = tuple(self.array.shape[axis] for axis in self.kept)
        self.order = [self.kept.index(axis) for axis in self.array.order if axis in self.kept]

    def start(self, value: Scalar) -> Array:
        total = self.build.new_array(value.kind, self.shape, self.order)
        with self.build.sweep(self.shape, self.order, None) as position:
            self.build.write(total, position, value)
        return total

    def visit(self, step: Callable[[Index, Index], None]) -> None:
        """`step` gets a position in the result, and one in the source."""
        order = self.array.order
        if len(self.kept) > 1 and len(self.folded) > 1:
            order = tuple(sorted(order, key=self.folded.__contains__))
        build, mask = self.build, self.mask
        with build.sweep(self.array.shape, order) as position, build.under(mask.at(position).expr if mask else TRUE):
            step(tuple(position[axis] for axis in self.kept), position)

    def fold(self, op: str, start: Scalar, term: Callable[[Scalar], Scalar] = lambda value: value) -> Array:
        total = self.start(start)

        def step(at: Index, position: Index) -> None:
            accumulate(self.build, op, total, at, cast(self.build, term(self.array.at(position)), total.kind))

        self.visit(step)
        return total

    def finish(self, element: Callable[[Index], Scalar]) -> Value:
        if not self.kept and not self.keeps_dims:
            return self.build.hold(element(()))
        if not self.keeps_dims:
            return tabulate(self.build, self.shape, self.order, element)
        shape = tuple(extent if axis in self.kept else ONE for axis, extent in enumerate(self.array.shape))
        order = [*self.folded, *(self.kept[at] for at in self.order)]
        return tabulate(self.build, shape, order, lambda at: element(tuple(at[axis] for axis in self.kept)))

    def total(self, kind: Kind) -> Array:
        build, array = self.build, self.array
        if mask := self.mask:
            # Adding zeros needs no branch.
            zero = literal(array.kind, 0)
            padded = tabulate(
                build, array.shape, array.order, lambda at: chosen(build, mask.at(at).expr, array.at(at), zero)
            )
            return Reduction(build, padded, None, False).total(kind)
        fastest = array.order[-1]
        if kind.is_integer or fastest not in self.folded:
            return self.fold("add", literal(kind, 0))
        wide = C128 if kind.family == "c" else F64
        count = math.prod(array.shape[axis].hint for axis in self.folded)
        if kind.strong != wide or self._stays_short(count):
            return self.fold("add", literal(wide, 0), lambda value: cast(build, value, kind))
        return self._total_in_blocks(wide, fastest)

    def _stays_short(self, count: int) -> bool:
        extents = [self.array.shape[axis] for axis in self.folded]
        if not all(extent.is_invariant for extent in extents):
            return count <= LONGEST_PLAIN_SUM
        codes = [self.build.prelude.known_of(extent).code for extent in extents]
        return self.build.prelude.decide(f"{' * '.join(codes)} <= {LONGEST_PLAIN_SUM}")

    def _total_in_blocks(self, kind: Kind, fastest: int) -> Array:
        build, array = self.build, self.array
        total, extent = self.start(literal(kind, 0)), array.shape[fastest]
        if build.holds(-extent + LONGEST_PLAIN_SUM):
            pieces = [(ZERO, ONE, extent)]
        else:
            blocks = extent // BLOCK
            if blocks.is_invariant:
                # As a size of its own, which spares the optimizer a division.
                known = build.prelude.known_of(blocks)
                blocks = affine(Param(known.code, known.hint))
            pieces = [(ZERO, blocks, affine(BLOCK)), (blocks * BLOCK, ONE, extent - blocks * BLOCK)]
        for start, count, length in pieces:
            with build.sweep(_with(array.shape, fastest, count), array.order, None) as outer:
                part = build.new_array(kind, (), ())
                build.write(part, (), literal(kind, 0))
                with build.sweep((length,), (0,), None) as (inner,):
                    term = array.at(_with(outer, fastest, start + outer[fastest] * BLOCK + inner))
                    accumulate(build, "add", part, (), cast(build, term, kind))
                accumulate(build, "add", total, tuple(outer[axis] for axis in self.kept), part.at(()))
        with build.sweep(array.shape, array.order):
            pass  # Python's time is counted.
        return total

    def count(self) -> Scalar:
        if self.mask:
            # In doubles, so that its loops are those of a sum beside it.
            count = Reduction(self.build, self.mask, None, False).total(F64).at(())
            return Scalar(I64, (convert(count.expr, "i64"),), bounds=(0, F64.limits[1]))
        count = literal(PY_INT, 1)
        for axis in self.folded:
            count = operate(self.build, "multiply", [count, indexed(self.array.shape[axis])], True)
        return count

    def insist_on_elements(self) -> None:
        if self.mask:
            self.build.fault_if(compare("eq", self.count().expr, const("i64", 0)))
        for axis in self.folded:
            self.build.insist(self.array.shape[axis] - 1, "it raises ValueError: there is no element to choose")


def _with(index: Index, axis: int, value: Affine) -> Index:
    return (*index[:axis], value, *index[axis + 1 :])


def normalized_axes(axis: int | Sequence[int] | None, rank: int) -> list[int]:
    given = range(rank) if axis is None else axis if isinstance(axis, Sequence) else [axis]
    if not all(type(it) is not bool and -rank <= it < rank for it in given) or len({it % rank for it in given}) < len(
        given
    ):
        raise WouldRaise("it raises AxisError")
    return [int(it) % rank for it in given]


def accumulate(build: Builder, op: str, total: Array, position: Index, term: Scalar) -> None:
    """In any order. Integers wrap when the total is read."""
    if total.kind.family == "c" and op != "add":
        raise Unsupported("this reduction of complex numbers is not modelled")
    if total.kind.family == "b":
        op = "or" if op in ("add", "max", "or") else "and"
    licence = "" if total.kind.is_integer else ".reassociate.contract" if op == "add" else ".reassociate"
    pairs = zip(total.at(position).parts, term.parts, strict=True)
    parts = tuple(
        apply(op + licence, new, old) if op in ("min", "max") else apply(op + licence, old, new) for old, new in pairs
    )
    build.write(total, position, Scalar(total.kind, parts))


def _summed_kind(kind: Kind) -> Kind:
    return Kind("u" if kind.family == "u" else "i", 8) if kind.is_integer else kind


def _checked_kind(kind: Kind) -> Kind:
    if kind.is_integer and kind.size < 4:
        raise Unsupported(f"a sum in {kind.dtype} is not modelled")
    return kind


def total(of: Reduction, kind: Kind | None = None) -> Value:
    result = _checked_kind(kind or _summed_kind(of.array.kind))
    sums = of.total(result)
    return of.finish(lambda at: cast(of.build, sums.at(at), result))


def product(of: Reduction, kind: Kind | None = None) -> Value:
    result = _checked_kind(kind or _summed_kind(of.array.kind))
    # In its own order, since another may overflow where NumPy's does not.
    products = of.start(literal(result, 1))

    def step(at: Index, position: Index) -> None:
        factors = [products.at(at).parts, cast(of.build, of.array.at(position), result).parts]
        of.build.write(products, at, Scalar(result, compute("multiply", result, factors, True)))

    if result.family == "c":
        raise Unsupported("a product of complex numbers is not modelled")
    of.visit(step)
    return of.finish(products.at)


def mean(of: Reduction, kind: Kind | None = None, fewer: int = 0) -> Value:
    result = kind or (F64 if of.array.kind.is_integer else of.array.kind)
    if result.is_integer:
        raise Unsupported("a mean in integers is not modelled")
    sums, build = of.total(result), of.build
    count = cast(build, of.count(), F64).expr
    count = build.held(apply("max", apply("sub", count, const("f64", fewer)), const("f64", 0)) if fewer else count)

    def element(at: Index) -> Scalar:
        wide = cast(build, sums.at(at), C128 if result.family == "c" else F64)
        return cast(build, Scalar(wide.kind, tuple(apply("div", part, count) for part in wide.parts)), result)

    return of.finish(element)


def extreme(of: Reduction, op: str) -> Value:
    kind = of.array.kind
    of.insist_on_elements()
    best = of.start(_worst(kind, op))
    has_nan = None if kind.is_integer else of.start(literal(I32, 0))

    def step(at: Index, position: Index) -> None:
        value = of.array.at(position)
        accumulate(of.build, op, best, at, value)
        if has_nan:
            accumulate(of.build, "or", has_nan, at, Scalar(has_nan.kind, (is_nan(value.expr),)))

    def element(at: Index) -> Scalar:
        if has_nan is None:
            return best.at(at)
        return Scalar(kind, (select(has_nan.at(at).expr, const(kind.register, math.nan), best.at(at).expr),))

    of.visit(step)
    return of.finish(element)


def _worst(kind: Kind, op: str) -> Scalar:
    return literal(kind, (kind.limits if kind.is_integer else (-math.inf, math.inf))[op == "min"])


def place_of_extreme(of: Reduction, op: str) -> Value:
    build, kind = of.build, of.array.kind
    if of.mask or len(of.folded) != 1 or kind.family == "c":
        raise Unsupported(f"`arg{op}` is modelled along one axis of real numbers")
    of.insist_on_elements()
    best, place = of.start(_worst(kind, op)), of.start(literal(I64, 0))

    def step(at: Index, position: Index) -> None:
        value = of.array.at(position)
        if not kind.is_integer:
            build.fault_if(is_nan(value.expr))
        with build.under(compare("lt" if op == "min" else "gt", value.expr, best.at(at).expr)):
            build.write(place, at, indexed(position[of.folded[0]], I64))
            build.write(best, at, value)

    of.visit(step)
    return of.finish(place.at)


def whether(of: Reduction, every: bool) -> Value:
    def witness(value: Scalar) -> Scalar:
        test: Expr = cast(of.build, value, BOOL).expr
        return Scalar(I32, (negated(test) if every else test,))

    found = of.fold("or", literal(I32, 0), witness)
    return of.finish(lambda at: Scalar(BOOL, (negated(found.at(at).expr) if every else found.at(at).expr,)))


def running_total(build: Builder, array: Array, axis: int) -> Array:
    kind = _summed_kind(array.kind)
    result = build.new_array(kind, array.shape, range(array.rank))
    build.insist(array.shape[axis] - 1, "the array is empty")
    whole = axes(array.rank)
    first = _with(array.shape, axis, ONE)
    with build.sweep(first, array.order) as position:
        build.write(result, position, cast(build, array.at(position), kind))
    rest = _with(array.shape, axis, array.shape[axis] - 1)
    later = _with(whole, axis, whole[axis] + 1)
    with build.sweep(rest, array.order) as position:
        terms = [result.at(position).parts, cast(build, array.view(rest, later).at(position), kind).parts]
        build.write(result.view(rest, later), position, Scalar(kind, compute("add", kind, terms, True)))
    return result
