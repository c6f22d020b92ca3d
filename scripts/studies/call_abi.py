"""How arguments and results cross a call: Numba's two ABIs, and GCC's structs against `.param`."""

from __future__ import annotations

from ptxlab.analysis import captions, plots, tables
from ptxlab.analysis.captions import Labels
from ptxlab.analysis.compare import COST, TIME
from ptxlab.analysis.pairing import USABLE
from ptxlab.analysis.subset import subset, with_rows
from ptxlab.display.words import listed
from ptxlab.results.frames import Lab
from scripts.studies import figures
from scripts.studies.compilers import GCC, REFERENCE
from scripts.studies.prose import Effect, Prose, Question, answered, claim, code, paragraph

_ABIS = {"native": "callee in C", "c": "C ABI", "numba": "Numba ABI"}
_PASS, _BOTH = "param-aggregates", "param-aggregates+promote-frame"


def against_c_abi(lab: Lab, abi: str) -> Question:
    """The points of the Numba sweeps that have one ABI, against those that have the C ABI."""

    def points(parameter: str) -> Lab:
        rows = subset(lab, "numba", passes="none", parameter=parameter).variants
        return with_rows(lab, rows.assign(benchmark=rows["family"]))

    return Question(points("c"), new=points(abi))


def by_abi(lab: Lab, metric: str) -> tables.Table:
    numba = subset(lab, "numba", passes="none", status=USABLE)
    rows = numba.variants
    rows = rows.assign(caller=rows["toolchain"].map(Labels(lab).compiler), abi=rows["parameter"].map(_ABIS))
    frame = rows.pivot(index=["family", "caller"], columns="abi", values=metric)
    return tables.from_frame(numba, f"{captions.title(metric)} with each kind of callee", frame)


def struct_calls(lab: Lab) -> Lab:
    """The kernels in which GCC passes or returns a struct that could go in `.param`."""
    rows = subset(lab, toolchain=GCC, passes=_PASS).variants
    return subset(lab, benchmark=rows["benchmark"][rows["pass_sites"] > 0])


def _to_clang(lab: Lab, metric: str, chain: str) -> Effect:
    calls = subset(struct_calls(lab), toolchain=[GCC, REFERENCE])
    return Question(calls, {"toolchain": REFERENCE, "passes": "none"}).of(metric, toolchain=GCC, passes=chain)


@answered
def answer(lab: Lab) -> Prose:
    numba = against_c_abi(lab, "numba").of(TIME, toolchain=REFERENCE)
    *others, worst = numba.singles.index
    time, cost = (_to_clang(lab, metric, "none") for metric in (TIME, COST))
    gcc = Question(subset(struct_calls(lab), toolchain=GCC), {"passes": "none"})
    moved, promoted = (gcc.of(TIME, passes=chain) for chain in (_PASS, _BOTH))
    cured = promoted.singles[promoted.singles < 0.9]
    uncured = promoted.singles.index.difference(cured.index)
    return Prose(
        [
            "These are a handful of kernels that were written to make calls, so their ratios are given one "
            "by one, and say little of programs at large.",
            paragraph(
                claim(
                    worst == "numba_loop" and numba.on(worst) > 1.5 and numba.singles[others].max() < 1.15,
                    "**Numba's ABI matters where a short function is called in a loop, and little "
                    "elsewhere.**",
                ),
                f"Called from clang, it takes {captions.ratio(numba.on(worst))} the time of the C ABI on "
                f"{code(worst)}. The other timed kernels are {numba.named(*others)}.",
            ),
            paragraph(
                claim(time.singles.min() > 1.1, "**GCC pays for passing structs through memory.**"),
                f"On the {time.count} timed kernels that do so, it takes between "
                f"{captions.ratio(time.mean.min)} and {captions.ratio(time.mean.max)} clang's time.",
                claim(
                    moved.singles.min() > 1.1,
                    f"Moving the structs to `.param` alone makes each of them slower still, by at least "
                    f"{captions.ratio(moved.mean.min)}.",
                ),
                claim(
                    len(cured) > promoted.count / 2,
                    "The gain comes when the frame is then kept in registers too, which cuts GCC's time on "
                    f"{promoted.named(*cured.index)}.",
                ),
                f"The gap stays on {listed(map(code, uncured))}." if len(uncured) else "",
                f"For all {cost.count} such kernels, timed or not, the model predicts that GCC as it is "
                f"takes {cost.figure} clang's time{cost.sway}."
                if cost.count > time.count
                else "",
            ),
        ]
    )


@answered
def figure(lab: Lab) -> plots.Plot:
    chains = {"none": "as it is", _PASS: "structs in .param", _BOTH: "and frame in registers"}
    panels = {
        heading: {f"GCC, {words}": _to_clang(lab, metric, chain) for chain, words in chains.items()}
        for metric, heading in ((TIME, "Measured"), (COST, "Predicted, with the kernels that lack a time"))
    }
    title = "Kernels that pass structs to functions: GCC's time, to that of clang as it is"
    return figures.effects(subset(struct_calls(lab), toolchain=[GCC, REFERENCE]), title, panels)
