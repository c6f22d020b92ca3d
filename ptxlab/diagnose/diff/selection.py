"""Naming one row of a results folder, as in `lookup/gcc/byref`."""

from collections.abc import Iterable, Mapping, Sequence

from ptxlab.errors import UsageError, choose
from ptxlab.results.records import KEY

Row = Mapping[str, str]  # the columns of the key, at least

_USUAL = {"opt": "O2", "aggregates": "default", "passes": "none"}


def label(row: Row) -> str:
    return "/".join(row[column] for column in KEY)


def select(rows: Sequence[Row], selector: str | int, like: Row | None = None) -> Row:
    """The row at a position, or the one with the values that `selector` lists between slashes or commas.

    A value may name its column (`passes=all`). Columns that are left out are those of `like`, or else the
    usual ones.
    """
    if not isinstance(selector, str) or selector.isdecimal():
        if not 0 <= int(selector) < len(rows):
            raise UsageError(f"there is no row {selector}; the folder has {len(rows)}")
        return rows[int(selector)]
    found = matching(rows, selector, like)
    only_one(found, selector, KEY)
    return found[0]


def matching(rows: Sequence[Row], selector: str, like: Row | None = None) -> list[Row]:
    """All the rows that `select` could mean. There is at least one."""
    values = {column: list(dict.fromkeys(row[column] for row in rows)) for column in KEY}
    wanted: dict[str, str] = {}
    for word in filter(None, map(str.strip, selector.replace(",", "/").split("/"))):
        column, value = _meaning(word, {c: v for c, v in values.items() if c not in wanted})
        wanted[column] = value
    if like:
        wanted = {column: like[column] for column in KEY} | wanted
    found = [row for row in rows if all(row[column] == value for column, value in wanted.items())]
    if not found:
        raise UsageError(f"the folder has no row {'/'.join(wanted[c] for c in KEY if c in wanted)}")
    for column, usual in _USUAL.items():
        found = [row for row in found if row[column] == usual] or found
    return found


def only_one(found: Sequence[Row], selector: str, columns: Iterable[str]) -> None:
    """Refuse a selector whose rows differ in one of the `columns`."""
    for column in columns:
        if len(choices := dict.fromkeys(row[column] for row in found)) > 1:
            start = (
                f"{selector!r} fits several rows; add" if selector else "the folder has several rows; name"
            )
            raise UsageError(f"{start} the {column}: one of {', '.join(choices)}")


def _meaning(word: str, values: Mapping[str, list[str]]) -> tuple[str, str]:
    """The column and the value that one word stands for, among the columns that are still open."""
    column, named, value = word.partition("=")
    if named and not any(word in known for known in values.values()):
        column = choose("column", column, values)
        return column, choose(column, value, values[column])
    value = choose("benchmark or variant", word, dict.fromkeys(v for known in values.values() for v in known))
    return next(column for column, known in values.items() if value in known), value
