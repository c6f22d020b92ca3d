"""What a program's launches executed, for the row and for each kernel."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from ptxlab import cpu
from ptxlab.pipeline.programs.counting import WHOLE
from ptxlab.pipeline.programs.sampling import Counted, Launches, hazards, share
from ptxlab.pipeline.task import Draft
from ptxlab.toolchains.offload.figures import Totals


def add_counts(draft: Draft, checked: Launches, counted: Counted, runtime_lines: Sequence[int] = ()) -> None:
    if counted.launches:
        draft.add_launches([_as_whole(launch.counts) for launch in counted.launches])
        _add_totals(draft, counted, runtime_lines)
    seen = (*hazards(checked), *counted.hazards)
    draft.update(
        hazards=tuple(map(str, seen)) if checked or counted.launches else None,
        note="\n".join(filter(None, [draft.result.note, counted.refusal])),
    )


def _as_whole(counts: cpu.Counts) -> cpu.Counts:
    """The model takes a kernel's launch for a part of a larger one, with which it shares some sectors."""
    assert counts.profile
    footprint = replace(counts.profile.footprint, read_shared=0, written_shared=0)
    return replace(counts, profile=replace(counts.profile, footprint=footprint))


def _add_totals(draft: Draft, counted: Counted, runtime_lines: Sequence[int]) -> None:
    by_kernel = {
        name: own
        for name, entry in draft.result.entries.items()
        if (own := [launch for launch in counted.launches if launch.kernel == entry])
    }
    in_runtime = cache(partial(_executed_on, np.array(runtime_lines, np.int64)))
    totals = {
        name: Totals(
            len(own),
            sum(launch.counts.threads for launch in own),
            sum(launch.counts.instructions for launch in own),
            sum(in_runtime(launch.counts.profile) for launch in own),
            shlex.join(counted.args),
            share(own),
        )
        for name, own in {WHOLE: counted.launches, **by_kernel}.items()
    }
    draft.add_figures("totals", totals.pop(WHOLE), totals)


def _executed_on(lines: np.ndarray, profile: cpu.Profile | None) -> int:
    if profile is None or not lines.size:
        return 0
    tallies = profile.lines()
    return int(tallies["threads"][np.isin(tallies["line"], lines)].sum())
