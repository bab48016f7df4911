"""The functions and array methods that are modelled. The modules beside this one fill the tables."""

from collections.abc import Callable
from typing import Any, TypeVar

from .builder import Builder
from .numbers import is_number
from .prelude import Known
from .refusal import Unsupported
from .values import Value

Model = Callable[..., Value]
M = TypeVar("M", bound=Model)

# By the function's `id`.
FUNCTIONS: dict[int, Model] = {}
ARRAY_METHODS: dict[str, Model] = {}
ARRAY_ATTRIBUTES: dict[str, Model] = {}


def models(*functions: object, method: str = "", attribute: str = "") -> Callable[[M], M]:
    def register(model: M) -> M:
        FUNCTIONS.update({id(function): model for function in functions})
        for table, name in ((ARRAY_METHODS, method), (ARRAY_ATTRIBUTES, attribute)):
            if name:
                table[name] = model
        return model

    return register


def call_model(build: Builder, name: str, model: Model, arguments: list[Value], keywords: dict[str, Value]) -> Value:
    try:
        return model(build, *arguments, **keywords)
    except TypeError as error:
        # Raised by the call itself, and not from inside the model.
        if error.__traceback__ and error.__traceback__.tb_next is None:
            raise Unsupported(f"`{name}` is not modelled with these arguments") from None
        raise


def in_prelude(build: Builder, function: Callable[..., Any], *operands: Value) -> Known | None:
    """The result of a function without effects, if its operands are invariant numbers or constants."""
    knowns = [it for it in operands if isinstance(it, Known) and (is_number(it) or isinstance(it.hint, type))]
    if len(knowns) < len(operands):
        return None
    return build.prelude.keep_type(build.prelude.call(function, *knowns))
