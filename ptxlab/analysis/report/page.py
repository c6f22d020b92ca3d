"""report.html: one file that loads nothing else."""

from __future__ import annotations

import base64
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import jinja2
from markupsafe import Markup, escape

from ptxlab.analysis import captions
from ptxlab.analysis.compare import COST, TIME
from ptxlab.analysis.pairing import has_value
from ptxlab.analysis.report import views, words
from ptxlab.analysis.report.opening import Opening
from ptxlab.analysis.report.packing import Numbering, packed
from ptxlab.analysis.tables import Table
from ptxlab.analysis.tables.compared import Layout
from ptxlab.display.words import capital
from ptxlab.ptx.syntax import highlight


class Picture(NamedTuple):
    """`names` are those of its files."""

    metric: str
    names: list[str]
    has_baseline: bool
    summary: str
    png: bytes
    pdf: bytes


class Filed(NamedTuple):
    """A table in the forms that a report needs: its files by suffix, and what the page holds of it."""

    files: dict[str, str]
    packed_csv: str
    data: dict[str, object] | None  # of a table that has no baseline
    html: str  # for a reader whose browser runs no scripts


def filed(layout: Layout, name: str, make: Callable[[], Table], has_baseline: bool) -> Filed:
    table = make()
    files = {"csv": table.csv()}
    if name != "variants":
        files |= {"md": table.markdown(), "tex": table.latex()}
    html = table.html() if name in ("overview", "failures", "hazards") else ""
    return Filed(files, packed(files["csv"]), None if has_baseline else views.as_data(layout, table), html)


@dataclass(frozen=True)
class Page:
    """`views` has a pack for each of the offered baselines, and `code` one for each benchmark."""

    layout: Layout
    metrics: Sequence[str]
    pairwise: bool
    offers: views.Offers
    opening: Opening
    tables: Mapping[str, Filed]
    pictures: Sequence[Picture]
    views: Sequence[str]
    code: Sequence[str]

    def html(self) -> str:
        templates = jinja2.Environment(
            loader=jinja2.FileSystemLoader(Path(__file__).parent),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
        )
        templates.filters["base64"] = lambda content: base64.b64encode(content).decode()
        templates.filters["code"] = _with_code
        # Scripts and styles are no templates, and compiling them as such takes longer than all the rest.
        templates.globals["file"] = lambda name: Markup(Path(__file__).with_name(name).read_text("utf-8"))
        layout, lab = self.layout, self.layout.lab
        is_timed, is_predicted = (has_value(layout.rows, metric).any() for metric in (TIME, COST))
        return templates.get_template("page.html").render(
            page=self,
            name=lab.folder.study.name or lab.path.resolve().name,
            description=lab.folder.study.description,
            census=captions.census(lab),
            warning=None if is_timed else captions.PREDICTED if is_predicted else captions.NOT_TIMED,
            sections={metric: capital(captions.name(metric)) for metric in self.metrics},
            groups={group: [own for own in self.offers.all if own.group == group] for group in views.GROUPS},
            title_of=lambda offer: layout.labels.baseline(offer.baseline),
            glossary=words.glossary(layout.rows, [*self.metrics, *self.opening.metrics]),
            provenance=lab.provenance,
            colours=highlight.COLOURS,
            packs={
                "index": self._index(),
                "views": self.views,
                "code": self.code,
                "csv": {name: table.packed_csv for name, table in self.tables.items()},
            },
        )

    def _index(self) -> str:
        """What the scripts need from the start."""
        rows, labels, offers = self.layout.rows, self.layout.labels, self.offers
        benchmarks, stored = Numbering[str](), self.layout.lab.folder.benchmarks
        variants = {variant: place for place, variant in enumerate(offers.variants)}
        facts = zip(rows.index.tolist(), rows.keys, rows["status"], strict=True)
        content = {
            "rows": [[row, benchmarks[key[0]], variants[key[1:]], status] for row, key, status in facts],
            "benchmarks": [
                {"name": name, "tags": stored[name].tags, "description": stored[name].description}
                for name in benchmarks
            ],
            "variants": [
                {"key": key, "label": labels.baseline_of(key, {}), "compiler": labels.compiler(key[0])}
                for key in variants
            ],
            "baselines": [
                {
                    "name": offer.name,
                    "title": labels.baseline(offer.baseline),
                    "targets": [variants.get(target) for target in offer.targets],
                }
                for offer in offers.all
            ],
            "first": offers.first.name,
            "own": offers.own.name,
            "tables": {name: table.data for name, table in self.tables.items() if table.data},
        }
        return packed(content)


def _with_code(text: str) -> Markup:
    pieces = map(escape, text.split("`"))
    return Markup().join(
        Markup("<code>{}</code>").format(own) if n % 2 else own for n, own in enumerate(pieces)
    )
