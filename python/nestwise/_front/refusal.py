"""Why some code stays Python."""


class Unsupported(Exception):
    """Code that nestwise does not model. Users see it only under `strict=True`."""

    def __init__(self, reason: str, line: int = 0) -> None:
        super().__init__(reason)
        self.reason = reason
        self.line = line

    def __str__(self) -> str:
        return f"line {self.line}: {self.reason}" if self.line else self.reason


class WouldRaise(Unsupported):
    """Python raises an error on these values, and perhaps not on the next."""


class Unbound(Unsupported):
    def __init__(self, variable: str) -> None:
        super().__init__(f"`{variable}` may be read before it has a value")
        self.variable = variable
