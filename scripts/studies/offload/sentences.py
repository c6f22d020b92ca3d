"""The answer, and the README's finding."""

from __future__ import annotations

from ptxlab.analysis.captions import number, ratio
from ptxlab.analysis.compare import COST, SIZE, TIME
from ptxlab.analysis.subset import has
from ptxlab.display.words import listed
from ptxlab.results.frames import Lab
from scripts.studies.offload import forms
from scripts.studies.offload.forms import CLANG, GCC, NO_SIMD, PEELED, SIMD, SMALL, WARP_INSTRUCTIONS, cell
from scripts.studies.prose import Prose, answered, claim, code, paragraph

_STREAMING = ("triad", "stream", "dot", "mapped_mesh")
_CALLING_LIBM = ("pendulums", "quadrature")
_REFORKING = ("conjugate_gradient", "row_norms")
_ARRAY, _CALLS, _STRUCT = "nearest_centre", "lighting", "private_filter"


@answered
def answer(lab: Lab) -> Prose:
    return Prose([_scope(lab), _simd(lab), _runtime(lab), _frames(lab)])


def _compilers(lab: Lab) -> tuple[str, str]:
    gcc, clang = (forms.rows_of(lab, NO_SIMD, name)["compiler"].iloc[0].split() for name in (GCC, CLANG))
    return f"GCC {gcc[1].rpartition('.')[0]}", f"clang {clang[1].partition('.')[0]}"


def _scope(lab: Lab) -> str:
    gcc, clang = _compilers(lab)
    text = (
        f"This is {gcc} against {clang}, both at `-O2`, on small programs that were written for ptxlab. "
        "The ratios of time are the model's predictions, and it has not been validated on programs."
    )
    if not has(lab):
        return f"{text} None of them has been timed."
    without, with_it = (forms.to_clang(lab, label, TIME) for label in (NO_SIMD, SIMD))
    return (
        f"{text} As measured at full size, GCC takes {without.figure} clang's time over {without.count} "
        f"programs without `simd`, and {with_it.figure} over {with_it.count} with it."
    )


def _simd(lab: Lab) -> str:
    without, with_it = (forms.to_clang(lab, label) for label in (NO_SIMD, SIMD))
    gain, clang = forms.of_simd(lab, GCC), forms.of_simd(lab, CLANG)
    streaming = [with_it.on(name) for name in _STREAMING]
    collapsed, instructions = forms.with_clause(lab, "collapse"), forms.of_simd(lab, GCC, WARP_INSTRUCTIONS)
    share = forms.runtime_share(forms.rows_of(lab, SIMD, GCC))
    behind = {*collapsed, *_CALLING_LIBM, *_REFORKING, _ARRAY}
    return paragraph(
        claim(
            without.is_higher and gain.is_lower and clang.ratios["identical_code"].all(),
            "**`simd` decides GCC's speed, and does not change clang's machine code.**",
        ),
        f"Without it, each of GCC's iterations takes a whole warp, and on millions of iterations GCC takes "
        f"{without.figure} clang's time over {without.count} programs{without.sway}.",
        claim(
            max(streaming) < 1.5 and min(streaming) > 1 / 1.5,
            f"With it, the loops that only stream memory come near clang's, at {ratio(min(streaming))} to "
            f"{ratio(max(streaming))}.",
        ),
        claim(
            set(with_it.singles.index[with_it.singles > 2]) == behind
            and all(instructions.on(name) > 0.5 for name in collapsed)
            and (share[[*_CALLING_LIBM, *_REFORKING]] > 0.5).all(),
            f"GCC still takes {ratio(with_it.singles[list(behind)].min())} to {ratio(with_it.mean.max)} "
            "clang's time where a loop is collapsed, calls the maths library, opens a parallel region many "
            "times, or has a private array.",
        ),
        f"The mean over the {with_it.count} programs that are right with `simd` is {with_it.figure} (95% "
        f"interval {with_it.interval}){with_it.sway}.",
    )


def _runtime(lab: Lab) -> str:
    small = forms.to_clang(lab, SMALL)
    gcc, clang = (forms.rows_of(lab, NO_SIMD, name) for name in (GCC, CLANG))
    fixed, full = (cell(lab, "triad", label, GCC, "total_runtime_instructions") for label in (SMALL, SIMD))
    warps, work = (cell(lab, "triad", SMALL, name, WARP_INSTRUCTIONS) for name in (GCC, CLANG))
    share = cell(lab, "triad", SMALL, GCC, COST) / cell(lab, "triad", SIMD, GCC, COST)
    return paragraph(
        claim(
            small.is_higher and abs(full / fixed - 1) < 0.1,
            "**libgomp's cost is fixed for each parallel region.**",
        ),
        f"On 4,096 elements, GCC's triad issues {warps / 1e6:.1f} million warp instructions, and clang's "
        f"{number(work)}. On a few thousand iterations GCC therefore takes {small.figure} clang's time over "
        f"{small.count} programs, though such a launch is only {share:.0%} of its triad on 16 million "
        "elements.",
        f"The runtime also brings at least {number(gcc['runtime_sass_instructions'].min())} machine "
        f"instructions to a median program of {number(gcc[SIZE].median())}, and no kernel of GCC's has fewer "
        f"than {number(gcc['registers'].min())} registers, where clang's start at "
        f"{number(clang['registers'].min())}.",
    )


def _frames(lab: Lab) -> str:
    promoted = forms.of_passes(lab, NO_SIMD, GCC).on(_ARRAY)
    peeled = cell(lab, _ARRAY, PEELED, GCC, COST) / cell(lab, _ARRAY, SIMD, GCC, COST)
    stores = forms.per_iteration(
        forms.rows_of(lab, NO_SIMD, GCC).loc[[_CALLS, "triad"]], "global_store_sectors"
    )
    struct, wrong = forms.to_clang(lab, SIMD).on(_STRUCT), forms.miscompiled(lab)
    return paragraph(
        claim(
            max(promoted, peeled) < 0.75 and stores[_CALLS] > 10 * stores["triad"] and struct < 0.5,
            "**The plain kernels' answers about frames and calls carry over, on the one program that tests "
            "each.**",
        ),
        f"Keeping a private array in registers takes GCC to {ratio(promoted)} its time without `simd`, and "
        f"`-fpeel-loops` to {ratio(peeled)} with it ({code(_ARRAY)}).",
        f"Passing structs through the soft stack makes {stores[_CALLS]:.0f} stores to global memory in an "
        f"iteration that has one result ({code(_CALLS)}).",
        f"And clang pays for copying a `firstprivate` struct for each thread, so that GCC with `simd` takes "
        f"{ratio(struct)} its time ({code(_STRUCT)}).",
        claim(
            wrong,
            f"What is new is wrong code: with `simd`, GCC lets the lanes of a warp share a frame in "
            f"{listed(map(code, wrong))}.",
        ),
    )


@answered
def finding(lab: Lab) -> str:
    gcc, clang = _compilers(lab)
    without, with_it = (forms.to_clang(lab, label) for label in (NO_SIMD, SIMD))
    wrong, level = forms.miscompiled(lab), [with_it.on(name) for name in _STREAMING]
    return paragraph(
        claim(without.is_higher and forms.of_simd(lab, GCC).is_lower, "**GCC's OpenMP loops need `simd`.**"),
        f"Without it, {gcc} is predicted to take {without.figure} the time of {clang} over {without.count} "
        "programs at full size, by a model that has not been validated on programs.",
        claim(
            max(level) < 1.5 and with_it.singles[forms.with_clause(lab, "collapse")].min() > 2 and wrong,
            f"With it, simple streaming loops come within {ratio(max(level), 1)} of clang's, but collapsed "
            f"loops stay far behind, and {len(wrong)} of the programs give wrong results.",
        ),
    )
