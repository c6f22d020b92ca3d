"""The forms in which the study builds each program, and the comparisons within and between them."""

from __future__ import annotations

import re

import pandas as pd

from ptxlab.analysis.compare import COST
from ptxlab.analysis.pairing import usable
from ptxlab.analysis.subset import subset, with_rows
from ptxlab.results.frames import Lab
from scripts.studies.prose import Effect, Question, UnansweredError, code

GCC, CLANG = "gcc", "clang"
# The study's labels. The first three are at full size, and all but the first have `simd`.
NO_SIMD, SIMD, PEELED, SMALL, ONE = "no-simd", "simd", "peeled", "small", "one"
WARP_INSTRUCTIONS = "inst_executed"


def form(lab: Lab, label: str, passes: str | list[str] = "none") -> Lab:
    """The rows with one label, under the plain names of their programs."""
    rows = subset(lab, passes=passes).variants
    rows = rows[rows["benchmark"] == rows["family"] + f"@{label}"]
    return with_rows(lab, rows.assign(benchmark=rows["family"]))


def as_compiled(lab: Lab) -> Lab:
    """The rows that are right and have had no pass, for saying where a table's figures come from."""
    return with_rows(lab, usable(subset(lab, passes="none").variants))


def rows_of(lab: Lab, label: str, toolchain: str, passes: str = "none") -> pd.DataFrame:
    """By program. Wrong code is left out."""
    return usable(subset(form(lab, label, passes), toolchain=toolchain).variants).set_index("benchmark")


def cell(lab: Lab, program: str, label: str, toolchain: str, column: str) -> float:
    values = rows_of(lab, label, toolchain)[column].dropna()
    if program not in values:
        raise UnansweredError(f"{code(f'{program}@{label}')} has no {column} with {toolchain}.")
    return float(values[program])


def to_clang(lab: Lab, label: str, metric: str = COST, passes: str = "none") -> Effect:
    """Both compilers have the same source, the same arguments and the same passes."""
    return Question(form(lab, label, passes), {"toolchain": CLANG}).of(metric, toolchain=GCC)


def of_simd(lab: Lab, toolchain: str, metric: str = COST) -> Effect:
    without, with_it = (subset(form(lab, label), toolchain=toolchain) for label in (NO_SIMD, SIMD))
    return Question(without, new=with_it).of(metric)


def of_passes(lab: Lab, label: str, toolchain: str, metric: str = COST) -> Effect:
    rows = subset(form(lab, label, ["none", "all"]), toolchain=toolchain)
    return Question(rows, {"passes": "none"}).of(metric, passes="all")


def uncontended(lab: Lab) -> Lab:
    """Without the programs whose threads update one place, since the model has no price for waiting."""
    tags = lab.variants["tags"].map(lambda own: bool({"reduction", "atomics"} & set(own.split())))
    return with_rows(lab, lab.variants[~tags.astype(bool)])


def miscompiled(lab: Lab) -> list[str]:
    """The programs that GCC gets wrong with `simd` and right without."""
    wrong = subset(form(lab, SIMD), toolchain=GCC, status="wrong").variants["benchmark"]
    return [name for name in wrong if name in rows_of(lab, NO_SIMD, GCC).index]


def with_clause(lab: Lab, clause: str) -> list[str]:
    """The programs that have this clause on a directive."""
    directive = re.compile(rf"#pragma omp(?:.*\\\n)*.*\b{clause}\(".encode())
    return [
        name
        for name in form(lab, SIMD).variants["benchmark"].unique()
        if any(map(directive.search, lab.folder.benchmark(f"{name}@{SIMD}").sources.files.values()))
    ]


def runtime_share(rows: pd.DataFrame) -> pd.Series:
    return rows["total_runtime_instructions"] / rows["total_instructions"]


def per_iteration(rows: pd.DataFrame, column: str) -> pd.Series:
    """For programs whose first argument is the length of their one loop."""
    return rows[column] / rows["counted_args"].map(lambda args: int(args.split()[0]))


def stack_keeping(ptx: str) -> int:
    """How many instructions do nothing but find, move and restore the soft stack's pointer."""
    return len(re.findall(r"(?m)^\s*[a-z].*(?:%sspslot|%sspprev|%fstmp\d|__nvptx_stacks).*;", ptx))
