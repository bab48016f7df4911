"""What compiled code must know of the process around it, and what it leaves behind."""

import atexit
import contextvars
import signal
import threading
from functools import lru_cache
from weakref import WeakSet

import numpy as np

from . import _native

programs: WeakSet[_native.Program] = WeakSet()


@atexit.register
def _record_outcomes() -> None:
    for program in [*programs]:
        program.flush()
    _native.maintain_store()


def is_interruptible() -> bool:
    """Another handler of Ctrl-C may return, and a nest that has been left cannot go on."""
    is_main = threading.current_thread() is threading.main_thread()
    return is_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler


def _error_state_variable() -> contextvars.ContextVar[object]:
    with np.errstate(all="ignore"):
        (variable,) = contextvars.copy_context()
    return variable


# Reading it is far quicker than `np.geterr`.
error_state = contextvars.Context().run(_error_state_variable)


@lru_cache(maxsize=1)
def acts_on_errors(state: object) -> bool:
    """Whether `np.errstate` asks for more than warnings, which only NumPy can give at the right moment."""
    return not set(np.geterr().values()) <= {"warn", "ignore"}
