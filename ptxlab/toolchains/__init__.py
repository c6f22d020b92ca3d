"""The compilers, one to a folder behind the protocol of base.py, and the assembler."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "AGGREGATE_MODES", "KINDS", "OLDEST_ARCH", "OPT_LEVELS", "SUFFIXES", "Code", "Language", "Source",
    "Toolchain", "configured", "define", "kernels_named", "resolve", "source_name", "usual",
]  # fmt: skip

# The names are imported on first use, so that running a tool does not pay for importing every compiler.
if TYPE_CHECKING:
    from ptxlab.toolchains.kinds import (
        AGGREGATE_MODES,
        KINDS,
        OLDEST_ARCH,
        OPT_LEVELS,
        SUFFIXES,
        Code,
        Language,
        Source,
        Toolchain,
        configured,
        define,
        kernels_named,
        resolve,
        source_name,
        usual,
    )
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module("ptxlab.toolchains.kinds"), name)
