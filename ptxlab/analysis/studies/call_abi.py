"""How arguments and results cross a call: Numba's two ABIs, and GCC's structs against `.param`."""

from __future__ import annotations

from ptxlab.analysis import captions
from ptxlab.analysis.captions import Labels
from ptxlab.analysis.studies.compilers import REFERENCE
from ptxlab.analysis.studies.proposals import CLANG, GCC
from ptxlab.analysis.studies.prose import Prose, Question, bullets, code, on_speed
from ptxlab.analysis.subset import subset, with_fallbacks, with_rows
from ptxlab.results.frames import Lab

_ABIS = {"native": "callee in C", "c": "C ABI", "numba": "Numba ABI"}
C_ABI = {"aggregates": _ABIS["c"]}
_PASS = "param-aggregates"


def by_abi(lab: Lab) -> Lab:
    """The Numba sweeps, each as one benchmark whose variants are the ABIs, in the place of the mode."""
    rows = subset(lab, "numba", passes="none").variants
    abis = rows["parameter"].map(_ABIS)
    return with_rows(lab, rows.assign(benchmark=rows["family"], aggregates=abis, aggregates_effective=abis))


def struct_calls(lab: Lab) -> Lab:
    """The kernels in which GCC passes or returns a struct that could go in `.param`."""
    rows = subset(lab, toolchain=GCC, passes=_PASS).variants
    return with_fallbacks(subset(lab, benchmark=rows["benchmark"][rows["pass_sites"] > 0]))


def answer(lab: Lab) -> Prose:
    labels, numba, calls = Labels(lab), by_abi(lab), struct_calls(lab)
    abi, clang = Question(numba, C_ABI, pairwise=True), Question(calls, CLANG)
    gcc = Question(subset(calls, toolchain=GCC), {"passes": "none"})
    callers = {name: labels.compiler(name) for name in numba.variants["toolchain"].unique()}
    chains = [chain for chain in gcc.lab.variants["passes"].unique() if chain != "none"]
    kernels = captions.counted(calls.variants["benchmark"].nunique(), "kernel")
    return Prose(
        [
            "**With Numba's ABI, a status and a return pointer, in place of the C ABI:**",
            bullets(
                f"Called from {name}: {abi.full(toolchain=caller, aggregates=_ABIS['numba'])}."
                for caller, name in callers.items()
            ),
            "**With the callee written in C, in place of Numba's with the C ABI:**",
            bullets(
                f"Called from {name}: {abi.full(toolchain=caller, aggregates=_ABIS['native'])}."
                for caller, name in callers.items()
            ),
            f"**GCC's structs.** On the {kernels} where {labels.compiler(GCC)} passes or returns a struct "
            f"through a pointer, against {labels.compiler(REFERENCE)}, "
            f"{clang.full(toolchain=GCC, passes='none')}. With the struct moved to `.param`, "
            "against GCC as it is:",
            bullets(
                f"{code(chain)}: {gcc.full(passes=chain)}. Against clang, "
                f"{clang.brief(toolchain=GCC, passes=chain)}."
                for chain in chains
            ),
            on_speed(lab),
        ]
    )
