"""report.html: one file that loads nothing else."""

from __future__ import annotations

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import jinja2

from ptxlab.analysis import captions
from ptxlab.analysis.compare import COST
from ptxlab.analysis.subset import has
from ptxlab.analysis.tables import Table
from ptxlab.ptx.syntax import highlight
from ptxlab.results.frames import Lab


class Picture(NamedTuple):
    summary: str
    png: bytes
    pdf: bytes


@dataclass(frozen=True)
class Section:
    """Tables and figures go by the names of their files."""

    anchor: str
    title: str
    tables: Mapping[str, Table]
    figures: Mapping[str, Picture] = field(default_factory=dict)


def render(lab: Lab, code: Mapping[str, object], sections: Sequence[Section]) -> str:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    templates.filters["base64"] = lambda content: base64.b64encode(content).decode()
    return templates.get_template("page.html").render(
        name=lab.folder.study.name or lab.path.resolve().name,
        description=lab.folder.study.description,
        counts=captions.census(lab),
        origin=captions.origin(lab),
        warning=None if has(lab) else captions.PREDICTED if has(lab, COST) else captions.NOT_TIMED,
        provenance=lab.provenance,
        sections=sections,
        colours=highlight.COLOURS,
        code=code,
    )
