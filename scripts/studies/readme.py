"""The parts of the README that come from the results: the findings, and one figure."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ptxlab.analysis.compare import TIME
from ptxlab.display.words import listed
from ptxlab.errors import UsageError
from ptxlab.results.frames import Lab
from scripts.studies import aggregates, compilers, held_out, history, proposals

FIGURE = "docs/figures/headline.png"


def findings(labs: Mapping[str, Lab]) -> str:
    """`labs` has each published study under its name."""
    found = {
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
