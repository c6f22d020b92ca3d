"""Which two rows to explain, where the user has named fewer."""

from ptxlab.diagnose.diff.selection import matching, only_one
from ptxlab.diagnose.subject import key_of, row_of
from ptxlab.errors import UsageError
from ptxlab.results import times
from ptxlab.results.folder import Folder
from ptxlab.results.records import KEY


def widest_gap(folder: Folder, selector: str | int | None) -> tuple[int, int]:
    """The positions of the slowest row that `selector` fits, and of the fastest other toolchain's like it."""
    keys, shared = [key_of(row) for row in folder.rows], [name for name in KEY if name != "toolchain"]
    if isinstance(selector, int) or (selector or "").isdecimal():
        named = [key_of(row_of(folder, selector or 0))]
    else:
        named = [dict(key) for key in matching(keys, selector or "")]
        only_one(named, selector or "", shared)
    alike = [at for at, key in enumerate(keys) if all(key[name] == named[0][name] for name in shared)]
    costs = {
        at: result.figures.predicted.cost
        for at in alike
        if (result := folder.rows[at].result).figures.predicted and result.status.has_code
    }
    joined = times.join(folder).columns
    timed = {at: time for at in costs if isinstance(time := joined[at].get("time_us"), float)}
    ranked = sorted(costs, key=(timed if timed.keys() == costs.keys() else costs).__getitem__)
    wanted = [at for at in ranked if keys[at] in named]
    if not wanted or len(ranked) < 2:
        rows = (folder.rows[at] for at in alike if at not in costs)
        lacking = "".join(f" {row.name} is {row.result.status}, and has none." for row in rows)
        raise UsageError(
            f"{named[0]['benchmark']} needs rows of two toolchains with a cost.{lacking} "
            "To compare two rows that differ in another way, name both."
        )
    return wanted[-1], next(at for at in ranked if at != wanted[-1])
