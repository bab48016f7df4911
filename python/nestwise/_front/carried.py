"""Variables that a loop assigns: their values at the start of an iteration, and after the last."""

from __future__ import annotations

from dataclasses import replace

from .affine import Affine, Atom, Counter
from .builder import Bookmark, Builder
from .conditions import non_negative
from .elementwise import assign, copy
from .frame import Deferred, forced
from .joins import joined
from .numbers import indexed, is_number, is_plain, scalar
from .prelude import Known
from .refusal import Unbound, Unsupported
from .tree import load, substituted
from .unions import Form, as_option, common_form, form_of, in_form
from .values import Array, Items, Scalar, Value, description


class Slot:
    """Memory for a number, which outlives an iteration."""

    def __init__(self, build: Builder, form: Form) -> None:
        self.form = form
        self.parts = [build.variable(form.kind.register) for _ in range(form.kind.parts)]
        self.tag = build.variable("i32")

    def put(self, build: Builder, value: Scalar) -> None:
        value = in_form(build, value, self.form)
        for buffer, part in zip([*self.parts, self.tag], [*value.parts, value.tag], strict=True):
            build.store(buffer, (), part)

    def get(self, build: Builder) -> Scalar:
        value = Scalar(self.form.kind, tuple(map(load, self.parts)), options=self.form.options)
        return build.hold(replace(value, tag=load(self.tag)) if value.options else value)


class Places:
    """Around one loop. The later ones are set as the trace reaches them."""

    def __init__(self, build: Builder, counter: Counter) -> None:
        self.counter = counter
        self.before = build.bookmark()
        self.writes = build.writes
        self.head: Bookmark
        self.tail: Bookmark
        self.after: Bookmark
        self.may_stop_early = False


class Carried:
    """One variable. It takes memory only if an iteration reads what the one before left."""

    def __init__(
        self, build: Builder, name: str, initial: Value | Deferred | None, places: Places, key: object
    ) -> None:
        self.build = build
        self.name = name
        self.initial = initial
        self.places = places
        self.key = key
        self.at_head = Deferred(self._read_at_head)
        self.slot: Slot | None = None
        self.array: Array | None = None
        self.last: Value | Deferred = self.at_head
        self.is_closed = False

    def _read_at_head(self) -> Value:
        if self.initial is None:
            raise Unbound(self.name)
        build, initial = self.build, forced(self.initial)
        if self.is_closed:
            raise CarriedLate(self.key)
        with build.back_at(self.places.before):
            if isinstance(initial, Array):
                return self._carry_array(initial)
            number = scalar(build, initial)
            self.key = self.key, form_of(number), number.bounds, number.known and number.known.code
            guess = build.carried_forms.get(self.key, form_of(number))
            assert isinstance(guess, Form)
            self.slot = Slot(build, guess)
            self.slot.put(build, number)
        with build.back_at(self.places.head):
            return self.slot.get(build)

    def _carry_array(self, initial: Array) -> Array:
        """A copy stands for each array in turn, which no one can tell as long as none of them is written."""
        build = self.build
        if not self._surely_runs() or initial.memory.writes > self.places.writes:
            raise Unsupported(f"the array `{self.name}` is both written and replaced in a loop")
        self.array = build.new_array(initial.kind, initial.shape, initial.order)
        assign(build, self.array, initial)
        initial.memory.frozen = (
            initial.memory.frozen or f"the array `{self.name}` is both written and replaced in a loop"
        )
        with build.back_at(self.places.head):
            current = copy(build, self.array)
        current.memory.frozen = initial.memory.frozen
        return current

    def _surely_runs(self) -> bool:
        with self.build.back_at(self.places.before):
            return self.build.holds(self.places.counter.last - self.places.counter.first)

    def close(self) -> bool:
        """At the end of the body. False if the loop must be traced again, with a wider type."""
        build = self.build
        self.is_closed = True
        if self.slot:
            last = scalar(build, forced(self.last))
            wider = common_form(build, self.slot.get(build), last)
            if wider != self.slot.form:
                assert self.initial is not None
                first = scalar(build, forced(self.initial))
                build.carried_forms[self.key] = wider if self.slot.form.options else common_form(build, first, last)
                return False
            self.slot.put(build, last)
        elif self.array:
            final = forced(self.last)
            is_new = isinstance(final, Array) and final.is_whole and final.memory.home == build.loops
            if (
                not isinstance(final, Array)
                or not is_new
                or (final.kind, final.rank) != (self.array.kind, self.array.rank)
            ):
                raise Unsupported(f"`{self.name}` is swapped, or changes its type, in a loop")
            if not all(map(build.are_equal, final.shape, self.array.shape)):
                raise Unsupported(f"`{self.name}` changes its shape in a loop")
            assign(build, self.array, final)
        return True

    def afterwards(self) -> Value:
        build, places = self.build, self.places
        if self.slot:
            last = scalar(build, forced(self.last))
            is_of_last_type = self.slot.form.options and not last.options and self._surely_runs()
            with build.back_at(places.after):
                value = self.slot.get(build)
            return as_option(value, last.kind) if is_of_last_type else value
        final = self._left_by_last_iteration(forced(self.last))
        if self._surely_runs():
            return final
        if self.initial is None:
            raise Unsupported(f"`{self.name}` has no value if its loop does not run")
        initial, trips = forced(self.initial), places.counter.last - places.counter.first
        if not is_plain(trips):
            raise Unsupported(f"`{self.name}` is needed after a loop whose bounds come from data")
        with build.back_at(places.after):
            return joined(build, non_negative(trips), final, initial)

    def _left_by_last_iteration(self, value: Value) -> Value:
        build, places = self.build, self.places
        at_end: dict[Atom, Affine] = {places.counter: places.counter.last}
        if isinstance(value, Known):
            return value
        if isinstance(value, Items):
            return replace(value, items=tuple(map(self._left_by_last_iteration, value.items)))
        if isinstance(value, Array) and not places.may_stop_early and all(it.is_invariant for it in value.memory.shape):
            return replace(value, shape=substituted(value.shape, at_end), index=substituted(value.index, at_end))
        if not isinstance(value, Scalar) or not is_number(value):
            raise Unsupported(f"{description(value)} from inside a loop is needed after it")
        if value.affine is not None and is_plain(value.affine) and not places.may_stop_early:
            return indexed(value.affine.substitute(at_end), value.kind)
        with build.back_at(places.before):
            slot = Slot(build, form_of(value))
        with build.back_at(places.tail):
            slot.put(build, value)
        with build.back_at(places.after):
            return slot.get(build)


class CarriedLate(Unsupported):
    """After its loop, a variable turns out to need the value from the iteration before."""

    def __init__(self, key: object) -> None:
        super().__init__("a variable is needed after a loop that assigns it only on some paths")
        self.key = key
