"""Code that hands the values of a trace back to Python."""

from .affine import Affine, Axis
from .builder import Builder
from .kinds import BOOL, Kind
from .prelude import Known, code_of
from .refusal import Unsupported
from .tree import Expr, Memory
from .values import Array, Items, Scalar, Value, description


def result_code(build: Builder, value: Value) -> str:
    """It runs after the nests."""
    if isinstance(value, Known):
        return value.code
    if isinstance(value, Array):
        return array_code(build, value)
    if isinstance(value, Items):
        items = "".join(result_code(build, item) + ", " for item in value.items)
        return f"[{items}]" if value.is_list else f"({items})"
    if not isinstance(value, Scalar):
        raise Unsupported(f"{description(value)} is needed afterwards")
    number = _number_code(build, value.kind, value.parts)
    if value.options:
        low, high = (_typed(build, kind, number + ".real" * (kind.parts < value.kind.parts)) for kind in value.options)
        return f"({high} if {_number_code(build, BOOL, (value.tag,))} else {low})"
    return _typed(build, value.kind, number)


def _typed(build: Builder, kind: Kind, number: str) -> str:
    return f"{build.prelude.constant(kind.python_type).code}({number})"


def _number_code(build: Builder, kind: Kind, parts: tuple[Expr, ...]) -> str:
    memory = Memory(kind.strong, (), (), ())
    for buffer, part in zip(memory.buffers, parts, strict=True):
        build.store(buffer, (), part)
    return f"{memory_code(build, memory)}.item()"


def memory_code(build: Builder, memory: Memory) -> str:
    if not all(extent.is_invariant for extent in memory.shape):
        raise Unsupported("an array whose size changes in a loop is needed afterwards")
    memory.escapes = True
    if not memory.code:
        memory.code = f"m{len(build.allocations)}"
        build.allocations.append(memory)
    return memory.code


def array_code(build: Builder, array: Array) -> str:
    memory = array.memory
    code = memory_code(build, memory)
    if array.is_whole:
        return code
    if len(array.buffers) < len(memory.buffers):
        code += ".imag" if array.buffers[0].part else ".real"
    keys, found = [], []
    for own_axis in range(len(memory.axes)):
        subscript = array.index[memory.axes.index(own_axis)]
        moving = [(atom.number, step) for atom, step in subscript.terms.items() if isinstance(atom, Axis)]
        start = Affine(
            {atom: by for atom, by in subscript.terms.items() if not isinstance(atom, Axis)}, subscript.constant
        )
        if not start.is_invariant or len(moving) > 1 or any(axis in found for axis, _ in moving):
            raise Unsupported("a view that Python cannot take by slicing is needed afterwards")
        if not moving:
            keys.append(code_of(start))
            continue
        ((axis, step),) = moving
        found.append(axis)
        first, length = code_of(start), code_of(_invariant(array.shape[axis]))
        stop = f"{first} + {step} * {length}"
        keys.append(f"slice({first}, {stop} if {stop} >= 0 else None, {step}) if {length} else slice(0)")
    new_axes = [axis for axis in range(array.rank) if axis not in found]
    if any(array.shape[axis] != 1 for axis in new_axes):
        raise Unsupported("a broadcast view is needed afterwards")
    found += new_axes
    code += f"[{''.join(f'({key}), ' for key in keys)}{'None, ' * len(new_axes)}]"
    return code if found == sorted(found) else f"{code}.transpose({[found.index(axis) for axis in range(array.rank)]})"


def _invariant(extent: Affine) -> Affine:
    if not extent.is_invariant:
        raise Unsupported("a view whose size depends on data is needed afterwards")
    return extent
