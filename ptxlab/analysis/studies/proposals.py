"""Each what-if pass on GCC's PTX, ranked as advice, and how near all of them bring GCC to clang."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from ptxlab import passes
from ptxlab.analysis import captions, tables
from ptxlab.analysis.captions import SIZE, Labels
from ptxlab.analysis.compare import TIME
from ptxlab.analysis.means import DOWN, UP
from ptxlab.analysis.studies.compilers import REFERENCE, without_loops
from ptxlab.analysis.studies.prose import Effect, Prose, Question, briefly, bullets, code, on_speed
from ptxlab.analysis.subset import compared, subset, with_fallbacks
from ptxlab.analysis.tables.table import markdown
from ptxlab.results.frames import Lab

GCC = "gcc-standalone"
# The changes that GCC's nvptx developers have asked about.
ASKED = ("reg-args", "predicate", "promote-frame", "param-aggregates", "reuse-regs")
CLANG = {"toolchain": REFERENCE, "passes": "none"}
# A gain worth a maintainer's time: in the mean, or on a single kernel.
BROAD_GAIN, SINGLE_GAIN = 0.98, 0.90
SIZE_TARGET, TIME_TARGET, SHARE_TARGET = 1.10, 1.05, 0.90
_PLAIN_C = "These are plain C kernels: OpenMP offload code keeps its frames on a soft stack, and may differ."
_UNMEASURED = "not measured"
_REASON = re.compile(r"(\d+) left: (.*?)(?=, \d+ left: |\)$)")


def alone(lab: Lab) -> Lab:
    """GCC's rows. Kernels that fall back to a copy count, since both sides of each ratio do so."""
    return with_fallbacks(subset(lab, toolchain=GCC))


def together(lab: Lab) -> Lab:
    """Each compiler with no passes and with all of them."""
    return with_fallbacks(subset(lab, passes=["none", "all"]))


@dataclass(frozen=True)
class Proposal:
    """One pass alone. `rows` are its own, and `chained` those of `all`."""

    name: str
    size: Effect
    time: Effect | None
    rows: pd.DataFrame
    chained: pd.DataFrame

    @cached_property
    def outcomes(self) -> dict[str, int]:
        """How many kernels it left alone, changed to no effect, and changed."""
        sites = self.size.ratios["benchmark"].map(self.rows.set_index("benchmark")["pass_sites"])
        fired, same = sites > 0, self.size.ratios["identical_code"]
        counts = {"never fired": ~fired & same, "fired, same SASS": fired & same, "SASS changed": ~same}
        return {name: int(which.sum()) for name, which in counts.items()}

    @property
    def fires_in_chain(self) -> int:
        return self.chained["pass_report"].str.contains(rf"(?:^|; ){re.escape(self.name)}: [1-9]").sum()

    @property
    def rank(self) -> tuple[float, float]:
        """By time where that is told apart from none, and then by code size."""
        if self.time and self.time.verdict in (*DOWN, *UP) and not self.time.ratios["identical_code"].all():
            return self.time.ratio, self.size.ratio
        return 1.0, self.size.ratio

    @property
    def advice(self) -> str:
        judged = self.time or self.size
        gains = judged.cases(DOWN)["ratio"]
        if not self.outcomes["SASS changed"]:
            if self.outcomes["fired, same SASS"]:
                return "skip: no effect after ptxas"
            return "only after other passes" if self.fires_in_chain else "no evidence: it never fired"
        if judged.ratios["identical_code"].all():
            return "not timed where it changes the SASS"
        if judged.verdict in DOWN and judged.ratio <= BROAD_GAIN:
            return "implement"
        if judged.verdict in UP and judged.ratio >= 1 / BROAD_GAIN:
            return "not on its own"
        if len(gains) and gains.min() <= SINGLE_GAIN:
            return "helps some kernels, hurts others" if len(judged.cases(UP)) else "helps some kernels"
        return "low priority"

    def sentence(self) -> str:
        never, same, changed = self.outcomes.values()
        kernels = captions.counted(never + same + changed, "kernel")
        head = f"{code(self.name)} (*{self.advice}*)"
        if not same + changed:
            later = f" After other passes, in `all`, it fires on {self.fires_in_chain}." * bool(
                self.fires_in_chain
            )
            return f"{head} never fired alone on any of {kernels}.{self._obstacle()}{later}"
        if not changed:
            return f"{head} fired on {same} of {kernels}, and ptxas made the same SASS every time."
        text = f"{head} fired on {same + changed} of {kernels} and changed the SASS of {changed}: "
        judged = self.time or self.size
        text += briefly([effect for effect in (self.size, self.time) if effect]) + "."
        for verdicts in (DOWN, UP):
            examples = judged.examples(verdicts, 3)
            text += f" {captions.capital(verdicts[judged.metric == SIZE])} on {examples}." * bool(examples)
        return text

    def _obstacle(self) -> str:
        reasons: Counter[str] = Counter()
        for report in self.rows["pass_report"].dropna():
            reasons.update({reason for _, reason in _REASON.findall(report)})
        commonest = sorted(reasons.items(), key=lambda item: (-item[1], item[0]))[:1]
        return "".join(f" The commonest obstacle, in {n}: {markdown(reason)}." for reason, n in commonest)


def ranked(lab: Lab) -> list[Proposal]:
    """The single passes, the most useful first."""
    gcc = alone(lab)
    question, rows = Question(gcc, {"passes": "none"}), gcc.variants
    chained = rows[(rows["passes"] == "all") & rows["pass_report"].notna()]
    found = [
        Proposal(name, size, question.effect(TIME, passes=name), own, chained)
        for name, own in rows.groupby("passes", sort=False)
        if name != "all" and (size := question.effect(SIZE, passes=name))
    ]
    return sorted(found, key=lambda proposal: proposal.rank)


def ranking(lab: Lab) -> tables.Table:
    found = ranked(lab)
    timed = {proposal.time.mean["benchmarks"] for proposal in found if proposal.time}
    straight = compared(alone(without_loops(lab)), SIZE, {"passes": "none"}).means.set_index("passes")[
        "ratio"
    ]
    lines = [
        {"pass": p.name, **p.outcomes, "code size": p.size.ratio, "without loops": straight.get(p.name)}
        | ({"time": p.time.ratio, "verdict": p.time.verdict} if p.time else {})
        | {"advice": p.advice}
        for p in found
    ]
    basis = "time" if timed else "code size"
    notes = [
        "The first three columns count kernels. Ratios are geometric means, to GCC with no passes.",
        "With loops, code size mostly measures unrolling, so it is also given where clang's PTX has none.",
        f"The advice goes by {basis}: implement is a mean of {BROAD_GAIN:.2f}× or less, and a pass helps",
        f"some kernels where one stands at {SINGLE_GAIN:.2f}× or less.",
        *(f"Times cover {captions.counted(count, 'kernel')}." for count in timed),
        _PLAIN_C,
    ]
    formats = dict.fromkeys(("code size", "without loops", "time"), lambda value: captions.ratio(value, 3))
    return tables.from_frame(
        alone(lab), f"Each pass alone, ranked by {basis}", pd.DataFrame(lines), formats, notes
    )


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
        return f"{captions.capital(self.name)} ({self.goal}): **{self.outcome}**{figure}."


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
    mean = effect.mean
    interval = f" [{captions.interval(mean['lo'], mean['hi'])}]" * (effect.metric == TIME)
    measured = (
        f"{captions.ratio(effect.ratio, 3)}{interval} over {captions.counted(mean['benchmarks'], 'kernel')}"
    )
    return Target(
        name,
        goal,
        measured,
        "met" if mean["hi"] <= bound else "missed" if mean["lo"] > bound else "undecided",
    )


def _share(name: str, part: float, whole: float) -> Target:
    goal = f"at least {SHARE_TARGET:.0%}"
    if not whole:
        return Target(name, goal, "–", _UNMEASURED)
    measured = f"{part / whole:.1%} ({part:,.0f} of {whole:,.0f})"
    return Target(name, goal, measured, "met" if part / whole >= SHARE_TARGET else "missed")


def targets(lab: Lab) -> tables.Table:
    labels = Labels(lab)
    lines = [
        (labels.compiler(toolchain), *vars(target).values())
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
    own, clang = Question(together(lab), {"passes": "none"}), Question(together(lab), CLANG)
    basis = "time" if any(proposal.time for proposal in found) else "code size alone"
    return Prose(
        [
            "**The five changes that GCC's developers asked about,** on "
            f"{labels.compiler(GCC)}, judged by {basis}:",
            bullets(proposal.sentence() for proposal in found if proposal.name in ASKED),
            "**The other changes,** the most useful first:",
            bullets(proposal.sentence() for proposal in found if proposal.name not in ASKED),
            "**All together,** against the same compiler with no passes:",
            bullets(
                f"{labels.compiler(name)}: {own.full(toolchain=name)}."
                for name in lab.variants["toolchain"].unique()
            ),
            f"**{labels.compiler(GCC)} against {labels.compiler(REFERENCE)},** on all kernels: as compiled, "
            f"{clang.brief(toolchain=GCC, passes='none')}; with all passes, "
            f"{clang.brief(toolchain=GCC, passes='all')}.",
            bullets(map(str, reached(lab))),
            f"{_PLAIN_C} {on_speed(lab)}",
        ]
    )


def finding(lab: Lab) -> str:
    gcc, both = Labels(lab).compiler(GCC), together(lab)
    question, metric, which = Question(both, CLANG), TIME, ""
    if not question.effect(TIME, toolchain=GCC, passes="all"):
        question, metric, which = Question(without_loops(both), CLANG), SIZE, " without loops"
    before, after = (question.effect(metric, toolchain=GCC, passes=chain) for chain in ("none", "all"))
    if before is None or after is None:
        return f"**{gcc} has no rows to set against clang.**"
    kernels = captions.counted(after.mean["benchmarks"], "plain C kernel") + which
    own = question.effect(metric, toolchain=REFERENCE, passes="all")
    fair = f" The same passes take clang to {own.figure}." if own else ""
    return (
        f"**What GCC's back end could gain:** over {kernels}, with `byref` on both sides, {gcc} stands at "
        f"{before.figure} clang's {captions.name(metric)}, and at {after.figure} once ptxlab's passes have "
        f"rewritten its PTX (the median kernel: {before.median} and {after.median})."
        f"{fair}{_best_and_idle(ranked(lab))}"
    )


def _best_and_idle(found: list[Proposal]) -> str:
    parts, best = [], found[0].time or found[0].size
    if best.verdict in DOWN:
        gain = f"{best.figure} the {captions.name(best.metric)}"
        parts.append(f"{code(found[0].name)} gains most alone ({gain})")
    idle = [code(p.name) for p in found if p.outcomes["fired, same SASS"] and not p.outcomes["SASS changed"]]
    if idle:
        parts.append(f"ptxas makes the same code with or without {captions.listed(idle)}")
    return f" Of the passes, {'; '.join(parts)}." if parts else ""
