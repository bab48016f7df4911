"""Expressions, evaluated symbolically."""

import ast

import numpy as np

from . import calls, elementwise, indexing, integers, iteration, numpy_computing, numpy_views, objects, products
from .builder import Cost
from .conditions import both, either, negated
from .frame import Frame
from .joins import joined
from .kinds import BOOL, PY_BOOL
from .library import ARRAY_ATTRIBUTES, ARRAY_METHODS
from .numbers import boolean, fixed_integer, is_number, truth
from .prelude import Known
from .refusal import Unsupported, WouldRaise
from .tree import FALSE, TRUE, Expr
from .values import Array, Items, Method, Scalar, Selection, Slice, Value, description

# Python's spelling, and the ufunc.
_OPERATORS: dict[type[ast.AST], tuple[str, str]] = {
    ast.Add: ("+", "add"),
    ast.Sub: ("-", "subtract"),
    ast.Mult: ("*", "multiply"),
    ast.Div: ("/", "divide"),
    ast.FloorDiv: ("//", "floor_divide"),
    ast.Mod: ("%", "remainder"),
    ast.Pow: ("**", "power"),
    ast.LShift: ("<<", "left_shift"),
    ast.RShift: (">>", "right_shift"),
    ast.BitAnd: ("&", "bitwise_and"),
    ast.BitOr: ("|", "bitwise_or"),
    ast.BitXor: ("^", "bitwise_xor"),
    ast.Eq: ("==", "equal"),
    ast.NotEq: ("!=", "not_equal"),
    ast.Lt: ("<", "less"),
    ast.LtE: ("<=", "less_equal"),
    ast.Gt: (">", "greater"),
    ast.GtE: (">=", "greater_equal"),
    ast.USub: ("-", "negative"),
    ast.UAdd: ("+", "positive"),
    ast.Invert: ("~", "invert"),
}
_SCALAR_ATTRIBUTES = {"real": numpy_views.real_part, "imag": numpy_views.imaginary_part}


def evaluate(frame: Frame, node: ast.expr) -> Value:
    build = frame.build
    match node:
        case ast.Name(name):
            return frame.look_up(name)
        case ast.Constant(constant):
            return build.prelude.constant(constant)
        case ast.BinOp(left, op, right):
            return binary(frame, op, evaluate(frame, left), evaluate(frame, right))
        case ast.UnaryOp(ast.Not(), operand):
            test = negated(condition(frame, operand))
            return build.prelude.constant(test == TRUE) if test in (TRUE, FALSE) else boolean(test, PY_BOOL)
        case ast.UnaryOp(op, operand):
            return _operator(frame, op, evaluate(frame, operand))
        case ast.Subscript(container, key):
            return _subscript(frame, evaluate(frame, container), evaluate(frame, key))
        case ast.Slice(start, stop, step):
            return Slice(*(evaluate(frame, part) if part else None for part in (start, stop, step)))
        case ast.Tuple(parts) | ast.List(parts):
            return Items(tuple(spread(frame, parts)), isinstance(node, ast.List))
        case ast.Attribute(owner, name):
            return _attribute(frame, evaluate(frame, owner), name)
        case ast.Call():
            return calls.call(frame, node)
        case ast.Compare(left, ops, rights):
            return _comparisons(frame, evaluate(frame, left), list(zip(ops, rights, strict=True)))
        case ast.BoolOp(op, operands):
            return _short_circuit(frame, isinstance(op, ast.And), operands)
        case ast.IfExp(test, then, otherwise):
            return _conditional(frame, build.held(condition(frame, test)), then, otherwise)
    raise Unsupported(f"`{_shortened(ast.unparse(node))}` is not modelled")


def _shortened(text: str) -> str:
    return text if len(text) <= 40 else text[:39] + "…"


def spread(frame: Frame, nodes: list[ast.expr]) -> list[Value]:
    values: list[Value] = []
    for node in nodes:
        if isinstance(node, ast.Starred):
            values += iteration.unpacked(frame.build, evaluate(frame, node.value), None)
        else:
            values.append(evaluate(frame, node))
    return values


def condition(frame: Frame, node: ast.expr) -> Expr:
    if not isinstance(node, ast.BoolOp):
        return truth(frame.build, evaluate(frame, node))
    is_and = isinstance(node.op, ast.And)
    test = TRUE if is_and else FALSE
    for operand in node.values:
        goes_on = test if is_and else negated(test)
        if goes_on == FALSE:
            break
        with frame.build.under(goes_on):
            test = (both if is_and else either)(test, frame.build.held(condition(frame, operand)))
    return test


def binary(frame: Frame, op: ast.AST, a: Value, b: Value) -> Value:
    build = frame.build
    if isinstance(op, ast.MatMult):
        return products.matmul(build, elementwise.array_of(a), elementwise.array_of(b))
    if isinstance(op, (ast.Is, ast.IsNot)):
        return build.prelude.constant(_are_identical(frame, a, b) == isinstance(op, ast.Is))
    if isinstance(op, (ast.In, ast.NotIn)):
        return build.prelude.constant((objects.fixed(build, a) in objects.fixed(build, b)) == isinstance(op, ast.In))
    if isinstance(op, (ast.Eq, ast.NotEq)) and not all(is_number(it) or elementwise.is_many(it) for it in (a, b)):
        return build.prelude.constant(_are_equal(frame, a, b) == isinstance(op, ast.Eq))
    if isinstance(op, ast.Add) and isinstance(a, Items) and isinstance(b, Items) and a.is_list == b.is_list:
        return Items(a.items + b.items, a.is_list)
    return _operator(frame, op, a, b)


def _are_identical(frame: Frame, a: Value, b: Value) -> bool:
    if isinstance(a, Known) and isinstance(b, Known):
        return frame.build.prelude.decide(f"{a.code} is {b.code}") if None not in (a.hint, b.hint) else a.hint is b.hint
    if any(isinstance(it, Known) and it.hint is None for it in (a, b)):
        return False
    raise Unsupported("`is` is modelled only on what the loops do not compute")


def _are_equal(frame: Frame, a: Value, b: Value) -> bool:
    if isinstance(a, Items) and isinstance(b, Items) and a.is_list == b.is_list:
        pairs = zip(a.items, b.items, strict=False)
        tests = {truth(frame.build, binary(frame, ast.Eq(), x, y)) for x, y in pairs}
        if tests <= {TRUE, FALSE}:
            return len(a.items) == len(b.items) and FALSE not in tests
    if isinstance(a, Known) and isinstance(b, Known) and not any(isinstance(it.hint, list) for it in (a, b)):
        return bool(objects.fixed(frame.build, a) == objects.fixed(frame.build, b))
    raise Unsupported(f"comparing {description(a)} with {description(b)} is not modelled")


def _operator(frame: Frame, op: ast.AST, *operands: Value) -> Value:
    build, (spelling, name) = frame.build, _OPERATORS[type(op)]
    knowns = [operand for operand in operands if isinstance(operand, Known) and is_number(operand)]
    if len(knowns) < len(operands):
        return elementwise.ufunc(build, name, *operands, is_operator=True)
    build.spend(Cost.STEP)
    result = build.prelude.compute(f"{{}} {spelling} {{}}" if len(knowns) == 2 else spelling + "{}", *knowns)
    if name == "power":
        build.prelude.keep_type(result)
    elif type(result.hint) is int and not result.is_constant:
        result.affine = result.affine or integers.linear_result(build, name, knowns)
    return result


def _comparisons(frame: Frame, left: Value, rest: list[tuple[ast.cmpop, ast.expr]]) -> Value:
    right = evaluate(frame, rest[0][1])
    first = binary(frame, rest[0][0], left, right)
    if len(rest) == 1:
        return first
    test = frame.build.held(truth(frame.build, first))
    if test == FALSE:
        return first
    with frame.build.under(test):
        later = _comparisons(frame, right, rest[1:])
    return _either_value(frame, test, later, first, is_and=True)


def _short_circuit(frame: Frame, is_and: bool, operands: list[ast.expr]) -> Value:
    first = evaluate(frame, operands[0])
    if len(operands) == 1:
        return first
    test = frame.build.held(truth(frame.build, first))
    goes_on = test if is_and else negated(test)
    if goes_on == FALSE:
        return first
    with frame.build.under(goes_on):
        later = _short_circuit(frame, is_and, operands[1:])
    return _either_value(frame, goes_on, later, first, is_and)


def _either_value(frame: Frame, goes_on: Expr, later: Value, first: Value, is_and: bool) -> Value:
    if goes_on == TRUE:
        return later
    if isinstance(first, Scalar) and isinstance(later, Scalar) and first.kinds == later.kinds in ((BOOL,), (PY_BOOL,)):
        return boolean(both(goes_on, later.expr) if is_and else either(negated(goes_on), later.expr), first.kind)
    return joined(frame.build, goes_on, later, first)


def _conditional(frame: Frame, test: Expr, then: ast.expr, otherwise: ast.expr) -> Value:
    if test in (TRUE, FALSE):
        return evaluate(frame, then if test == TRUE else otherwise)
    with frame.build.under(test):
        first = evaluate(frame, then)
    with frame.build.under(negated(test)):
        second = evaluate(frame, otherwise)
    return joined(frame.build, test, first, second)


def _subscript(frame: Frame, container: Value, key: Value) -> Value:
    build = frame.build
    if isinstance(container, Array):
        return indexing.get(build, container, key)
    if isinstance(container, Known) and isinstance(key, Known) and (is_number(key) or type(key.hint) is str):
        return objects.item(build, container, key)
    items = objects.items_of(build, container)
    if items is None:
        raise Unsupported(f"subscripts of {description(container)} are not modelled")
    if isinstance(key, Slice):
        part = slice(*(objects.fixed(build, end) for end in (key.start, key.stop, key.step)))
        is_list = (
            container.is_list
            if isinstance(container, Items)
            else isinstance(container, Known) and type(container.hint) is list
        )
        return Items(items[part], is_list)
    if not isinstance(key, Known):
        raise Unsupported("a list or tuple has a subscript that varies; an array would do")
    if not -len(items) <= (at := fixed_integer(build, key)) < len(items):
        raise WouldRaise("it raises IndexError")
    return items[at]


def _attribute(frame: Frame, owner: Value, name: str) -> Value:
    build = frame.build
    if isinstance(owner, Known):
        if isinstance(owner.hint, np.ufunc) and name == "outer":
            return Method(numpy_computing.ufunc_outer, owner)
        return objects.attribute(build, owner, name)
    if isinstance(owner, Array) and name in ARRAY_ATTRIBUTES:
        return ARRAY_ATTRIBUTES[name](build, owner)
    if isinstance(owner, Array) and name in ARRAY_METHODS:
        return Method(ARRAY_METHODS[name], owner)
    if isinstance(owner, Selection) and name in ("sum", "prod", "mean", "min", "max", "any", "all", "var", "std"):
        return Method(ARRAY_METHODS[name], owner)
    if isinstance(owner, Scalar) and name in _SCALAR_ATTRIBUTES:
        return _SCALAR_ATTRIBUTES[name](build, owner)
    if isinstance(owner, Scalar) and name == "conjugate" and owner.kind.family != "b":
        return Method(numpy_computing.conjugate, owner)
    raise Unsupported(f"`.{name}` of {description(owner)} is not modelled")
