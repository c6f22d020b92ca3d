"""The parts of the README that come from the results: the first example, and the findings."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ptxlab.analysis import captions
from ptxlab.analysis.compare import COST, TIME
from ptxlab.diagnose.why.gap import LIMITS
from ptxlab.display.words import listed
from ptxlab.errors import UsageError
from ptxlab.results.frames import Lab
from scripts.studies import aggregates, compilers, held_out, history, offload, proposals
from scripts.studies.offload.forms import CLANG, GCC, NO_SIMD, SIMD
from scripts.studies.prose import value

FIGURE = "docs/figures/headline.png"


def parts(labs: Mapping[str, Lab]) -> dict[str, str]:
    """`labs` has each published study under its name."""
    return {"example": example(labs["offload"]), "findings": findings(labs)}


def example(lab: Lab) -> str:
    """What the README's commands find for the triad: both compilers, and GCC with the cure."""

    def of(column: str, toolchain: str, form: str = NO_SIMD) -> float | str:
        return value(lab, column, benchmark=f"triad@{form}", toolchain=toolchain, passes="none")

    lines = ["| compiler | predicted time; lower is faster | what limits it |", "|---|--:|---|"]
    for toolchain, form in ((CLANG, NO_SIMD), (GCC, NO_SIMD), (GCC, SIMD)):
        cure = ", with `simd` added as `why` advises" if form == SIMD else ""
        name = " ".join(str(of("compiler", toolchain)).split()[:2])
        ratio = captions.ratio(float(of(COST, toolchain, form)) / float(of(COST, CLANG)))
        lines.append(f"| {name}{cure} | {ratio} | {LIMITS[str(of('bottleneck', toolchain, form))]} |")
    return "\n".join(lines)


def findings(labs: Mapping[str, Lab]) -> str:
    found = {
        "offload": offload.finding(labs["offload"]),
        "compilers": compilers.finding(labs["compilers"]),
        "held-out": held_out.finding(labs["held-out"]),
        "gcc-proposals": proposals.finding(labs["gcc-proposals"]),
        "aggregates": aggregates.finding(labs["aggregates"]),
        "llvm-history": history.finding(labs["llvm-history"], labs["aggregates"]),
    }
    lines = [
        f"{n}. {text} [Notebook](notebooks/{name}.ipynb)" for n, (name, text) in enumerate(found.items(), 1)
    ]
    rows = [lab.variants for lab in labs.values()]
    cards = dict.fromkeys(card for own in rows for card in own["gpu"][own[TIME].notna()])
    note = (
        "The workloads are kernels that do jobs from applications, and were written for ptxlab. A ratio over "
        "several is a geometric mean, and its interval is one of 95% across kernels. "
        f"Times are from {listed(cards) or 'no GPU'}, and leave out the upload of a struct that GCC needs."
    )
    picture = f"![GCC's measured time on each workload, as a ratio to clang's]({FIGURE})"
    return "\n\n".join(["\n".join(lines), note, picture])


def rewritten(text: str, parts: Mapping[str, str]) -> str:
    """`text` with each part between its markers, `<!-- results:NAME -->` and `<!-- /results:NAME -->`."""
    for name, part in parts.items():
        opening, closing = f"<!-- results:{name} -->", f"<!-- /results:{name} -->"
        old = re.search(f"{opening}.*?{closing}", text, re.DOTALL)
        if old is None:
            raise UsageError(f"the README lacks the markers {opening} and {closing}")
        text = f"{text[: old.start()]}{opening}\n{part}\n{closing}{text[old.end() :]}"
    return text
