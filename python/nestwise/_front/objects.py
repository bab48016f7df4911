"""The program's objects, as the prelude reads them: arguments, globals, attributes and items."""

import inspect
from types import FunctionType, MemberDescriptorType, ModuleType
from typing import Any

import numpy as np

from .. import _native
from .builder import Builder
from .kinds import OF_TYPE, kind_of_dtype
from .prelude import Known
from .refusal import Unsupported
from .tree import Memory
from .values import Array, Items, Method, Value, description

LONGEST_TUPLE = 32


def read(build: Builder, code: str, name: str = "") -> Value:
    """What `code` gives, which must keep its type."""
    prelude = build.prelude
    known = prelude.evaluate(code)
    if isinstance(known.hint, np.ndarray):
        return _array(build, known, name)
    if isinstance(known.hint, (ModuleType, type, np.ufunc, type(len), type(np.sum))):
        return prelude.constant(prelude.keep_identity(known))
    return prelude.keep_type(known)


def _array(build: Builder, known: Known, name: str) -> Array:
    prelude, array = build.prelude, known.hint
    if same := build.inputs.get(id(array)):
        prelude.require(f"{known.code} is {same.memory.code}")
        return same
    prelude.require(f"{prelude.constant(_native.layout).code}({known.code}) == {_native.layout(array)}")
    kind = kind_of_dtype(array.dtype)
    if not (strides := _native.stride_order(array)):
        raise Unsupported(f"`{name}` is a subclass, or is empty, unaligned, or of no or more than eight dimensions")
    axes, dense = strides
    shape = prelude.evaluate(f"{known.code}.shape")
    extents = [prelude.extent(prelude.evaluate(f"{shape.code}[{axis}]")) for axis in range(array.ndim)]
    memory = Memory(kind, tuple(extents[axis] for axis in axes), tuple(axes), ())
    memory.name, memory.code, memory.is_input, memory.dense = name, known.code, True, dense
    memory.frozen = "" if array.flags.writeable else f"`{name}` is read-only"
    build.inputs[id(array)] = Array.of(memory)
    return build.inputs[id(array)]


def attribute(build: Builder, owner: Known, name: str) -> Value:
    """Only what is read without running the program's code."""
    code, target = f"{owner.code}.{name}", owner.hint
    if isinstance(target, np.ufunc) or type(target) in OF_TYPE or isinstance(target, (np.dtype, np.finfo, np.iinfo)):
        found = build.prelude.compute("{}." + name, owner)
        if callable(found.hint) and not isinstance(found.hint, type):
            raise Unsupported(f"the method `{name}` of {description(owner)} is not modelled")
        return found if found.is_constant else read(build, code, name)
    if isinstance(target, ModuleType):
        return read(build, code, name)
    missing = object()
    static = inspect.getattr_static(target, name, missing)
    lookup: Any = type(target).__getattribute__
    is_own = name in getattr(target, "__dict__", ()) and not isinstance(target, type)
    if static is not missing and not isinstance(lookup, FunctionType):
        if isinstance(static, staticmethod) or (isinstance(target, type) and isinstance(static, FunctionType)):
            return read(build, code, name)
        is_field = isinstance(static, MemberDescriptorType) or name in getattr(type(target), "_fields", ())
        if is_field or not hasattr(type(static), "__get__") or (is_own and not hasattr(type(static), "__set__")):
            return read(build, code, name)
        if isinstance(inspect.unwrap(static), FunctionType) and callable(static):
            function = build.prelude.evaluate(f"{code}.__func__")
            return Method(build.prelude.keep_type(function), owner)
    raise Unsupported(f"reading `{name}` of {description(owner)} runs code that is not modelled")


def item(build: Builder, container: Known, key: Known) -> Value:
    if not (type(container.hint) in (list, dict) or _is_tuple(container)):
        raise Unsupported(f"subscripts of {description(container)} are not modelled")
    return read(build, f"{container.code}[{key.code}]")


def _is_tuple(known: Known) -> bool:
    return isinstance(known.hint, tuple) and type(known.hint).__getitem__ is tuple.__getitem__


def items_of(build: Builder, value: Value) -> tuple[Value, ...] | None:
    """Of a short tuple or list."""
    if isinstance(value, Items):
        return value.items
    if not isinstance(value, Known) or not (type(value.hint) is list or _is_tuple(value)):
        return None
    if len(value.hint) > LONGEST_TUPLE:
        raise Unsupported(f"a list or tuple has more than {LONGEST_TUPLE} items; an array would do")
    build.prelude.require(f"len({value.code}) == {len(value.hint)}")
    return tuple(read(build, f"{value.code}[{at}]") for at in range(len(value.hint)))


def fixed(build: Builder, value: Value | None) -> Any:
    """An option, such as `axis` or `dtype`, which is taken to keep its value."""
    if value is None:
        return None
    if (items := items_of(build, value)) is not None:
        return tuple(fixed(build, part) for part in items)
    if isinstance(value, Known) and (value.is_constant or value.hint is None):
        return value.hint
    if isinstance(value, Known) and isinstance(value.hint, (int, float, str, np.generic, np.dtype)):
        return build.prelude.keep_value(value)
    raise Unsupported(f"{description(value)} stands where a fixed option is needed")
