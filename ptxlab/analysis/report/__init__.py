"""`ptxlab report`: a results folder as tables, figures and one page. Nothing in the folder is executed."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ptxlab.analysis import captions, plots, tables
from ptxlab.analysis.pairing import Baseline, parse_baseline
from ptxlab.analysis.plots.values import swept
from ptxlab.analysis.report import output, page
from ptxlab.analysis.report.page import Section
from ptxlab.analysis.subset import baseline_of, compared, has
from ptxlab.analysis.tables.compared import USUAL_METRICS
from ptxlab.errors import UsageError
from ptxlab.lab.frames import Lab, load

PAGE = "report.html"
# Figures take most of a report's time, so only the first metrics get one of single benchmarks.
_METRICS_IN_DETAIL = 2


@dataclass(frozen=True)
class Report:
    """What was written."""

    page: Path
    tables: list[Path]
    figures: list[Path]


def report(
    results: Lab | str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    metrics: str | Iterable[str] | None = None,
    baseline: Baseline = None,
    pairwise: bool = False,
    force: bool = False,
) -> Report:
    """Write report.html, tables/ and figures/ into `out`, or into the results folder itself.

    `metrics` are numeric columns: by default time, code size, executed PTX and registers. `baseline` and
    `pairwise` are as for `compare`, but the baseline defaults to the study's. A file that no report wrote
    is replaced only with `force`.
    """
    lab = results if isinstance(results, Lab) else load(results)
    if lab.variants.empty:
        raise UsageError(f"{lab.path} has no rows to report")
    folder = lab.path if out is None else Path(out).expanduser()
    chosen = parse_baseline(baseline or baseline_of(lab), lab.variants)
    wanted = _metrics(lab, metrics, chosen)

    sections = [Section("summary", "Summary", {"overview": tables.overview(lab, wanted, chosen, pairwise)})]
    sections += [
        _section(lab, metric, chosen, pairwise, detail=place < _METRICS_IN_DETAIL)
        for place, metric in enumerate(wanted)
    ]
    sections.append(Section("failures", "Failures", {"failures": tables.failures(lab)}))
    every_row = tables.variants(lab)

    files: dict[str, str | bytes] = {"tables/variants.csv": every_row.csv()}
    for section in sections:
        for name, table in section.tables.items():
            forms = {"csv": table.csv(), "md": table.markdown(), "tex": table.latex()}
            files |= {f"tables/{name}.{suffix}": text for suffix, text in forms.items()}
        for name, figure in section.figures.items():
            files |= {f"figures/{name}.png": figure.png, f"figures/{name}.pdf": figure.pdf}
    files[PAGE] = page.render(lab, chosen, [*sections, Section("rows", "Rows", {"variants": every_row})])
    output.write(folder, files, force)
    written = ([folder / name for name in files if name.startswith(part)] for part in ("tables/", "figures/"))
    return Report(folder / PAGE, *written)


def _metrics(lab: Lab, typed: str | Iterable[str] | None, baseline: Baseline) -> list[str]:
    if typed is None:
        return [metric for metric in USUAL_METRICS if has(lab, metric)]
    names = typed.split(",") if isinstance(typed, str) else typed
    return list(dict.fromkeys(compared(lab, name.strip(), baseline).metric for name in names))


def _section(lab: Lab, metric: str, baseline: Baseline, pairwise: bool, detail: bool) -> Section:
    asked = lab, metric, baseline, pairwise
    found = compared(*asked)
    shown, drawn = {}, {}
    if len(found.means):
        shown[f"{metric}-means"] = tables.means(*asked)
    shown[metric] = tables.by_benchmark(*asked)
    if found.means["benchmarks"].any():
        drawn[f"{metric}-means"] = plots.means(*asked)
    if detail and len(found.ratios):
        drawn[metric] = plots.by_benchmark(*asked)
    if detail and len(swept(lab, metric)):
        drawn[f"{metric}-sweeps"] = plots.sweeps(lab, metric)
    figures = {name: page.Picture(plot.summary, plot.png(), plot.pdf()) for name, plot in drawn.items()}
    return Section(metric, captions.capital(captions.name(metric)), shown, figures)
