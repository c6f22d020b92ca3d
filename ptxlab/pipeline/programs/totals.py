"""What a program's launches executed, for the row and for each kernel."""

from collections.abc import Sequence

from ptxlab import cpu
from ptxlab.hosting import Launched
from ptxlab.pipeline.programs.counting import WHOLE
from ptxlab.pipeline.task import Draft
from ptxlab.toolchains.offload.figures import Totals


def add_counts(draft: Draft, launches: Sequence[Launched[cpu.Counts]]) -> None:
    by_kernel = {
        name: own
        for name, entry in draft.result.entries.items()
        if (own := [launch for launch in launches if launch.kernel == entry])
    }
    groups = {WHOLE: launches, **by_kernel}
    sums = {name: sum((launch.counts for launch in own), cpu.Counts()) for name, own in groups.items()}
    executed = {name: counts.per_thread() for name, counts in sums.items()}
    draft.add_figures("executed", executed.pop(WHOLE), executed)
    totals = {name: Totals(len(groups[name]), own.threads, own.instructions) for name, own in sums.items()}
    draft.add_figures("totals", totals.pop(WHOLE), totals)
