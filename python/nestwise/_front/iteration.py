"""What can be looped over or unpacked."""

from . import indexing
from .affine import ZERO, affine
from .builder import Builder
from .numbers import indexed
from .objects import LONGEST_TUPLE, items_of
from .refusal import Unsupported, WouldRaise
from .values import Array, Progression, Value, description


def progression(build: Builder, sequence: Value) -> Progression:
    if isinstance(sequence, Progression):
        return sequence
    if isinstance(sequence, Array):
        return Progression(ZERO, sequence.shape[0] - 1, lambda at: indexing.get(build, sequence, indexed(at)))
    raise Unsupported(f"a loop over {description(sequence)} is not modelled")


def unpacked(build: Builder, sequence: Value, count: int | None) -> tuple[Value, ...]:
    items = items_of(build, sequence)
    if items is None:
        run = progression(build, sequence)
        length = run.last - run.first + 1
        if length.terms or length.constant > LONGEST_TUPLE:
            raise Unsupported(f"{description(sequence)} of unknown length is taken apart")
        items = tuple(run.item(run.first + affine(at)) for at in range(length.constant))
    if count not in (None, len(items)):
        raise WouldRaise("it raises ValueError: the number of values to unpack is wrong")
    return items
