"""What NumPy's functions compute on numbers of one type."""

import math
from collections.abc import Callable

from .conditions import both, either, negated
from .kinds import Kind
from .numbers import wrapped
from .refusal import Unsupported
from .tree import FALSE, TRUE, Expr, apply, compare, const, convert, select

Parts = tuple[Expr, ...]

COMPARISONS = {
    "equal": "eq",
    "not_equal": "ne",
    "less": "lt",
    "less_equal": "le",
    "greater": "gt",
    "greater_equal": "ge",
}
_NAMED_ALIKE = (
    "sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh "
    "floor ceil trunc rint hypot fmod copysign fmin fmax"
)
# By NumPy's name, the C library's.
LIBM = {
    **{name: name for name in _NAMED_ALIKE.split()},
    **{"arc" + name: "a" + name for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2")},
    "power": "pow",
    "float_power": "pow",
}
_PLAIN = {"add": "add", "subtract": "sub", "multiply": "mul", "negative": "neg"}
_BITWISE = {"bitwise_and": "and", "bitwise_or": "or", "bitwise_xor": "xor"}


def compute(name: str, kind: Kind, operands: list[Parts], is_in_array: bool) -> Parts:
    """Over arrays, NumPy has vector versions of the C library, so we may use ours."""
    firsts = [parts[0] for parts in operands]
    result: Parts | Expr | None
    if name in ("positive", "conjugate") and kind.family != "c":
        result = firsts[0]
    elif kind.family == "c":
        result = _of_complex(name, operands, is_in_array)
    elif name in COMPARISONS:
        result = compare(COMPARISONS[name], *firsts)
    elif kind.family == "b":
        result = _of_booleans(name, *firsts)
    elif kind.family == "f":
        result = _of_floats(name, firsts, is_in_array)
    else:
        result = _of_integers(name, kind, *firsts)
    if result is None:
        raise Unsupported(f"`{name}` of {kind.dtype} is not modelled")
    return (result,) if isinstance(result, Expr) else result


def libm(name: str, *operands: Expr, is_in_array: bool = False) -> Expr:
    return apply(name + ".ignore_errno" + ".approximate" * is_in_array, *operands)


def is_nan(value: Expr) -> Expr:
    return compare("ne", value, value)


def is_finite(value: Expr) -> Expr:
    return compare("lt", apply("abs", value), const(value.ty, math.inf))


def _of_booleans(name: str, a: Expr, b: Expr = FALSE) -> Expr | None:
    if name in ("add", "maximum", "bitwise_or", "logical_or"):
        return apply("or", a, b)
    if name in ("multiply", "minimum", "bitwise_and", "logical_and"):
        return apply("and", a, b)
    if name in ("bitwise_xor", "logical_xor"):
        return apply("xor", a, b)
    return negated(a) if name in ("invert", "logical_not") else a if name == "absolute" else None


def _of_integers(name: str, kind: Kind, a: Expr, b: Expr = FALSE) -> Expr | None:
    def number(value: int) -> Expr:
        return const(a.ty, value)

    if name in ("isnan", "isinf", "isfinite"):
        return TRUE if name == "isfinite" else FALSE
    if name in ("floor", "ceil", "trunc") or (name == "absolute" and kind.family == "u"):
        return a
    if name in _BITWISE:
        return apply(_BITWISE[name], a, b)
    if name in ("minimum", "maximum", "fmin", "fmax"):
        return apply("min" if "min" in name else "max", a, b)
    if name == "sign":
        return convert(apply("sub", compare("gt", a, number(0)), compare("lt", a, number(0))), a.ty)
    if name in _PLAIN:
        result = apply(_PLAIN[name], *[a, b][: 1 if name == "negative" else 2])
    elif name in ("absolute", "square"):
        result = apply("abs", a) if name == "absolute" else apply("mul", a, a)
    elif name == "invert":
        result = apply("sub", apply("neg", a), number(1))
    elif name in ("left_shift", "right_shift"):
        bits = 8 * kind.size
        is_short = both(compare("ge", b, number(0)), compare("lt", b, number(bits)))
        is_short = (TRUE if 0 <= int(b.text) < bits else FALSE) if b.op == "const" else is_short
        keeps_sign = name == "right_shift" and kind.family == "i"
        beyond = apply("shr", a, number(bits - 1)) if keeps_sign else number(0)
        result = select(is_short, apply("shl" if name == "left_shift" else "shr", a, b), beyond)
    elif name in ("floor_divide", "remainder"):
        result = _floored(name, kind, a, b)
    else:
        return None
    return wrapped(result, kind)


def _floored(name: str, kind: Kind, a: Expr, b: Expr) -> Expr:
    """The processor's division rounds towards zero, and traps on 0 and -1."""
    zero, minus_one = const(a.ty, 0), const(a.ty, -1)
    divisor = int(b.text) if b.op == "const" else None
    if divisor and divisor > 0 and divisor.bit_count() == 1:
        if name == "remainder":
            return apply("and", a, const(a.ty, divisor - 1))
        return apply("shr", a, const(a.ty, divisor.bit_length() - 1))
    rest = apply("rem", a, b)
    result = rest if name == "remainder" else apply("div", a, b)
    if kind.family == "i":
        is_off = apply("and", compare("ne", rest, zero), compare("lt", apply("xor", rest, b), zero))
        result = apply("add", result, select(is_off, b if name == "remainder" else minus_one, zero))
    if divisor not in (None, 0, -1):
        return result
    if kind.family == "i":
        result = select(compare("eq", b, minus_one), zero if name == "remainder" else apply("neg", a), result)
    return select(compare("eq", b, zero), zero, result)


def _of_floats(name: str, operands: list[Expr], is_in_array: bool) -> Expr | None:
    a, b = operands[0], operands[-1]

    def number(value: float) -> Expr:
        return const(a.ty, value)

    if name in _PLAIN:
        return apply(_PLAIN[name], *operands)
    if name in LIBM:
        return libm(LIBM[name], *operands, is_in_array=is_in_array)
    formulas: dict[str, Callable[[], Expr]] = {
        "divide": lambda: apply("div", a, b),
        "reciprocal": lambda: apply("div", number(1), a),
        "square": lambda: apply("mul", a, a),
        "absolute": lambda: apply("abs", a),
        "fabs": lambda: apply("abs", a),
        "minimum": lambda: _extreme("min", a, b),
        "maximum": lambda: _extreme("max", a, b),
        "isnan": lambda: is_nan(a),
        "isinf": lambda: compare("eq", apply("abs", a), number(math.inf)),
        "isfinite": lambda: is_finite(a),
        "sign": lambda: select(
            compare("gt", a, number(0)), number(1), select(compare("lt", a, number(0)), number(-1), apply("abs", a))
        ),
        "deg2rad": lambda: apply("mul", a, number(math.pi / 180)),
        "radians": lambda: apply("mul", a, number(math.pi / 180)),
        "rad2deg": lambda: apply("mul", a, number(180 / math.pi)),
        "degrees": lambda: apply("mul", a, number(180 / math.pi)),
        "remainder": lambda: _float_division(a, b)[1],
        "floor_divide": lambda: _float_division(a, b)[0],
    }
    return formulas[name]() if name in formulas else None


def _extreme(op: str, a: Expr, b: Expr) -> Expr:
    """A NaN wins. `op` gives its second operand when either is one."""
    if b.op == "const" and b.text != "nan":
        return apply(op, b, a)
    return select(is_nan(a), a, apply(op, a, b))


def _float_division(a: Expr, b: Expr) -> tuple[Expr, Expr]:
    zero, one = const(a.ty, 0), const(a.ty, 1)
    rest = libm("fmod", a, b)
    has_rest = compare("ne", rest, zero)
    is_off = both(has_rest, compare("ne", compare("lt", b, zero), compare("lt", rest, zero)))
    remainder = select(is_off, apply("add", rest, b), select(has_rest, rest, libm("copysign", zero, b)))
    near = apply("sub", apply("div", apply("sub", a, rest), b), select(is_off, one, zero))
    whole = libm("floor", near)
    rounded = select(compare("gt", apply("sub", near, whole), const(a.ty, 0.5)), apply("add", whole, one), whole)
    quotient = select(compare("ne", near, zero), rounded, libm("copysign", zero, apply("div", a, b)))
    return select(compare("eq", b, zero), apply("div", a, b), quotient), remainder


def _of_complex(name: str, operands: list[Parts], is_in_array: bool) -> Parts | Expr | None:
    (a, b), (c, d) = operands[0], operands[-1]
    if name in ("add", "subtract"):
        return apply(_PLAIN[name], a, c), apply(_PLAIN[name], b, d)
    if name in ("multiply", "square"):
        real = apply("sub", apply("mul", a, c), apply("mul", b, d))
        return real, apply("add", apply("mul", a, d), apply("mul", b, c))
    if name in ("negative", "conjugate", "positive"):
        return apply("neg", a) if name == "negative" else a, b if name == "positive" else apply("neg", b)
    if name in ("equal", "not_equal"):
        equal = apply("and", compare("eq", a, c), compare("eq", b, d))
        return equal if name == "equal" else negated(equal)
    if name == "absolute":
        return _modulus(a, b) if is_in_array else libm("hypot", a, b)
    return _complex_quotient(a, b, c, d) if name == "divide" else None


def _modulus(a: Expr, b: Expr) -> Expr:
    """Scaled by the larger part, so that it does not overflow."""
    a, b, infinity = apply("abs", a), apply("abs", b), const(a.ty, math.inf)
    larger, smaller = apply("max", a, b), apply("min", b, a)
    ratio = apply("div", smaller, select(compare("eq", larger, const(a.ty, 0)), const(a.ty, 1), larger))
    modulus = apply("mul", larger, libm("sqrt", apply("add", apply("mul", ratio, ratio), const(a.ty, 1))))
    return select(either(compare("eq", a, infinity), compare("eq", b, infinity)), infinity, modulus)


def _complex_quotient(a: Expr, b: Expr, c: Expr, d: Expr) -> Parts:
    """Smith's method."""
    is_flat = compare("ge", apply("abs", c), apply("abs", d))
    large, small = select(is_flat, c, d), select(is_flat, d, c)
    ratio = apply("div", small, large)
    scale = apply("div", const(a.ty, 1), apply("add", large, apply("mul", small, ratio)))
    a_part, b_part = apply("mul", a, ratio), apply("mul", b, ratio)
    real = select(is_flat, apply("add", a, b_part), apply("add", a_part, b))
    imaginary = select(is_flat, apply("sub", b, a_part), apply("sub", b_part, a))
    is_zero = both(is_flat, compare("eq", large, const(a.ty, 0)))
    pairs = ((a, real), (b, imaginary))
    return tuple(select(is_zero, apply("div", x, apply("abs", large)), apply("mul", y, scale)) for x, y in pairs)
