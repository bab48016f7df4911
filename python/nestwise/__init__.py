"""A loop optimizer for numerical Python. See `jit`."""

from ._front.refusal import Unsupported
from ._jit import Jitted, jit

__all__ = ["Jitted", "Unsupported", "jit"]
