"""ptxlab compare"""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from ptxlab.analysis.compare import Comparison

_COLOURS = {"faster": "green", "smaller": "green", "slower": "red", "larger": "red", "undecided": "yellow"}
_NUMERIC = ("value", "base value", "ratio", "benchmarks", "geomean", "total", "base total")


def command(
    folder: Annotated[Path, typer.Argument(help="A results folder; with two, the baseline.", metavar="DIR")],
    new: Annotated[
        Path | None, typer.Argument(help="A folder to set against the first.", metavar="[NEW]")
    ] = None,
    metric: Annotated[
        str | None,
        typer.Option(help="Any numeric column.", show_default="time_us, or else sass_instructions"),
    ] = None,
    baseline: Annotated[
        str | None, typer.Option(help="Such as toolchain=clang, or toolchain=clang,aggregates=copy.")
    ] = None,
    pairwise: Annotated[
        bool, typer.Option("--pairwise", help="Average over all that a variant and its baseline ran.")
    ] = False,
    means: Annotated[bool, typer.Option("--means", help="Leave out the rows for single benchmarks.")] = False,
    fail_on: Annotated[
        str | None, typer.Option(help="Exit with 1 on any of: slower, larger, undecided, broken, 5%, ...")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Ratios to a baseline with intervals and verdicts, within a results folder or between two."""
    from ptxlab.analysis.compare import compare

    found = compare(folder, new, metric=metric, baseline=baseline, pairwise=pairwise)
    failures = None if fail_on is None else found.failures(fail_on)
    typer.echo(found.to_json() if as_json else "\n".join(_report(found, folder, new, not means)))
    if failures is not None and len(failures):
        lines = [f"  {row.benchmark}, {row.variant}: {row.reason}" for row in failures.itertuples()]
        typer.echo("\n".join([f"Failing on {fail_on}:", *lines]), err=True)
        raise typer.Exit(1)


def _report(found: Comparison, folder: Path, new: Path | None, singles: bool) -> Iterable[str]:
    against = ",".join(f"{column}={value}" for column, value in found.baseline.items())
    yield f"{found.metric} in {new or folder} against " + " in ".join(
        filter(None, [against, str(folder) if new else ""])
    )
    if found.ratios.empty:
        yield "Nothing to compare: no row and its baseline both have a value."
    else:
        if singles:
            yield from ["", *_table([_single(row, found) for row in found.ratios.itertuples()])]
        yield from ["", *_table([_mean(row, found) for row in found.means.itertuples()])]
    yield ""
    yield from _left_out(found)
    if found.level:
        yield f"Each interval is at {100 * found.level:.6g}%, so that all hold together at 99%."
    yield from found.notes


def _single(row: Any, found: Comparison) -> dict[str, str]:
    flags = ["identical code"] * row.identical_code + [row.note] * bool(row.note)
    if found.level:
        flags += ["not interleaved"] * (not row.interleaved) + ["too short"] * row.too_short
    return {
        "benchmark": row.benchmark,
        "variant": row.variant,
        "value": _number(row.value),
        "base value": _number(row.baseline_value),
        "ratio": f"{row.ratio:.3f}",
        **_judgement(row, found),
        "": ", ".join(flags),
    }


def _mean(row: Any, found: Comparison) -> dict[str, str]:
    cells = {"variant": row.variant, "benchmarks": str(row.benchmarks)}
    cells |= {"geomean": f"{row.ratio:.3f}" if row.benchmarks else "-", **_judgement(row, found)}
    cells["lower/same/higher/undecided" if found.level else "lower/same/higher"] = "/".join(
        map(str, [row.lower, row.same, row.higher] + [row.undecided] * bool(found.level))
    )
    if found.level:
        return cells | ({"gpu": row.gpu} if found.means["gpu"].nunique() > 1 else {})
    return cells | {"total": _number(row.total), "base total": _number(row.baseline_total)}


def _judgement(row: Any, found: Comparison) -> dict[str, str]:
    known = isinstance(row.verdict, str)
    interval = {"interval": f"{row.lo:.3f}–{row.hi:.3f}" if known else "-"} if found.level else {}
    return interval | {"verdict": row.verdict if known else "-"}


def _left_out(found: Comparison) -> Iterable[str]:
    by_reason: dict[str, dict[str, None]] = {}
    for left_out in found.means["left_out"]:
        for benchmark, reason in left_out.items():
            by_reason.setdefault(reason, {})[benchmark] = None
    for reason, benchmarks in by_reason.items():
        yield f"Left out of means ({reason}): {', '.join(benchmarks)}"
    absent = found.skipped[~found.skipped["variant"].isin(found.means["variant"])]
    for variant, rows in absent.groupby("variant", sort=False):
        yield f"Not compared at all: {variant} ({', '.join(rows['reason'].unique())})"


def _number(value: float) -> str:
    return f"{value:,.0f}" if value.is_integer() else f"{value:,.2f}"


def _table(rows: list[dict[str, str]]) -> Iterable[str]:
    """Plain aligned text: rich takes seconds to lay out a study's thousands of rows."""
    widths = {column: max(len(column), *(len(row[column]) for row in rows)) for column in rows[0]}
    for row in [{column: column for column in widths}, *rows]:
        cells = {
            name: (str.rjust if name in _NUMERIC else str.ljust)(row[name], n) for name, n in widths.items()
        }
        if colour := _COLOURS.get(row["verdict"]):
            cells["verdict"] = typer.style(cells["verdict"], fg=colour)
        yield "  ".join(cells.values()).rstrip()
