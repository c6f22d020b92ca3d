"""`ptxlab report`: a results folder as tables, figures and one page. Nothing in the folder is executed."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from pathlib import Path

from ptxlab.analysis import tables
from ptxlab.analysis.compare import SIZE, Comparer, Comparison, default_baseline
from ptxlab.analysis.pairing import Baseline, parse_baseline
from ptxlab.analysis.report import listings, opening, output, page, views
from ptxlab.analysis.report.jobs import Jobs
from ptxlab.analysis.tables import Table
from ptxlab.analysis.tables.compared import Layout, usual_metrics
from ptxlab.errors import UsageError
from ptxlab.results.frames import Lab, load

PAGE = "report.html"
_FIGURES = "ptxlab.analysis.report.figures"
# Up to this many rows, one process does all but the figures while this one imports matplotlib.
_FEW_ROWS = 50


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
    named = parse_baseline(baseline, lab.variants)
    comparer, layout, chosen = Comparer(lab), Layout(lab), named or default_baseline(lab)
    comparisons = (comparer.compare(name, chosen, pairwise) for name in _metrics(lab, metrics))
    wanted = {found.metric: found for found in comparisons}
    offers = views.Offers(layout, next(iter(wanted), SIZE), chosen, was_named=bool(named))
    sourced = listings.by_source(lab, study) if lines else {}

    def view(offer: views.Offer) -> str:
        own = (comparer.compare(metric, offer.baseline, pairwise) for metric in wanted)
        return views.pack(layout, offers.variants, list(wanted.values() if offer is offers.own else own))

    jobs = Jobs()
    code = [jobs.add(listings.pack, lab, rows, list(wanted), sourced) for rows in layout.rows.by_benchmark()]
    shown = [jobs.add(view, offer) for offer in offers.all]
    filed = {name: jobs.add(job) for name, job in _tables(layout, list(wanted.values())).items()}
    answer = jobs.add(opening.opening, layout, comparer, chosen, offers.usual["toolchain"])
    jobs.run(together=len(layout.rows) <= _FEW_ROWS, meanwhile=partial(import_module, _FIGURES))
    from ptxlab.analysis.report.figures import drawings

    drawn = [jobs.add(job) for job in drawings(lab, list(wanted.values()))]
    jobs.run()

    whole = page.Page(
        layout, list(wanted), pairwise, offers, answer(), {name: table() for name, table in filed.items()},
        [picture() for picture in drawn], [pack() for pack in shown], [pack() for pack in code],
    )  # fmt: skip
    files: dict[str, str | bytes] = {PAGE: whole.html()}
    for name, table in whole.tables.items():
        files |= {f"tables/{name}.{suffix}": text for suffix, text in table.files.items()}
    for picture in whole.pictures:
        for name in picture.names:
            files |= {f"figures/{name}.png": picture.png, f"figures/{name}.pdf": picture.pdf}
    output.write(folder, files, force)
    written = ([folder / name for name in files if name.startswith(part)] for part in ("tables/", "figures/"))
    return Report(folder / PAGE, *written)


def _metrics(lab: Lab, typed: str | Iterable[str] | None) -> list[str]:
    if typed is None:
        return usual_metrics(lab)
    return [name.strip() for name in (typed.split(",") if isinstance(typed, str) else typed)]


def _tables(layout: Layout, comparisons: list[Comparison]) -> dict[str, Callable[[], page.Filed]]:
    """A job for each table, by the name of its files."""

    def of_means(made: Callable[[], Table], *sources: Comparison) -> Table:
        return replace(made(), data=layout.mean_data(*sources))

    def of_rows(found: Comparison) -> Table:
        return replace(layout.by_benchmark(found), data=layout.row_data(found))

    compared = {"overview": partial(of_means, partial(layout.overview, comparisons), *comparisons)}
    for found in comparisons:
        if found.each_mean:
            compared[f"{found.metric}-means"] = partial(of_means, partial(layout.means, found), found)
        compared[found.metric] = partial(of_rows, found)
    plain = {"failures": tables.failures, "hazards": tables.hazards, "variants": tables.variants}
    if not any(layout.rows["hazards"]):
        del plain["hazards"]
    makers = compared | {name: partial(make, layout.lab) for name, make in plain.items()}
    return {name: partial(page.filed, layout, name, make, name in compared) for name, make in makers.items()}
