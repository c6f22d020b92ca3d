"""The words that a page uses, with their meanings. Only those that occur in its results are listed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ptxlab.analysis.captions import EXECUTED, EXECUTED_IN_ALL
from ptxlab.analysis.compare import COST, SIZE, TIME
from ptxlab.analysis.means import LEAST_DIFFERENCE
from ptxlab.analysis.report.contests import is_workload
from ptxlab.analysis.rows import Rows
from ptxlab.statistics import SAME_WITHIN

Terms = dict[str, str]

_COMPARING = {
    "variant": "One way to build: a compiler, an optimisation level, a mode and any passes.",
    "row": "One benchmark, built in one variant.",
    "baseline": "The row of the same benchmark that a row is set against. You choose it above the tables.",
    "ratio": "A row's figure divided by its baseline's. Lower is better: 2× is twice the time or the size.",
    "mean": "The geometric mean of a variant's ratios, in which 2× and 0.5× cancel. “1.12× without a” is the "
    "mean without the benchmark that moves it most.",
    "interval": "The range that holds the mean with 95% confidence, if the benchmarks are a fair sample of "
    "your code. It is wide where they disagree.",
    "faster, slower": f"The whole interval is on one side of 1×, and the difference is "
    f"{LEAST_DIFFERENCE:.0%} or more. For a count, the words are smaller and larger.",
    "same, undecided": f"Neither faster nor slower. It is same where the interval lies within "
    f"{SAME_WITHIN:.0%} of 1×, and otherwise undecided, which means that these results cannot tell.",
}
_CODE = {
    "PTX": "NVIDIA's virtual instruction set, which the compilers write.",
    "SASS": "The GPU's machine code, which NVIDIA's assembler, ptxas, makes from the PTX.",
}
_METRICS = {
    TIME: (
        "time",
        "How long the kernels ran on the GPU. The ± after a ratio is the error of its measurement.",
    ),
    COST: (
        "predicted cost",
        "A model's estimate of speed, from a run on the CPU. It is no measurement, and only its ratios mean "
        "anything, so a table shows the bottleneck in place of the value.",
    ),
    SIZE: ("code size", "The number of SASS instructions. Longer code need not be slower."),
    EXECUTED: ("executed PTX instructions", "How many a thread runs on average, counted on the CPU."),
    EXECUTED_IN_ALL: (
        "executed PTX in all",
        "The instructions that all warps run together, counted on the CPU.",
    ),
    "registers": ("physical registers", "The registers that ptxas gave each thread."),
}
_BOTTLENECK = (
    "What the model finds busiest: an arithmetic pipe (`alu`, `imad`, `fp64`, `special`), the schedulers "
    "(`issue`), a cache (`constant`, `l1`, `l2-read`, `l2-write`), `dram`, `atomics`, waiting with too few "
    "threads (`latency`), or starting the work (`blocks`, `launch`)."
)
_MODES = {
    "default": "The compiler passes a struct to a kernel in its own way. GCC passes a pointer to a copy on "
    "the device.",
    "copy": "Each thread copies the struct into its local memory. This is synthetic: ptxlab forces it.",
    "byref": "The kernel reads the struct where it was passed, with no copy. For GCC, ptxlab rewrites the "
    "PTX to get this.",
}
_STATUSES = {
    "ok": "The code ran, and its results were right.",
    "unchecked": "It was built, but nothing has shown it to be right. Its figures count, and are marked ?.",
    "unsupported": "A known limit of that compiler.",
    "compile-error": "The compiler or ptxas refused the code, or crashed.",
    "wrong": "It gave wrong results, so no ratio uses its figures.",
    "fault": "It did something illegal, such as an access out of bounds.",
    "timeout": "The kernel or a tool did not finish.",
    "error": "Something went wrong that is not the compiler's doing, such as a missing tool.",
}


def glossary(rows: Rows, metrics: Sequence[str]) -> dict[str, Terms]:
    """Under headings. Backquotes mark code."""
    figures = dict(_METRICS[metric] for metric in metrics if metric in _METRICS)
    if COST in metrics:
        figures["bottleneck"] = _BOTTLENECK
    groups = {
        "Comparing": _COMPARING,
        "Benchmarks and figures": dict(_kinds(rows)) | _CODE | figures,
        "Modes": _present(_MODES, rows, "aggregates"),
        "Passes": _passes(rows),
        "Statuses": _present(_STATUSES, rows, "status"),
    }
    return {heading: terms for heading, terms in groups.items() if terms}


def _present(terms: Terms, rows: Rows, column: str) -> Terms:
    values = set(rows[column])
    return {word: meaning for word, meaning in terms.items() if word in values}


def _kinds(rows: Rows) -> Iterator[tuple[str, str]]:
    if is_workload(rows).any():
        yield (
            "workload",
            "A benchmark that does a whole computation, written after an application. In ptxlab's corpus, "
            "each of the others isolates one pattern.",
        )
    if rows.holds("program").any():
        yield "whole program", "A program with its own `main`. Its figures cover all the kernels it launches."
    if rows.known("parameter").any():
        yield (
            "sweep",
            "Several versions of one benchmark, such as `name@64` and `name@256`. A mean counts it once.",
        )


def _passes(rows: Rows) -> Terms:
    terms = {"pass": "A rewrite of a compiler's PTX by ptxlab, which shows what a change to it would gain."}
    if not (links := {link for chain in set(rows["passes"]) for link in chain.split("+")} - {"none"}):
        return terms
    from ptxlab.passes.driver import registry

    if "all" in links:
        terms["all passes"] = f"These, in order: {', '.join(registry.ALL)}."
    if any(link.startswith("all-") for link in links):
        terms["all-NAME"] = "All passes but the one named."
    return terms | {name: registry.describe(name) for name in registry.BUILT_IN if name in links}
