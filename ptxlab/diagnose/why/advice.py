"""What the author of a whole program should know beside the cures."""

from collections.abc import Iterator, Sequence

from ptxlab.diagnose.why.cures import MOST, QuickSearch, Search
from ptxlab.diagnose.why.edits import EDITS
from ptxlab.diagnose.why.gap import Gap, libgomp_cost
from ptxlab.diagnose.why.remedies import Cure
from ptxlab.display.words import listed


def advice(gap: Gap, search: Search, best: Sequence[Cure]) -> Iterator[str]:
    """`best` has the cures, or else the set that came nearest to being one."""
    benchmark, is_cured = gap.slow.subject.benchmark, any(cure.closes > MOST for cure in best)
    used = dict.fromkeys(name for cure in best for name in cure.edits)
    for edit in map(EDITS.__getitem__, used):
        how = edit.how.format(places=listed(map(str, edit.places(benchmark))))
        yield f"{how} ptxlab has checked the results only with the program's small arguments."
    yield from search.failed_edits()
    if not is_cured and benchmark.program and (share := libgomp_cost(gap.slow) / gap.slow.cost) > MOST:
        small = (
            " Starting teams costs as much for a small problem as for a large one. If your real runs are "
            "larger, build again with their arguments as --time-args."
        )
        is_small = benchmark.program.time_args == benchmark.program.args
        yield f"{share:.0%} of the cost is in libgomp, which no flag or pass changes.{small * is_small}"
    if isinstance(search, QuickSearch) and not (is_cured and best[0].remedy.size == 1):
        yield "--thorough tries each pass and more flags, and finds the smallest set. It can take minutes."
