"""What a compiler's back end started from: clang's optimised IR, or GCC's last GIMPLE."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from ptxlab.diagnose.subject import Location, Subject
from ptxlab.errors import RowError, UsageError
from ptxlab.modes import Level
from ptxlab.results.folder import Folder
from ptxlab.toolchains import Source

if TYPE_CHECKING:
    from ptxlab.results.frames import Lab


def intermediate(results: Location | Lab, row: str | int, study: Location | None = None) -> str:
    """A row's LLVM IR or GIMPLE, made again from the sources that its folder holds.

    `row` is named as for `diff`. It is an error if the compiler no longer gives the row's PTX.
    """
    subject = Subject.of(results, row, study=study)
    folder = Folder.open(results) if isinstance(results, str | os.PathLike) else results.folder
    benchmark, variant = subject.benchmark, subject.variant
    if benchmark.program:
        raise UsageError(f"{subject.name} is a whole program: run its commands with -save-temps")
    if subject.row.ptx_file and subject.evaluate(metric="status").ptx != folder.ptx(subject.row):
        raise UsageError(
            f"{variant.toolchain} no longer gives the PTX of {subject.name}, which came from "
            f"{subject.row.result.compiler}: build the row again, or use that compiler"
        )
    with benchmark.sources.unpacked() as root:
        source = Source(root / benchmark.sources.kernel, benchmark.defines, subject.row.arch, benchmark.flags)
        try:
            with subject.toolchain.open(source) as unit:
                return unit.intermediate(Level(variant.opt), variant.aggregates)
        except RowError as error:
            raise UsageError(f"{subject.name}: {error}") from None
