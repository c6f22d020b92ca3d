"""Which changes to GCC's nvptx back end would pay, and how near they bring GCC to clang."""

from scripts.studies.proposals.drawing import figure
from scripts.studies.proposals.evidence import against_clang, by_workload, descriptions, each_pass
from scripts.studies.proposals.listing import PAGE, page, ranked_list
from scripts.studies.proposals.sentences import answer, finding

__all__ = [
    "PAGE", "against_clang", "answer", "by_workload", "descriptions", "each_pass", "figure", "finding",
    "page", "ranked_list",
]  # fmt: skip
