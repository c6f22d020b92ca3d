"""What changed between two pieces of PTX: figures, calling conventions and code."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from ptxlab.diagnose.diff.files import diff_modules
from ptxlab.diagnose.diff.listing import CONTEXT_LINES, ListingDiff, ptx_diff, sass_diff
from ptxlab.diagnose.diff.result import Diff
from ptxlab.diagnose.inputs import Input
from ptxlab.errors import UsageError
from ptxlab.ptx import Module

if TYPE_CHECKING:
    from ptxlab.results.frames import Lab

__all__ = ["Diff", "ListingDiff", "diff", "ptx_diff", "sass_diff"]


def diff(
    *subjects: Input | Lab | int,
    sass: bool = False,
    arch: str | None = None,
    context: int | None = CONTEXT_LINES,
    source: bool = False,
    study: str | os.PathLike[str] | None = None,
) -> Diff:
    """Compare two modules, or two rows of results. Print the result, or let Jupyter show it.

        diff("old.ptx", "new.ptx")                  # paths, modules or PTX text
        diff(results, "lookup/gcc", "clang")        # a folder or a Lab; the second row is like the first
        diff(old_results, new_results, "lookup/gcc")

    `sass` compares machine code in place of PTX; modules are then assembled for `arch`. `context` is how many
    equal lines are shown around a change, and None shows all. `source` lists two rows' PTX and SASS under
    their source lines, for which their compilers run again; `study` defines any toolchains of its own.
    """
    modules = [s for s in subjects if isinstance(s, Module | str | os.PathLike) and not _is_results(s)]
    if len(subjects) == len(modules) == 2:
        if source:
            raise UsageError("source lines are for rows of a results folder, which keeps their sources")
        return diff_modules(modules[0], modules[1], sass, arch, context)
    if len(subjects) != 3 or not _is_results(subjects[0]):
        missing = f"{subjects[0]} is not a results folder; " if len(subjects) == 3 else ""
        raise UsageError(
            f"{missing}diff takes two PTX files, a results folder and two rows (such as lookup/gcc and "
            "lookup/clang), or two results folders and one row"
        )
    if arch:
        raise UsageError(
            "rows keep the SASS that they were built with; an architecture is for PTX files only"
        )
    from ptxlab.diagnose.diff.rows import diff_rows
    from ptxlab.results.folder import MANIFEST
    from ptxlab.results.frames import Lab, load

    first, second, last = subjects
    old = first if isinstance(first, Lab) else load(str(first))
    # A row's name may also be a folder here: that of its benchmark.
    if isinstance(second, Lab) or (_is_results(second) and Path(str(second), MANIFEST).exists()):
        new = second if isinstance(second, Lab) else load(str(second))
        return diff_rows(old, str(last), new, "", sass, context, source, study)
    return diff_rows(old, str(second), old, str(last), sass, context, source, study)


def _is_results(subject: object) -> bool:
    if isinstance(subject, str | os.PathLike):
        return os.path.isdir(subject)  # noqa: PTH112 - Path would raise on a module's text
    return hasattr(subject, "folder")
