"""The root of ptxlab's errors, here because this package imports no other part of ptxlab."""


class Error(Exception):
    """Base of every error that ptxlab means to raise."""


class ParseError(Error):
    """Text that is not PTX. `line` and `column` count from 1."""

    def __init__(self, reason: str, source: str, line: int, column: int) -> None:
        super().__init__(reason, source, line, column)
        self.reason, self.source, self.line, self.column = reason, source, line, column

    def __str__(self) -> str:
        return f"{self.source}:{self.line}:{self.column}: {self.reason}"
