"""`ptxlab report`: a results folder as tables, figures and one page. Nothing in the folder is executed."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ptxlab.analysis import captions, plots, tables
from ptxlab.analysis.compare import COST, Comparison, compare, default_baseline
from ptxlab.analysis.gates import hazards_of
from ptxlab.analysis.pairing import Baseline, parse_baseline
from ptxlab.analysis.plots.values import swept
from ptxlab.analysis.report import listings, output, page
from ptxlab.analysis.report.page import Section
from ptxlab.analysis.tables.compared import usual_metrics
from ptxlab.display.words import capital
from ptxlab.errors import UsageError
from ptxlab.results.frames import Lab, load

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
    lines: bool = False,
    study: str | os.PathLike[str] | None = None,
) -> Report:
    """Write report.html, tables/ and figures/ into `out`, or into the results folder itself.

    `metrics` are numeric columns: by default time, or else predicted cost, and code size, executed PTX and
    registers. `baseline` and `pairwise` are as for `compare`. A file that no report wrote, or that has been
    edited since, is replaced only with `force`. With `lines`, the page lists each row's PTX and SASS under
    its source lines. That runs the rows' compilers, whose toolchains a `study` may define.
    """
    lab = results if isinstance(results, Lab) else load(results)
    if lab.variants.empty:
        raise UsageError(f"{lab.path} has no rows to report")
    folder = lab.path if out is None else Path(out).expanduser()
    chosen = parse_baseline(baseline, lab.variants) or default_baseline(lab)
    comparisons = (
        compare(lab, metric=name, baseline=chosen, pairwise=pairwise) for name in _metrics(lab, metrics)
    )
    wanted = list({found.metric: found for found in comparisons}.values())

    sections = [Section("summary", "Summary", {"overview": tables.overview(lab, wanted)})]
    sections += [_section(lab, found, place < _METRICS_IN_DETAIL) for place, found in enumerate(wanted)]
    sections.append(Section("failures", "Failures", {"failures": tables.failures(lab)}))
    if (hazards_of(lab.variants) != "").any():
        sections.append(Section("hazards", "Hazards", {"hazards": tables.hazards(lab)}))
    every_row = tables.variants(lab)

    files: dict[str, str | bytes] = {"tables/variants.csv": every_row.csv()}
    for section in sections:
        for name, table in section.tables.items():
            forms = {"csv": table.csv(), "md": table.markdown(), "tex": table.latex()}
            files |= {f"tables/{name}.{suffix}": text for suffix, text in forms.items()}
        for name, figure in section.figures.items():
            files |= {f"figures/{name}.png": figure.png, f"figures/{name}.pdf": figure.pdf}
    code = listings.packed(lab, chosen, listings.by_source(lab, study) if lines else {})
    files[PAGE] = page.render(lab, code, [*sections, Section("rows", "Rows", {"variants": every_row})])
    output.write(folder, files, force)
    written = ([folder / name for name in files if name.startswith(part)] for part in ("tables/", "figures/"))
    return Report(folder / PAGE, *written)


def _metrics(lab: Lab, typed: str | Iterable[str] | None) -> list[str]:
    if typed is None:
        return usual_metrics(lab)
    return [name.strip() for name in (typed.split(",") if isinstance(typed, str) else typed)]


def _section(lab: Lab, found: Comparison, detail: bool) -> Section:
    metric, shown, drawn = found.metric, {}, {}
    if len(found.means):
        shown[f"{metric}-means"] = tables.means(lab, found)
    shown[metric] = tables.by_benchmark(lab, found)
    if found.means["benchmarks"].any():
        drawn[f"{metric}-means"] = plots.means(lab, found)
    if detail and len(found.ratios):
        drawn[metric] = plots.by_benchmark(lab, found)
    if detail and metric != COST and len(swept(lab, metric)):
        drawn[f"{metric}-sweeps"] = plots.sweeps(lab, metric)
    pictures = {name: _picture(plot) for name, plot in drawn.items()}
    return Section(metric, capital(captions.name(metric)), shown, pictures)


def _picture(plot: plots.Plot) -> page.Picture:
    png = plot.png()
    plot.set_layout_engine(None)  # laying it out again would take as long as drawing it
    return page.Picture(plot.summary, png, plot.pdf())
