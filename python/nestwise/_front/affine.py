"""Sizes and subscripts: sums of multiples of atoms, which never wrap."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from itertools import count
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

if TYPE_CHECKING:
    from .tree import Buffer

# Taken for a bound that is read from an array.
UNKNOWN_TRIPS = 16


class Param:
    """An integer of the prelude, with the value that it has during the trace."""

    def __init__(self, code: str, hint: int, least: int | None = None) -> None:
        self.code = code
        self.hint = hint
        self.least = least


class Counter:
    """Counts a loop up by one. A loop over an axis of an array operation has no order of its own."""

    _serials = count()

    def __init__(self, first: Affine, last: Affine, name: str = "", is_axis: bool = False) -> None:
        self.first = first
        self.last = last
        self.name = name
        self.is_axis = is_axis
        self.serial = next(self._serials)


class Axis(NamedTuple):
    """The position along an axis of a view."""

    number: int


class Apply(NamedTuple):
    """`min(a, b)`, `max(a, b)`, `div(a, constant)`, or `select(c, a, b)`, which is `a` if `c >= 0`."""

    op: str
    operands: tuple[Affine, ...]


class Element(NamedTuple):
    """An element of an integer array that nothing writes."""

    buffer: Buffer
    operands: tuple[Affine, ...]


class Unpinned:
    """Affine only once a size is taken as a constant, which is put off until a subscript needs it."""

    def __init__(self, pin: Callable[[], Affine]) -> None:
        self.pin = pin


Atom: TypeAlias = Param | Counter | Axis | Apply | Element | Unpinned


class Affine:
    __slots__ = ("constant", "terms")

    def __init__(self, terms: dict[Atom, int], constant: int = 0) -> None:
        self.terms = terms
        self.constant = constant

    def __add__(self, other: Affine | int) -> Affine:
        if isinstance(other, int):
            return Affine(self.terms, self.constant + other)
        terms = dict(self.terms)
        for atom, factor in other.terms.items():
            terms[atom] = terms.get(atom, 0) + factor
            if not terms[atom]:
                del terms[atom]
        return Affine(terms, self.constant + other.constant)

    def __mul__(self, by: int) -> Affine:
        return Affine({atom: factor * by for atom, factor in self.terms.items() if by}, self.constant * by)

    def __neg__(self) -> Affine:
        return self * -1

    def __sub__(self, other: Affine | int) -> Affine:
        return self + -other

    def __floordiv__(self, divisor: int) -> Affine:
        if any(factor % divisor for factor in self.terms.values()):
            return affine(Apply("div", (self, affine(divisor))))
        return Affine({atom: factor // divisor for atom, factor in self.terms.items()}, self.constant // divisor)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, int):
            return not self.terms and self.constant == other
        return isinstance(other, Affine) and self.constant == other.constant and self.terms == other.terms

    def __hash__(self) -> int:
        return hash((frozenset(self.terms.items()), self.constant))

    def atoms(self) -> Iterator[Atom]:
        """Also those inside others."""
        for atom in self.terms:
            yield atom
            if isinstance(atom, (Apply, Element)):
                for operand in atom.operands:
                    yield from operand.atoms()

    def has(self, *kinds: type) -> bool:
        return any(isinstance(atom, kinds) for atom in self.atoms())

    @property
    def is_invariant(self) -> bool:
        return all(isinstance(atom, (Param, Apply)) for atom in self.atoms())

    def rewrite(self, replace: Callable[[Atom], Affine | None]) -> Affine:
        total = Affine({}, self.constant)
        for atom, factor in self.terms.items():
            new = replace(atom)
            if new is None and isinstance(atom, (Apply, Element)):
                new = affine(atom._replace(operands=tuple(part.rewrite(replace) for part in atom.operands)))
            total += Affine({atom: factor}) if new is None else new * factor
        return total

    def substitute(self, values: Mapping[Atom, Affine]) -> Affine:
        return self.rewrite(values.get)

    def pinned(self) -> Affine:
        return self.rewrite(lambda atom: atom.pin() if isinstance(atom, Unpinned) else None)

    @property
    def hint(self) -> int:
        """Its value during the trace, with each loop halfway."""
        if self.has(Element, Unpinned):
            return UNKNOWN_TRIPS
        return self.constant + sum(factor * _hint_of(atom) for atom, factor in self.terms.items())


def affine(value: int | Atom) -> Affine:
    return Affine({}, value) if isinstance(value, int) else Affine({value: 1})


def choice(test: Affine, if_non_negative: Affine, otherwise: Affine) -> Affine:
    return affine(Apply("select", (test, if_non_negative, otherwise)))


def _hint_of(atom: Atom) -> int:
    if isinstance(atom, Param):
        return atom.hint
    if isinstance(atom, Counter):
        return (atom.first.hint + atom.last.hint) // 2
    assert isinstance(atom, Apply)
    a, b, *rest = (operand.hint for operand in atom.operands)
    if atom.op == "select":
        return b if a >= 0 else rest[0]
    return a // b if atom.op == "div" else min(a, b) if atom.op == "min" else max(a, b)


ZERO = affine(0)
ONE = affine(1)
