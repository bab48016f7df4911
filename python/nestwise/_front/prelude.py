"""The Python that runs before the nests: it computes what is invariant, and tests what the trace assumed."""

from collections.abc import Callable
from typing import Any

from .affine import Affine, Apply, Param, affine
from .refusal import Unsupported, WouldRaise

# An axis of at most this length is taken to keep it.
LONGEST_FIXED_AXIS = 5


class Known:
    """A Python object that stays the same while the nests run. `hint` is what it is during the trace."""

    def __init__(self, code: str, hint: Any, is_constant: bool = False) -> None:
        self.code = code
        self.hint = hint
        self.is_constant = is_constant
        self.affine: Affine | None = None


class Prelude:
    """Only code without effects goes in, so it may run early, or in vain."""

    def __init__(self, scope: object) -> None:
        self.constants: dict[str, object] = {}
        self.lines: list[str] = []
        self._values: dict[str, Any] = {"scope": scope}
        self._known: dict[str, Known] = {}
        self._tested: set[str] = set()
        self._sizes: dict[int, Param] = {}
        # The least constant with which each sum of parameters must be non-negative.
        self._size_tests: dict[Affine, int] = {}

    def constant(self, value: object) -> Known:
        if value is None or type(value) is bool or (type(value) is int and abs(value) < 2**64):
            return Known(f"({value!r})", value, True)
        names = (name for name, other in self.constants.items() if other is value)
        name = next(names, f"k{len(self.constants)}")
        self.constants[name] = self._values[name] = value
        return Known(name, value, True)

    def evaluate(self, code: str) -> Known:
        if code not in self._known:
            name = f"v{len(self._known)}"
            self._values[name] = self._try(code)
            self._known[code] = Known(name, self._values[name])
            self.lines.append(f"{name} = {code}")
        return self._known[code]

    def compute(self, template: str, *operands: Known) -> Known:
        """Of constants it gives a constant."""
        code = template.format(*(operand.code for operand in operands))
        if all(operand.is_constant for operand in operands):
            return self.constant(self._try(code))
        return self.evaluate(code)

    def call(self, function: Callable[..., object], *operands: Known) -> Known:
        return self.compute(f"{{}}({', '.join(['{}'] * len(operands))})", self.constant(function), *operands)

    def forget_hints(self) -> None:
        """A trace has cycles, which would keep the program's arrays until the next collection."""
        self._values.clear()
        for known in self._known.values():
            known.hint = None

    def _try(self, code: str) -> Any:
        try:
            return eval(code, self._values)
        except Exception as error:
            raise WouldRaise(f"it raises {type(error).__name__}: {error}") from None

    def require(self, test: str) -> None:
        if test not in self._tested:
            self._tested.add(test)
            self.lines.append(f"if not ({test}): return MISS")

    def decide(self, test: str) -> bool:
        """Takes it to stay as it is now."""
        holds = bool(self._try(test))
        self.require(test if holds else f"not ({test})")
        return holds

    def keep_type(self, known: Known) -> Known:
        if not known.is_constant:
            self.require(f"type({known.code}) is {self.constant(type(known.hint)).code}")
        return known

    def keep_identity(self, known: Known) -> Any:
        if not known.is_constant:
            self.require(f"{known.code} is {self.constant(known.hint).code}")
        return known.hint

    def keep_value(self, known: Known) -> Any:
        if not known.is_constant:
            if known.hint != known.hint:
                raise Unsupported("a value that must stay the same is NaN")
            self.require(f"{known.code} == {self.constant(known.hint).code}")
        return known.hint

    def size(self, code: str, hint: int, least: int | None = None) -> Affine:
        """Sizes that are equal now are taken to stay equal, which makes for simpler nests."""
        if hint <= LONGEST_FIXED_AXIS:
            return affine(Param(code, hint, least))
        param = self._sizes.setdefault(hint, Param(code, hint, least))
        if param.code != code:
            self.require(f"{code} == {param.code}")
        return affine(param)

    def extent(self, known: Known) -> Affine:
        if known.hint <= LONGEST_FIXED_AXIS:
            return affine(int(self.keep_value(known)))
        return self.size(known.code, known.hint, least=2)

    def require_non_negative(self, value: Affine) -> None:
        leasts = [atom.least if isinstance(atom, Param) and by > 0 else None for atom, by in value.terms.items()]
        bounds = [least * by for least, by in zip(leasts, value.terms.values(), strict=True) if least is not None]
        if len(bounds) < len(leasts) or sum(bounds) + value.constant < 0:
            terms = Affine(value.terms)
            self._size_tests[terms] = min(value.constant, self._size_tests.get(terms, value.constant))

    def size_tests(self) -> list[str]:
        tests = self._size_tests.items()
        return [f"if {code_of(terms)} < {-constant}: return MISS" for terms, constant in tests]

    def known_of(self, value: Affine) -> Known:
        """`value` is invariant."""
        known = self.evaluate(code_of(value)) if value.terms else self.constant(value.constant)
        known.affine = value
        return known


def code_of(value: Affine) -> str:
    terms = []
    for atom, factor in value.terms.items():
        if isinstance(atom, Apply):
            template = {"div": "({} // {})", "select": "({1} if {0} >= 0 else {2})"}.get(atom.op)
            code = (template or atom.op + "({}, {})").format(*map(code_of, atom.operands))
        else:
            assert isinstance(atom, Param)
            code = atom.code
        terms.append(code if factor == 1 else f"{factor} * {code}")
    if value.constant or not terms:
        terms.append(str(value.constant))
    return f"({' + '.join(terms)})"
