"""Where paths meet."""

from .builder import Builder
from .frame import Deferred, Variables, forced, lost
from .numbers import is_number, scalar
from .prelude import Known
from .refusal import Unsupported
from .tree import Expr
from .unions import chosen
from .values import Items, Value


def joined(build: Builder, test: Expr, a: Value, b: Value) -> Value:
    """`a if test else b`."""
    if a is b or (isinstance(a, Known) and isinstance(b, Known) and a.code == b.code):
        return a
    if is_number(a) and is_number(b):
        return build.hold(chosen(build, test, scalar(build, a), scalar(build, b)))
    if isinstance(a, Items) and isinstance(b, Items) and (len(a.items), a.is_list) == (len(b.items), b.is_list):
        return Items(tuple(joined(build, test, x, y) for x, y in zip(a.items, b.items, strict=True)), a.is_list)
    raise Unsupported("a condition on data or on a loop counter chooses between things other than numbers")


def joined_variables(build: Builder, test: Expr, a: Variables, b: Variables) -> Variables:
    here = build.bookmark()

    def join(name: str) -> Value | Deferred:
        if name not in a or name not in b:
            return lost(f"`{name}` gets a value only on some paths")

        def make() -> Value:
            first, second = forced(a[name]), forced(b[name])
            with build.back_at(here):
                return joined(build, test, first, second)

        return a[name] if a[name] is b[name] else Deferred(make)

    return {name: join(name) for name in a | b}
