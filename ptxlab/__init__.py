"""Research toolkit for GCC's and LLVM's nvptx code generation."""

import re
from importlib import import_module
from pathlib import Path

__version__ = "0.2.0"

# Public names are imported on first use, so that reading PTX does not pay for NumPy and pandas.
_STUB = Path(__file__).with_suffix(".pyi").read_text(encoding="utf-8")
_HOMES = {name: home for home, name in re.findall(r"from (\S+) import (\w+)", _STUB)}

__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'ptxlab' has no attribute {name!r}")
    if _HOMES[name] == __name__:
        return import_module(f"ptxlab.{name}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
