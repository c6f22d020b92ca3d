"""Each what-if pass on GCC's PTX, ranked as advice, and how near all of them bring GCC to clang."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from ptxlab import passes
from ptxlab.analysis import captions, tables
from ptxlab.analysis.captions import Labels
from ptxlab.analysis.compare import SIZE, TIME
from ptxlab.analysis.means import DOWN, UP
from ptxlab.analysis.pairing import USABLE
from ptxlab.analysis.subset import subset
from ptxlab.analysis.tables.compared import mean_cell
from ptxlab.display.markup import markdown
from ptxlab.display.words import capital, counted, listed
from ptxlab.results.frames import Lab
from scripts.studies.compilers import REFERENCE, without_loops
from scripts.studies.prose import Effect, Prose, Question, bullets, code, on_speed

GCC = "gcc-standalone"
# The changes that GCC's nvptx developers have asked about.
ASKED = ("reg-args", "predicate", "promote-frame", "param-aggregates", "reuse-regs")
CLANG = {"toolchain": REFERENCE, "passes": "none"}
# A gain worth a maintainer's time: in the mean, or on a single kernel.
BROAD_GAIN, SINGLE_GAIN = 0.98, 0.90
SIZE_TARGET, TIME_TARGET, SHARE_TARGET = 1.10, 1.05, 0.90
_PLAIN_C = "These are plain C kernels: OpenMP offload code keeps its frames on a soft stack, and may differ."
_UNMEASURED = "not measured"


def alone(lab: Lab) -> Lab:
    """GCC's rows."""
    return subset(lab, toolchain=GCC)


def together(lab: Lab) -> Lab:
    """Each compiler with no passes and with all of them."""
    return subset(lab, passes=["none", "all"])


@dataclass(frozen=True)
class Proposal:
    """One pass alone. `reports` are its rows of `lab.passes`, with each one's benchmark and chain.

    It has no `time` where none of the kernels that it changes was timed: the others say nothing of it.
    """

    name: str
    size: Effect
    time: Effect | None
    reports: pd.DataFrame
    others_timed: bool

    @property
    def _alone(self) -> pd.DataFrame:
        return self.reports[self.reports["passes"] == self.name]

    @cached_property
    def outcomes(self) -> dict[str, int]:
        """How many kernels it left alone, changed to no effect, and changed."""
        fired = self.size.ratios["benchmark"].isin(self._alone["benchmark"][self._alone["changed"] > 0])
        same = self.size.ratios["identical_code"]
        counts = {"never fired": ~fired & same, "fired, same SASS": fired & same, "SASS changed": ~same}
        return {name: int(which.sum()) for name, which in counts.items()}

    @property
    def fires_in_chain(self) -> int:
        chained = self.reports[(self.reports["passes"] == "all") & (self.reports["changed"] > 0)]
        return chained["benchmark"].nunique()

    @property
    def rank(self) -> tuple[float, float]:
        """By time where that is told apart from none, and then by code size."""
        if (
            self.time
            and self.time.mean.verdict in (*DOWN, *UP)
            and not self.time.ratios["identical_code"].all()
        ):
            return self.time.mean.ratio, self.size.mean.ratio
        return 1.0, self.size.mean.ratio

    @property
    def advice(self) -> str:
        judged = self.time or self.size
        gains = judged.cases(DOWN)["ratio"]
        if not self.outcomes["SASS changed"]:
            if self.outcomes["fired, same SASS"]:
                return "skip: no effect after ptxas"
            return "only after other passes" if self.fires_in_chain else "no evidence: it never fired"
        if self.time is None and self.others_timed:
            return "not timed where it changes the SASS"
        if judged.mean.verdict in DOWN and judged.mean.ratio <= BROAD_GAIN:
            return "implement"
        if judged.mean.verdict in UP and judged.mean.ratio >= 1 / BROAD_GAIN:
            return "not on its own"
        if len(gains) and gains.min() <= SINGLE_GAIN:
            return "helps some kernels, hurts others" if len(judged.cases(UP)) else "helps some kernels"
        return "low priority"

    def sentence(self) -> str:
        never, same, changed = self.outcomes.values()
        kernels = counted(never + same + changed, "kernel")
        head = f"{code(self.name)} (*{self.advice}*)"
        if not same + changed:
            later = f" After other passes, in `all`, it fires on {self.fires_in_chain}."
            text = f"{head} never fired alone on any of {kernels}.{self._obstacle()}"
            return text + later if self.fires_in_chain else text
        if not changed:
            return f"{head} fired on {same} of {kernels}, and ptxas made the same SASS every time."
        text = f"{head} fired on {same + changed} of {kernels} and changed the SASS of {changed}: "
        judged = self.time or self.size
        text += ", and ".join(effect.brief() for effect in (self.size, self.time) if effect) + "."
        for verdicts in (DOWN, UP):
            if examples := judged.examples(verdicts, 3):
                text += f" {capital(verdicts[judged.metric == SIZE])} on {examples}."
        return text

    def _obstacle(self) -> str:
        reasons = Counter(reason for own in self._alone["reasons"] for reason in own)
        commonest = sorted(reasons.items(), key=lambda item: (-item[1], item[0]))[:1]
        return "".join(f" The commonest obstacle, in {n}: {markdown(reason)}." for reason, n in commonest)


def ranked(lab: Lab) -> list[Proposal]:
    """The single passes, the most useful first."""
    gcc = alone(lab)
    question, rows = Question(gcc, {"passes": "none"}), gcc.variants
    reports = lab.passes.join(rows[["benchmark", "passes"]], on="row", how="inner")
    found = []
    for name in rows["passes"].unique():
        if name != "all" and (size := question.effect(SIZE, passes=name)):
            time = question.effect(TIME, passes=name)
            blind = time and time.ratios["identical_code"].all() and not size.ratios["identical_code"].all()
            own = reports[reports["pass"] == name]
            found.append(Proposal(name, size, None if blind else time, own, others_timed=time is not None))
    return sorted(found, key=lambda proposal: proposal.rank)


def ranking(lab: Lab) -> tables.Table:
    found, straight = ranked(lab), Question(alone(without_loops(lab)), {"passes": "none"})

    def cell(effect: Effect | None) -> str | None:
        return mean_cell(effect.mean, f" ({effect.mean.benchmarks})").text if effect else None

    lines = [
        {"pass": p.name, **p.outcomes, "code size": cell(p.size)}
        | {
            "without loops": cell(straight.effect(SIZE, passes=p.name)),
            "time": cell(p.time),
            "advice": p.advice,
        }
        for p in found
    ]
    judged = [p.time for p in found if p.time] or [p.size for p in found]
    basis = captions.name(judged[0].metric)
    notes = [
        "The first three columns count kernels. Ratios are geometric means, to GCC with no passes, with",
        "their number of kernels and their 95% interval across kernels.",
        "With loops, code size mostly measures unrolling, so it is also given where clang's PTX has none.",
        f"The advice goes by {basis}: implement is a mean of {BROAD_GAIN:.2f}× or less that holds across",
        f"kernels, and a pass helps some kernels where one stands at {SINGLE_GAIN:.2f}× or less.",
        *(note for effect in judged[:1] for note in captions.about_means(effect.found)),
        _PLAIN_C,
    ]
    frame = pd.DataFrame(lines).dropna(axis=1, how="all")
    return tables.from_frame(alone(lab), f"Each pass alone, ranked by {basis}", frame, notes=notes)


def descriptions(lab: Lab) -> Prose:
    """What each pass of the study does."""
    names = [name for name in alone(lab).variants["passes"].unique() if name in passes.BUILT_IN]
    return Prose([bullets(f"{code(name)}: {passes.describe(name)}" for name in names)])


@dataclass(frozen=True)
class Target:
    name: str
    goal: str
    measured: str
    outcome: str

    def __str__(self) -> str:
        figure = "" if self.outcome == _UNMEASURED else f", at {self.measured}"
        return f"{capital(self.name)} ({self.goal}): **{self.outcome}**{figure}."


def reached(lab: Lab, toolchain: str = GCC) -> list[Target]:
    """How a compiler with all passes stands against clang with none."""
    both = together(lab)
    size = Question(without_loops(both), CLANG).effect(SIZE, toolchain=toolchain, passes="all")
    time = Question(both, CLANG).effect(TIME, toolchain=toolchain, passes="all")
    generic = Question(both, {"passes": "none"}).comparison("generic_accesses").ratios
    before, after = generic[generic["toolchain"] == toolchain][["baseline_value", "value"]].sum()
    local = Question(both, CLANG).comparison("dyn_local_bytes").ratios
    local = local[
        (local["toolchain"] == toolchain) & (local["passes"] == "all") & (local["baseline_value"] == 0)
    ]
    return [
        _bounded("code size without loops, to clang's", size, SIZE_TARGET),
        _share("generic accesses gone", before - after, before),
        _share(
            "kernels with no local traffic, where clang has none", (local["value"] == 0).sum(), len(local)
        ),
        _bounded("time, to clang's", time, TIME_TARGET),
    ]


def _bounded(name: str, effect: Effect | None, bound: float) -> Target:
    goal = f"at most {bound:.2f}×"
    if effect is None:
        return Target(name, goal, "–", _UNMEASURED)
    outcome = "met" if effect.mean.hi <= bound else "missed" if effect.mean.lo > bound else "undecided"
    return Target(name, goal, effect.evidence(), outcome)


def _share(name: str, part: float, whole: float) -> Target:
    goal = f"at least {SHARE_TARGET:.0%}"
    if not whole:
        return Target(name, goal, "–", _UNMEASURED)
    measured = f"{part / whole:.1%} ({part:,.0f} of {whole:,.0f})"
    return Target(name, goal, measured, "met" if part / whole >= SHARE_TARGET else "missed")


def targets(lab: Lab) -> tables.Table:
    labels = Labels(lab)
    lines = [
        (
            labels.compiler(toolchain),
            target.name,
            target.goal,
            target.measured.replace("`", ""),
            target.outcome,
        )
        for toolchain in lab.variants["toolchain"].unique()
        if toolchain != REFERENCE
        for target in reached(lab, toolchain)
    ]
    frame = pd.DataFrame(lines, columns=["with all passes", "target", "goal", "measured", "outcome"])
    notes = [
        "clang has no passes. A kernel is without loops where clang's PTX has none. Generic "
        "accesses are counted in the PTX, and local traffic is what the PTX executes on the CPU."
    ]
    return tables.from_frame(together(lab), "The passes' targets", frame, notes=notes)


def answer(lab: Lab) -> Prose:
    labels, found = Labels(lab), ranked(lab)
    own, clang = (
        Question(together(lab), {"passes": "none"}),
        Question(together(lab), {"toolchain": REFERENCE}),
    )
    basis = "time" if any(proposal.time for proposal in found) else "code size alone"
    return Prose(
        [
            "**The five changes that GCC's developers asked about,** on "
            f"{labels.compiler(GCC)}, judged by {basis}:",
            bullets(proposal.sentence() for proposal in found if proposal.name in ASKED),
            "**The other changes,** the most useful first:",
            bullets(proposal.sentence() for proposal in found if proposal.name not in ASKED),
            Question(alone(lab), {"passes": "none"}).left_out(),
            "**All together,** against the same compiler with no passes:",
            bullets(
                f"{labels.compiler(name)}: {own.full(toolchain=name)}."
                for name in lab.variants["toolchain"].unique()
            ),
            f"**{labels.compiler(GCC)} against {labels.compiler(REFERENCE)},** on all kernels: as compiled, "
            f"{clang.brief(toolchain=GCC, passes='none')}; with all passes on both sides, "
            f"{clang.brief(toolchain=GCC, passes='all')}. {clang.left_out()}",
            _generic_shared(lab),
            "**The passes' targets,** which set GCC with passes against clang without:",
            bullets(map(str, reached(lab))),
            f"{_PLAIN_C} {on_speed(lab)}",
        ]
    )


def _generic_shared(lab: Lab) -> str:
    """The kernels whose shared memory clang's machine code addresses directly, and GCC's does not."""
    rows = subset(lab, passes="none", status=USABLE).variants
    direct = rows.pivot(index="benchmark", columns="toolchain", values="sass_shared")
    names = direct.index[(direct[REFERENCE] > 0) & (direct[GCC] == 0)]
    if names.empty:
        return ""
    return (
        f"In {listed(map(code, names))}, GCC reaches shared memory by generic addresses, and clang directly."
    )


def finding(lab: Lab) -> str:
    labels, real = Labels(lab), together(subset(lab, "workload"))
    question, metric = Question(subset(real, toolchain=[GCC, REFERENCE]), {"toolchain": REFERENCE}), TIME
    if not question.effect(TIME, passes="all"):
        question, metric = Question(without_loops(question.lab), question.baseline), SIZE
    before, after = (question.effect(metric, passes=chain) for chain in ("none", "all"))
    if before is None or after is None:
        return f"**{labels.compiler(GCC)} has no rows to set against clang.**"
    idle = [p.name for p in ranked(lab) if p.outcomes["fired, same SASS"] and not p.outcomes["SASS changed"]]
    subject = "GCC's code"
    sentences = [
        f"**GCC against clang, on the real workloads{'' if metric == TIME else ' without loops'}.**",
        f"With {labels.compiler(GCC)} in place of {labels.compiler(REFERENCE)}, and `byref` on both sides,",
        f"{before.brief(subject)}. Once ptxlab's passes have rewritten the PTX of both,",
        f"{after.brief(subject)}.",
        question.left_out([metric]),
        _generic_shared(lab),
        f"ptxas makes the same code with or without {listed(map(code, idle))}." if idle else "",
    ]
    return " ".join(filter(None, sentences))
