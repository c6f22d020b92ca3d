"""What changed between two pieces of PTX: figures, calling conventions and code."""

from ptxlab.analysis.diff.listing import ListingDiff, ptx_diff, sass_diff

__all__ = ["ListingDiff", "ptx_diff", "sass_diff"]
