"""The baselines that a page offers, and its tables as data. tables.js is the reader.

Every ratio, mean and verdict on the page is computed here beforehand, by `compare`, once for each baseline.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ptxlab.analysis import captions, pairing
from ptxlab.analysis.compare import Comparison
from ptxlab.analysis.pairing import VARIANT
from ptxlab.analysis.report.packing import packed
from ptxlab.analysis.rows import Key
from ptxlab.analysis.tables import Table
from ptxlab.analysis.tables.compared import Layout, verdict_counts
from ptxlab.display.grid import Cell
from ptxlab.results.frames import Lab

# Each baseline costs time and bytes in proportion to the rows, so a large folder is offered fewer.
_ROWS_IN_ALL_VIEWS = 25_000
_FEWEST_VIEWS = 3
_LARGEST_VALUE = 1e300
ONE, ACROSS, WITHIN = GROUPS = (
    "One baseline for all",
    "A compiler, like for like",
    "Each compiler against itself",
)


@dataclass(frozen=True)
class Offer:
    """`targets` has each variant's baseline. Two ways to name the same targets are one offer."""

    baseline: dict[str, str]
    targets: tuple[Key, ...]

    @property
    def name(self) -> str:
        """As `--baseline` takes it."""
        return ",".join(f"{column}={self.baseline[column]}" for column in VARIANT if column in self.baseline)

    @property
    def group(self) -> str:
        return (
            ONE
            if len(set(self.targets)) == 1
            else ACROSS
            if len({t[0] for t in self.targets}) == 1
            else WITHIN
        )


class Offers:
    """`own` is the baseline of the report's files, and `first` the one that the page opens with.

    `usual` is clang as it is, or the nearest to that among the variants that have the leading `metric`.
    """

    def __init__(self, layout: Layout, metric: str, own: Mapping[str, str], was_named: bool) -> None:
        rows = layout.rows
        self.variants = list(dict.fromkeys(key[1:] for key in rows.keys))
        working = dict.fromkeys(key[1:] for key in rows.where(rows.holds(pairing.is_usable)).chosen)
        valued = pairing.has_value(rows, metric)
        self.usual = pairing.usual_variant(rows.frame[valued] if valued.any() else rows.frame)
        self.own, common = self._offer(own), self._offer(self.usual)
        # Ratios of each compiler to itself look like a ranking of the compilers, so they wait to be chosen.
        self.first = common if self.own.group == WITHIN and not was_named else self.own
        offers: dict[tuple[Key, ...], Offer] = {self.own.targets: self.own}
        for offer in (common, *map(self._offer, self._others(list(working), with_flags(layout.lab)))):
            pairs = zip(self.variants, offer.targets, strict=True)
            if offer is self.first or any(target in working and target != own for own, target in pairs):
                offers.setdefault(offer.targets, offer)
        self.all = list(offers.values())[: max(_FEWEST_VIEWS, _ROWS_IN_ALL_VIEWS // len(rows))]
        self.is_cut = len(self.all) < len(offers)

    def _offer(self, baseline: Mapping[str, str]) -> Offer:
        return Offer(dict(baseline), tuple(pairing.against(variant, baseline) for variant in self.variants))

    def _others(self, working: list[Key], flagged: set[str]) -> Iterator[dict[str, str]]:
        """The most wanted first: each compiler as it is, then with all passes, and then the rest."""
        yield from ({column: value} for column, value in self.usual.items())
        ranked = sorted(
            working,
            key=lambda own: (own[0] in flagged, own[-1] not in ("none", "all"), distance(own, self.usual)),
        )
        keys = [dict(zip(VARIANT, variant, strict=True)) for variant in ranked]
        for name in dict.fromkeys(variant[0] for variant in ranked if variant[0] not in flagged):
            yield next(key for key in keys if key["toolchain"] == name)
            yield {"toolchain": name}
        yield from keys


def distance(variant: Key, other: Mapping[str, str]) -> int:
    """In how many settings they differ."""
    return sum(value != other[column] for column, value in zip(VARIANT[1:], variant[1:], strict=True))


def with_flags(lab: Lab) -> set[str]:
    """The toolchains that are a compiler with flags of their own, which nobody has by default."""
    return {row.variant.toolchain for row in lab.folder.rows if row.result.compiler_flags}


def pack(layout: Layout, variants: Sequence[Key], comparisons: Sequence[Comparison]) -> str:
    """The tables of one baseline, by the names of their files."""
    number = {variant: place for place, variant in enumerate(variants)}
    by_label = {layout.labels.baseline_of(variant, {}): place for variant, place in number.items()}
    overview = layout.overview(comparisons)
    tables = {
        "overview": as_data(layout, overview, variants=[by_label[line[0].text] for line in overview.rows])
    }
    for found in comparisons:
        means, words = found.each_mean, verdict_counts(found)
        if means:
            tables[f"{found.metric}-means"] = as_data(
                layout,
                layout.means(found),
                variants=[number[mean.key] for mean in means],
                bars=[list(map(_logarithm, (m.min, m.lo, m.ratio, m.hi, m.max))) for m in means],
            )
        columns = [None, *(number[column.variant] for column in layout.columns(found.metric))]
        tables[found.metric] = as_data(layout, layout.by_benchmark(found), columns=columns, words=words)
    return packed(tables)


def as_data(layout: Layout, table: Table, **more: object) -> dict[str, object]:
    """The page gives the origin of its figures once, and a warning about baselines above its table."""
    warnings = (captions.EACH_AGAINST_ITSELF, captions.SEVERAL_BASELINES)
    return {
        "title": table.title,
        "header": table.header,
        "align": table.align,
        "lines": [list(map(_cell, line)) for line in table.rows],
        "warning": next((note for note in warnings if note in table.notes), None),
        "notes": [note for note in dict.fromkeys(table.notes) if note not in (*warnings, *layout.provenance)],
        "about": table.about or None,
        **more,
    }


def _cell(cell: Cell) -> list[object]:
    return [cell.text, _sortable(cell.value), cell.style, cell.row]


def _sortable(value: float | None) -> float | None:
    """What a page sorts by: short, and finite, since JSON has no other numbers."""
    if value is None or math.isnan(value):
        return None
    return float(f"{max(-_LARGEST_VALUE, min(value, _LARGEST_VALUE)):.6g}")


def _logarithm(ratio: float) -> float | None:
    return round(math.log(ratio), 4) if 0 < ratio < math.inf else None
