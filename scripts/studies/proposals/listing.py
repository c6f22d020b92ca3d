"""The ranked list for GCC's maintainers, as the end of the notebook and as a page by itself."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from ptxlab.analysis import captions
from ptxlab.analysis.captions import Labels
from ptxlab.analysis.compare import COST, TIME
from ptxlab.analysis.subset import subset
from ptxlab.display.grid import Grid
from ptxlab.display.markup import markdown, markdown_table
from ptxlab.display.words import listed
from ptxlab.errors import Status
from ptxlab.modes import Aggregates
from ptxlab.results.frames import Lab
from scripts.studies.compilers import GCC, LEVEL
from scripts.studies.proposals.changes import CATALOGUE, Proposal, flags_of, ranked
from scripts.studies.proposals.sentences import verdict
from scripts.studies.proposals.trials import (
    NOTABLE,
    Kernel,
    Kind,
    Trial,
    changed,
    furthest,
    left_out,
    needed,
    variant,
)
from scripts.studies.prose import Prose, answered, bullets, claim, code, paragraph

PAGE = "docs/gcc-proposals.md"
_NONE = "–"
_CONVENTIONS = (Aggregates.BYREF, Aggregates.DEFAULT)


def page(lab: Lab, compilers: Lab, held_out: Lab) -> str:
    """The other two are the studies of those names. `compilers` has the times of -O3."""
    return f"# Changes that would speed up GCC's nvptx code\n\n{_page(lab, compilers, held_out)}\n"


@answered
def _page(lab: Lab, compilers: Lab, held_out: Lab) -> Prose:
    rows, predicted = subset(lab, toolchain=GCC).variants, ranked(lab, held_out)[0].predicted
    cards = markdown(listed(rows["gpu"][rows[TIME].notna()].unique()))
    error = captions.ratio(rows["cost_error"].max())
    opening = paragraph(
        "NVIDIA's assembler, ptxas, optimises PTX again, so a change to a compiler may vanish in it. ptxlab "
        "tries a change before anyone makes it: a *pass* rewrites GCC's PTX as the changed compiler would "
        f"have written it. This page ranks {len(CATALOGUE.changes)} changes to "
        f"{Labels(lab).compiler(GCC)} at -{LEVEL}.",
        claim(
            all((own.variants["status"] == Status.OK).all() for own in (lab, held_out)),
            "Every kernel was run and its output checked.",
        ),
    )
    timed = subset(lab, "workload", toolchain=GCC, aggregates=Aggregates.BYREF, passes="none").variants
    untimed = timed[timed[TIME].isna()]
    others = rows["benchmark"].nunique() - predicted.count
    limits = [
        f"The {predicted.count} *workloads* are plain C kernels that do jobs from applications. The other "
        f"{others} are *microbenchmarks*, which provoke one pattern. All were written for ptxlab, and many "
        "to exercise structs. The order therefore shows how much a kernel can lose, and not how often that "
        "happens in real programs.",
        f"The passes were written for those kernels. The {len(held_out.benchmarks)} *held-out* workloads are "
        "in CUDA C++, are heavy in arithmetic and calls, and were written afterwards, so they show how far a "
        "gain carries over. That does not go for `split-frame` and `inline-builtins`, which were written for "
        "some of them. No held-out workload was timed, and the model was not validated on them.",
        f"Times were measured on {cards}. The model works from the machine code of "
        f"{rows['assembler'].iloc[0].partition(',')[0]}. On kernels left out of its fit, nine in ten of its "
        f"ratios were within {error} of the measured ones. This study's timed rows were in the fit, so where "
        "a prediction here agrees with a time, that is no test of the model.",
        claim(
            (untimed["tags"].str.contains("shared") | untimed["libraries"].str.contains("memcpy")).all(),
            f"The {len(untimed)} workloads without a time use shared memory or call `memcpy`, so a measured "
            "mean misses what a change does for such code.",
        ),
        "Here a kernel reads its own struct argument in place from `.param`, as in CUDA. That is ptxlab's "
        "rewrite, in the baseline too. Under *GCC's own convention* the kernel gets a pointer to a copy in "
        "device memory, and the first entries give their gain there as well.",
        "OpenMP and OpenACC code is not in this study. It runs with a runtime, and OpenMP's frames are on a "
        "soft stack, so its ranking may differ.",
        f"The places in GCC are from reading the source of {CATALOGUE.release}, under `gcc/`. No patch has "
        "been written.",
    ]
    again = (
        "With ptxlab, these commands build GCC and every row behind this page, and then show one change's "
        "PTX beside GCC's own. `scripts/results.py` writes this page from the published results.\n\n"
        "```sh\nmake gcc\nptxlab build --study gcc-proposals -o out/proposals\n"
        "ptxlab build --study held-out -o out/held-out\n"
        "ptxlab diff out/proposals tint/gcc-standalone/byref param-aggregates+promote-frame\n```"
    )
    return Prose(
        [
            *(opening, verdict(lab, held_out), "## The list", *_list(lab, compilers, held_out)),
            *("## Method and limits", bullets(limits), again),
        ]
    )


@answered
def ranked_list(lab: Lab, compilers: Lab, held_out: Lab) -> Prose:
    return Prose(list(_list(lab, compilers, held_out)))


def _list(lab: Lab, compilers: Lab, held_out: Lab) -> Iterator[str]:
    found = list(enumerate(ranked(lab, held_out), 1))
    yield paragraph(
        "A ratio is GCC's time after the change to its time before, so below 1 is a gain. *Measured* is a "
        "time from a GPU, and *predicted* is a model's figure; no mean mixes the two. Means are geometric, "
        "over the workloads, whose number is in brackets. *Not timed* means that the workloads which the "
        "change alters have no time with it.",
        f"A kernel gains or loses where it was measured to move by {NOTABLE:.0%} or more or, lacking a time, "
        "is predicted to move by more than the model's error. Within each group the order is that of the "
        "two predicted means, multiplied, since no time covers every change and workload.",
    )
    yield _table([_summary(number, proposal) for number, proposal in found], numbers=3)
    together = CATALOGUE.together
    whole, native = (needed(together.trial(lab, mode).predicted, COST) for mode in _CONVENTIONS)
    yield (
        f"The gains overlap. Tried together, {code(flags_of(lab, together.toolchain))} and the passes "
        f"{code(together.passes)} have a predicted mean of {whole.figure}, and of {native.figure} under "
        "GCC's own convention, in which a kernel gets a struct as a pointer to a copy in device memory."
    )
    for advice, group in groupby(found, lambda item: item[1].advice):
        yield f"### {advice}"
        for number, proposal in group:
            yield f"#### {number}. {proposal.change.title}"
            yield from _entry(proposal, compilers)
    yield "### Passes that are not listed by themselves"
    yield bullets(f"{code(name)}: {why}" for name, why in CATALOGUE.unlisted.items())


def _table(lines: Sequence[Mapping[str, str]], numbers: int | None = None) -> str:
    """Without its empty columns. The `numbers` columns after the first are set to the right."""
    header = [name for name in lines[0] if any(line[name] != _NONE for line in lines)]
    align = ("<" + ">" * (numbers or len(header))).ljust(len(header), "<")[: len(header)]
    return markdown_table(Grid(align, [[line[name] for name in header] for line in lines], header))


def _has_measured_mean(trial: Trial) -> bool:
    """Not where only unchanged code has a time, since such a mean says nothing of the change."""
    if trial.measured is None or trial.predicted is None or not trial.was_timed:
        return False
    return bool(changed(trial.measured)) or not changed(trial.predicted)


def _summary(number: int, proposal: Proposal) -> dict[str, str]:
    measured = proposal.trial.measured if _has_measured_mean(proposal.trial) else None
    outside = proposal.outside.predicted

    def names(kernels: list[Kernel]) -> str:
        return ", ".join(kernel.name for kernel in kernels if kernel.is_workload) or _NONE

    return {
        "change": f"{number}. {proposal.change.title}",
        "measured": f"{measured.figure} ({measured.count})" if measured else "not timed",
        "predicted": f"{proposal.predicted.figure} ({proposal.predicted.count})",
        "held-out, predicted": f"{outside.figure} ({outside.count})" if outside else _NONE,
        "workloads that gain": names(proposal.gainers),
        "that lose": names(proposal.losers),
        "flag today": proposal.flag or "none",
    }


def _entry(proposal: Proposal, compilers: Lab) -> Iterator[str]:
    change = proposal.change
    yield paragraph(change.today, change.note)
    yield bullets(
        [
            f"**Gain.** {_gain(proposal)}",
            f"**Flag today.** {_flag(proposal, compilers)}",
            f"**Where.** {change.where}",
        ]
    )
    if kernels := [kernel for kernel in proposal.kernels if kernel.is_notable]:
        yield _table([_line(proposal, kernel) for kernel in kernels])
        if not all(kernel.is_sure for kernel in kernels):
            yield markdown("~ Within the model's error.")


def _gain(proposal: Proposal) -> str:
    change, trial, predicted = proposal.change, proposal.trial, proposal.predicted
    tried = f"Tried as {code(change.passes)}" if change.passes != "none" else "Tried with the flag"
    tried += f", against {code(change.on_top_of)} alone" if change.on_top_of != "none" else ""
    held_out = ""
    if outside := proposal.outside.predicted:
        held_out = (
            f"The predicted mean of the {outside.count} held-out ones is {outside.figure}{outside.sway}."
        )
    if not changed(predicted):
        return paragraph(
            f"{tried}, it leaves the machine code of all {predicted.count} workloads as it is.", held_out
        )
    native, rest = proposal.native.predicted, left_out(trial.lab, change.passes).predicted
    most = f", with {rest.named(name)} the furthest from 1" if rest and (name := furthest(rest)) else ""
    measured = trial.measured if _has_measured_mean(trial) else None
    return paragraph(
        f"{tried}, it changes the machine code of {changed(predicted)} of the {predicted.count} workloads.",
        f"The measured mean of {measured.count} is {measured.figure}{measured.sway}." if measured else "",
        f"The predicted mean of all {predicted.count} is {predicted.figure}{predicted.sway}.",
        f"Under GCC's own convention it is {native.figure}." if native else "",
        held_out,
        f"On the first {predicted.count}, once the other passes have run, going without it is predicted "
        f"to cost {rest.figure}{most}."
        if rest
        else "",
    )


def _flag(proposal: Proposal, compilers: Lab) -> str:
    if not proposal.flag:
        return "None."
    if (share := proposal.flags_share) is not None:
        kernels = listed(map(code, proposal.flagged))
        return f"{code(proposal.flag)} is predicted to get {share:.0%} of the saving on {kernels}."
    level = proposal.change.level
    usual = variant(mode=Aggregates.DEFAULT)
    raised = Trial(compilers, usual._replace(opt=level), usual)
    if not level or raised.measured is None:
        return f"{code(proposal.flag)}{'' if proposal.with_flag else ' is the change'}."
    timed = [kernel for kernel in raised.workloads if kernel.measured]
    gaining, losing = [k.name for k in timed if k.gains], [k.name for k in timed if k.loses]
    return paragraph(
        f"{code(proposal.flag)} is the change. It was not timed, but -{level}, which has it among others, "
        f"was: under GCC's own convention it takes {raised.measured.figure} the time of -{LEVEL} over "
        f"{raised.measured.count} workloads{raised.measured.sway}.",
        f"It gains on {raised.measured.named(*gaining)}." if gaining else "",
        f"It loses on {raised.measured.named(*losing)}." if losing else "",
    )


def _line(proposal: Proposal, kernel: Kernel) -> dict[str, str]:
    flagged = proposal.with_flag.kernels.get(kernel.name) if proposal.with_flag else None
    native = proposal.native.kernels.get(kernel.name)
    return {
        "kernel": kernel.name if kernel.kind is Kind.WORKLOAD else f"{kernel.name} ({kernel.kind})",
        "measured": captions.ratio(kernel.measured) if kernel.measured else _NONE,
        "predicted": captions.ratio(kernel.predicted) + "~" * (not kernel.is_sure),
        "GCC's own convention, predicted": captions.ratio(native.predicted) if native else _NONE,
        "with the flag, predicted": captions.ratio(flagged.predicted) if flagged else _NONE,
    }
