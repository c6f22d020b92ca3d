"""What a program's launches executed, for the row and for each kernel."""

from collections.abc import Sequence
from functools import cache, partial

import numpy as np

from ptxlab import cpu
from ptxlab.hosting import Launched
from ptxlab.pipeline.programs.counting import WHOLE
from ptxlab.pipeline.task import Draft
from ptxlab.toolchains.offload.figures import Totals


def add_counts(
    draft: Draft, launches: Sequence[Launched[cpu.Counts]], runtime_lines: Sequence[int] = ()
) -> None:
    by_kernel = {
        name: own
        for name, entry in draft.result.entries.items()
        if (own := [launch for launch in launches if launch.kernel == entry])
    }
    groups = {WHOLE: launches, **by_kernel}
    sums = {name: sum((launch.counts for launch in own), cpu.Counts()) for name, own in groups.items()}
    draft.add_launches([launch.counts for launch in launches])
    in_runtime = cache(partial(_executed_on, np.array(runtime_lines, np.int64)))
    totals = {
        name: Totals(
            len(own),
            sums[name].threads,
            sums[name].instructions,
            sum(in_runtime(launch.counts.profile) for launch in own),
        )
        for name, own in groups.items()
    }
    draft.add_figures("totals", totals.pop(WHOLE), totals)


def _executed_on(lines: np.ndarray, profile: cpu.Profile | None) -> int:
    if profile is None or not lines.size:
        return 0
    tallies = profile.lines()
    return int(tallies["threads"][np.isin(tallies["line"], lines)].sum())
