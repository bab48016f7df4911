"""The types of numbers: NumPy's, and Python's own, which NumPy calls weak."""

from typing import Any, NamedTuple

import numpy as np

from .refusal import Unsupported


class Kind(NamedTuple):
    # NumPy's letter: b, i, u, f or c.
    family: str
    size: int
    is_weak: bool = False

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(f"{self.family}{self.size}")

    @property
    def strong(self) -> "Kind":
        return Kind(self.family, self.size)

    @property
    def real(self) -> "Kind":
        return Kind("f", self.size // 2, self.is_weak) if self.family == "c" else self

    @property
    def parts(self) -> int:
        return 2 if self.family == "c" else 1

    @property
    def is_integer(self) -> bool:
        return self.family in "biu"

    @property
    def stored(self) -> str:
        """The type of one part in memory."""
        return "u8" if self.family == "b" else f"{self.real.family}{8 * self.real.size}"

    @property
    def register(self) -> str:
        return "i32" if self.size < 4 else self.stored

    @property
    def limits(self) -> tuple[int, int]:
        """The integers that it holds without a gap."""
        if not self.is_integer:
            exact = 2**24 if self.real.size == 4 else 2**53
            return -exact, exact
        bits = 1 if self.family == "b" else 8 * self.size
        return (-(1 << bits - 1), (1 << bits - 1) - 1) if self.family == "i" else (0, (1 << bits) - 1)

    @property
    def python_type(self) -> type:
        return {"b": bool, "i": int, "f": float, "c": complex}[self.family] if self.is_weak else self.dtype.type


BOOL, I32, I64, F64, C128 = Kind("b", 1), Kind("i", 4), Kind("i", 8), Kind("f", 8), Kind("c", 16)
PY_BOOL, PY_INT, PY_FLOAT, PY_COMPLEX = (kind._replace(is_weak=True) for kind in (BOOL, I64, F64, C128))

_OF_DTYPE = {np.dtype(code): Kind(np.dtype(code).kind, np.dtype(code).itemsize) for code in "?bBhHiIlLfdFD"}
OF_TYPE: dict[type, Kind] = {
    kind.python_type: kind for kind in [PY_BOOL, PY_INT, PY_FLOAT, PY_COMPLEX, *_OF_DTYPE.values()]
}


def kind_of_dtype(dtype: np.dtype[Any]) -> Kind:
    if dtype not in _OF_DTYPE:
        raise Unsupported(f"the type {dtype} is not modelled")
    return _OF_DTYPE[dtype]


def promoted(*kinds: Kind) -> Kind:
    """As NumPy promotes them."""
    return kind_of_dtype(np.result_type(*(kind.python_type() if kind.is_weak else kind.dtype for kind in kinds)))
