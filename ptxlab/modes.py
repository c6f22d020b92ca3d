"""The settings that every toolchain takes."""

from enum import StrEnum


class Level(StrEnum):
    """How hard a compiler optimises."""

    O0 = "O0"
    O1 = "O1"
    O2 = "O2"
    O3 = "O3"
    OS = "Os"


class Aggregates(StrEnum):
    """How a struct or union that is passed by value reaches a kernel."""

    DEFAULT = "default"  # whatever the compiler does by itself
    COPY = "copy"  # in .param, and copied to .local on entry
    BYREF = "byref"  # in .param, and read in place
