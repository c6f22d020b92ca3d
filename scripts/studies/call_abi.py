"""How arguments and results cross a call: Numba's two ABIs, and GCC's structs against `.param`."""

from __future__ import annotations

from ptxlab.analysis import captions, tables
from ptxlab.analysis.captions import Labels
from ptxlab.analysis.pairing import USABLE
from ptxlab.analysis.subset import subset, with_rows
from ptxlab.display.words import counted
from ptxlab.results.frames import Lab
from scripts.studies.compilers import REFERENCE
from scripts.studies.proposals import CLANG, GCC
from scripts.studies.prose import Prose, Question, bullets, code, on_speed

_ABIS = {"native": "callee in C", "c": "C ABI", "numba": "Numba ABI"}
_PASS = "param-aggregates"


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


def answer(lab: Lab) -> Prose:
    labels, calls = Labels(lab), struct_calls(lab)
    numba, native, clang = against_c_abi(lab, "numba"), against_c_abi(lab, "native"), Question(calls, CLANG)
    gcc = Question(subset(calls, toolchain=GCC), {"passes": "none"})
    callers = {name: labels.compiler(name) for name in numba.lab.variants["toolchain"].unique()}
    chains = [chain for chain in gcc.lab.variants["passes"].unique() if chain != "none"]
    kernels = counted(calls.variants["benchmark"].nunique(), "kernel")
    return Prose(
        [
            "**With Numba's ABI, a status and a return pointer, in place of the C ABI:**",
            bullets(
                f"Called from {name}: {numba.full(toolchain=caller)}." for caller, name in callers.items()
            ),
            numba.left_out(),
            "**With the callee written in C, in place of Numba's with the C ABI:**",
            bullets(
                f"Called from {name}: {native.full(toolchain=caller)}." for caller, name in callers.items()
            ),
            native.left_out(),
            f"**GCC's structs.** On the {kernels} where {labels.compiler(GCC)} passes or returns a struct "
            f"through a pointer, against {labels.compiler(REFERENCE)}, "
            f"{clang.full(toolchain=GCC, passes='none')}. With the struct moved to `.param`, "
            "against GCC as it is:",
            bullets(
                f"{code(chain)}: {gcc.full(passes=chain)}. Against clang, "
                f"{clang.brief(toolchain=GCC, passes=chain)}."
                for chain in chains
            ),
            clang.left_out(),
            on_speed(lab),
        ]
    )
