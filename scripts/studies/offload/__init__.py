"""GCC against clang on whole OpenMP programs: the runtime, the soft stack, `simd`, frames and calls."""

from scripts.studies.offload.drawing import figure
from scripts.studies.offload.sentences import answer, finding

__all__ = ["answer", "figure", "finding"]
