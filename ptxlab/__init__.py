"""Research toolkit for GCC's and LLVM's nvptx code generation."""

from importlib import import_module
from typing import Any

from ptxlab.errors import Error

__version__ = "0.2.0"

# Public names are imported on first use, so that reading PTX does not pay for NumPy and pandas.
_HOMES = {
    "Variant": "ptxlab.results.records",
    "evaluate": "ptxlab.pipeline.api",
    "pack": "ptxlab.results.folder",
    "Case": "ptxlab.benchmarks.case",
    "Lab": "ptxlab.results.frames",
    "bisect": "ptxlab.diagnose.bisect",
    "build": "ptxlab.pipeline.api",
    "calibrate": "ptxlab.pipeline.calibrating",
    "compare": "ptxlab.analysis.compare",
    "device_function": "ptxlab.toolchains.numba.exports",
    "diff": "ptxlab.diagnose.diff",
    "explain": "ptxlab.diagnose.explain",
    "intermediate": "ptxlab.diagnose.intermediate",
    "launch": "ptxlab.benchmarks.launch",
    "lines": "ptxlab.diagnose.lines.table",
    "load": "ptxlab.results.frames",
    "load_ipython_extension": "ptxlab.diagnose.magic",
    "measure": "ptxlab.pipeline.measuring",
    "new": "ptxlab.benchmarks.scaffold",
    "reduce": "ptxlab.diagnose.reduce",
    "report": "ptxlab.analysis.report",
    "run": "ptxlab.pipeline.api",
    "why": "ptxlab.diagnose.why",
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
