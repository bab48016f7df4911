"""What the user asked of one function."""

import os
from typing import NamedTuple


class Options(NamedTuple):
    eager: bool
    strict: bool
    threads: int | None


def is_set(variable: str) -> bool:
    return os.environ.get(variable, "") not in ("", "0")
