"""Research toolkit for GCC's and LLVM's nvptx code generation."""

from importlib import import_module
from typing import Any

from ptxlab.errors import Error

__version__ = "0.1.0"

# Public names are imported on first use, so that reading PTX does not pay for NumPy and pandas.
_HOMES = {
    "Case": "ptxlab.lab.case",
    "Lab": "ptxlab.lab.frames",
    "build": "ptxlab.lab.api",
    "compare": "ptxlab.analysis.compare",
    "device_function": "ptxlab.device",
    "diff": "ptxlab.analysis.diff",
    "explain": "ptxlab.analysis.explain",
    "launch": "ptxlab.lab.launch",
    "load": "ptxlab.lab.frames",
    "load_ipython_extension": "ptxlab.analysis.magic",
    "measure": "ptxlab.lab.measuring",
    "new": "ptxlab.lab.scaffold",
    "report": "ptxlab.analysis.report",
    "run": "ptxlab.lab.api",
}
_PACKAGES = ("analysis", "passes", "ptx")

__all__ = ["Error", *_HOMES, *_PACKAGES]


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"ptxlab.{name}")
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'ptxlab' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
