"""The compilers against clang, each as its users have it, and each level against -O2."""

from __future__ import annotations

from ptxlab.analysis import captions, plots
from ptxlab.analysis.captions import Labels
from ptxlab.analysis.compare import COST, SIZE, TIME
from ptxlab.analysis.pairing import USABLE
from ptxlab.analysis.subset import subset
from ptxlab.results.frames import Lab
from scripts.studies.prose import Effect, Prose, Question, answered, claim, code, paragraph, value

REFERENCE, GCC, LEVEL = "clang", "gcc-standalone", "O2"
# A single ratio beyond this, either way, is a large gap.
_LARGE = 2.0


def workloads(lab: Lab, level: str = LEVEL) -> Lab:
    return subset(lab, "workload", opt=level)


def without_loops(lab: Lab) -> Lab:
    """The kernels in which clang's own PTX has no loop. Elsewhere code size mostly measures unrolling."""
    rows = subset(lab, toolchain=REFERENCE, opt=LEVEL, passes="none", status=USABLE).variants
    return subset(lab, benchmark=rows["benchmark"][rows["loops"] == 0])


def _against_clang(lab: Lab, metric: str, toolchain: str = GCC, level: str = LEVEL) -> Effect:
    return Question(workloads(lab, level), {"toolchain": REFERENCE}).of(metric, toolchain=toolchain)


@answered
def answer(lab: Lab) -> Prose:
    labels, usual = Labels(lab), workloads(lab)
    time, cost, size = (_against_clang(lab, metric) for metric in (TIME, COST, SIZE))
    offload, nvrtc = (_against_clang(lab, TIME, name) for name in ("gcc", "nvrtc"))
    raised = Question(subset(lab, "workload", opt=[LEVEL, "O3"]), {"opt": LEVEL}).of(TIME, toolchain=GCC)
    wins, losses = time.singles[time.singles < 1 / _LARGE], time.singles[time.singles > _LARGE][::-1]
    serialised = (value(usual, "bottleneck", benchmark=name, toolchain=REFERENCE) for name in wins.index)
    untimed = cost.singles.drop(time.singles.index, errors="ignore")
    return Prose(
        [
            paragraph(
                claim(time.has_no_direction, "**Neither compiler is faster across the board.**"),
                f"On the {time.count} workloads that were timed, the code of {labels.compiler(GCC)} takes "
                f"{time.figure} the time of {labels.compiler(REFERENCE)}'s at -{LEVEL} (95% interval "
                f"{time.interval}){time.sway}. The median workload stands at {time.median}.",
                claim(
                    offload.has_no_direction and nvrtc.has_no_direction,
                    f"The same goes for {labels.compiler('gcc')} ({offload.figure}) and for NVIDIA's own "
                    f"NVRTC ({nvrtc.figure}).",
                ),
            ),
            paragraph(
                claim(len(wins) and len(losses), "Single kernels differ a great deal, in both directions."),
                f"GCC loses most on {time.named(*losses.index)}.",
                claim(
                    all(bottleneck == "constant" for bottleneck in serialised),
                    f"It wins most on {time.named(*wins.index)}, where the model finds clang's threads "
                    "queueing to read a table in the kernel's parameters.",
                ),
                claim(
                    raised.on("kmeans") < 1 / _LARGE and abs(raised.singles.median() - 1) < 0.02,
                    f"-O3 cuts GCC's time on `kmeans` to {captions.ratio(raised.on('kmeans'))}, and does "
                    "nothing for the median workload.",
                ),
            ),
            paragraph(
                claim(
                    size.is_higher,
                    f"GCC's code is longer: {size.figure} clang's over {size.count} workloads.",
                ),
                f"Of those, {len(untimed)} lack a time for one compiler or both. The model, which covers "
                f"all {cost.count}, predicts {cost.figure} for GCC{cost.sway}."
                if len(untimed)
                else "",
            ),
        ]
    )


@answered
def figure(lab: Lab) -> plots.Plot:
    timed = _against_clang(lab, TIME).singles.index
    pair = subset(workloads(lab), benchmark=timed, toolchain=[GCC, REFERENCE])
    return plots.by_benchmark(pair, TIME, {"toolchain": REFERENCE})


@answered
def finding(lab: Lab) -> str:
    labels, time = Labels(lab), _against_clang(lab, TIME)
    best, worst = time.singles.index[[0, -1]]
    return paragraph(
        claim(time.has_no_direction, "**On plain C kernels, neither compiler is faster across the board.**"),
        f"At -{LEVEL}, {labels.compiler(GCC)} takes {time.figure} the time of "
        f"{labels.compiler(REFERENCE)} over {time.count} timed workloads (interval "
        f"{time.interval}){time.sway}.",
        f"Single kernels range from {captions.ratio(time.on(best))} ({code(best)}) to "
        f"{captions.ratio(time.on(worst))} ({code(worst)}).",
    )
