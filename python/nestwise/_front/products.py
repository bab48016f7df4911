"""`@`, `dot` and `einsum`: sums of products, as loops or by NumPy's BLAS."""

from collections.abc import Sequence

import numpy as np

from .. import _native
from .affine import ZERO, Affine, Element
from .builder import Builder, Cost
from .elementwise import broadcast, common_shape, match_extents, tabulate
from .kinds import promoted
from .numbers import cast, literal, wrapped
from .reductions import accumulate
from .refusal import Unsupported, WouldRaise
from .results import array_code
from .tree import LibraryCall, apply
from .ufuncs import compute
from .values import Array, Scalar, Value

FEW_ROWS = 24

# Each operand comes with a label for each of its axes.
Factor = tuple[Array, Sequence[object]]


def matmul(build: Builder, a: Array, b: Array) -> Value:
    match_extents(build, a.shape[-1], b.shape[-2 if b.rank > 1 else 0])
    batch = common_shape(build, [a.shape[:-2], b.shape[:-2]])
    stacked = [*range(len(batch))]
    if a.rank > 1 and b.rank > 1 and not promoted(a.kind, b.kind).is_integer and _prefers_blas(build, a, b):
        return _by_blas(build, a, b, (*batch, a.shape[-2], b.shape[-1]))
    left: Factor = (broadcast(build, a, (*batch, *a.shape[-2:])), [*stacked, "i", "k"]) if a.rank > 1 else (a, "k")
    right: Factor = (broadcast(build, b, (*batch, *b.shape[-2:])), [*stacked, "k", "j"]) if b.rank > 1 else (b, "k")
    return contract(build, [left, right], [*stacked, *"i" * (a.rank > 1), *"j" * (b.rank > 1)])


def _prefers_blas(build: Builder, a: Array, b: Array) -> bool:
    sizes = (a.shape[-2], b.shape[-1], a.shape[-1])
    if not all(size.is_invariant for size in sizes):
        return _native.prefers_blas(*(max(size.hint, 0) for size in sizes))
    prelude = build.prelude
    return prelude.decide(prelude.call(_native.prefers_blas, *map(prelude.known_of, sizes)).code)


def _by_blas(build: Builder, a: Array, b: Array, shape: tuple[Affine, ...]) -> Array:
    if build.loops or build.path:
        raise Unsupported("NumPy's BLAS is faster at this product")
    result = build.new_array(promoted(a.kind, b.kind), shape, range(len(shape)))
    arrays = [a, b, result]
    codes = [array_code(build, array) for array in arrays]
    build.nodes.append(LibraryCall(np.matmul, codes, [array.memory for array in arrays], build.line))
    with build.sweep((*shape, a.shape[-1]), range(len(shape) + 1), Cost.PRODUCT):
        return result


def einsum(build: Builder, subscripts: str, arrays: Sequence[Array]) -> Value:
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    labels = inputs.split(",")
    if not arrow:
        output = "".join(sorted(label for label in inputs if label != "," and inputs.count(label) == 1))
    if not all(part.isalpha() for part in labels) or len(arrays) < 2:
        raise Unsupported("`einsum` is modelled on two or more operands, without `...`")
    is_valid = set(output) <= set("".join(labels)) and len(set(output)) == len(output)
    if not is_valid or [len(part) for part in labels] != [array.rank for array in arrays]:
        raise WouldRaise("it raises ValueError: the subscripts do not fit the operands")
    return contract(build, list(zip(arrays, labels, strict=True)), output)


def contract(build: Builder, factors: Sequence[Factor], kept: Sequence[object]) -> Value:
    kind = promoted(*(array.kind for array, _ in factors))
    if kind.family == "b":
        raise Unsupported("a product of Boolean arrays is not modelled")
    extents: dict[object, Affine] = {}
    for array, labels in factors:
        for label, extent in zip(labels, array.shape, strict=True):
            match_extents(build, extents.setdefault(label, extent), extent)
    all_labels = [*kept, *(label for label in extents if label not in kept)]
    shape = tuple(extents[label] for label in all_labels)
    outer = shape[: len(kept)]
    # A narrow integer is added up in a register's width.
    total = build.new_array(kind._replace(size=max(kind.size, 4)), outer, range(len(outer)))
    with build.sweep(outer, range(len(outer)), None) as position:
        build.write(total, position, literal(total.kind, 0))
    is_reused = all(array.rank > 1 for array, _ in factors)
    with build.sweep(
        shape, _loop_order(factors, all_labels, kept), Cost.PRODUCT if is_reused else Cost.ELEMENT
    ) as position:
        at = dict(zip(all_labels, position, strict=True))
        values = [
            cast(build, array.at(tuple(at.get(label, ZERO) for label in labels)), kind) for array, labels in factors
        ]
        term = values[0]
        for value in values[1:]:
            term = _times(term, value)
        accumulate(build, "add", total, position[: len(kept)], cast(build, term, total.kind))

    def element(position: tuple[Affine, ...]) -> Scalar:
        value = total.at(position)
        return value if kind == total.kind else Scalar(kind, (wrapped(value.expr, kind),))

    if not outer:
        return build.hold(element(()))
    return total if kind == total.kind else tabulate(build, outer, range(len(outer)), element)


def _times(a: Scalar, b: Scalar) -> Scalar:
    if a.kind.family == "f":
        return Scalar(a.kind, (apply("mul.contract", a.expr, b.expr),))
    return Scalar(a.kind, compute("multiply", a.kind, [a.parts, b.parts], True))


def _loop_order(factors: Sequence[Factor], labels: list[object], kept: Sequence[object]) -> Sequence[int]:
    """The sums are innermost, unless that would walk across the rows of a matrix that is read only a few times."""
    for array, own in factors:
        if len(labels) == array.rank == 2 and len(kept) == 1 and not any(at.has(Element) for at in array.index):
            return [labels.index(own[axis]) for axis in array.order] if own[0] != own[1] else range(2)
    (rows, _), (matrix, own) = factors[0], factors[-1]
    if (
        labels == ["i", "j", "k"]
        and own[matrix.order[-1]] == "j"
        and rows.shape[0].hint < FEW_ROWS < matrix.shape[-1].hint
    ):
        return 0, 2, 1
    return range(len(labels))
