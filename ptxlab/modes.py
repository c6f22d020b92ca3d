"""The ways in which a struct or union that is passed by value can reach a kernel."""

from enum import StrEnum


class Aggregates(StrEnum):
    DEFAULT = "default"  # whatever the compiler does by itself
    COPY = "copy"  # in .param, and copied to .local on entry
    BYREF = "byref"  # in .param, and read in place
