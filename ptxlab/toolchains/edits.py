"""Replacing spans of a text."""

from collections.abc import Iterable

Edit = tuple[int, int, str]  # a span, and what takes its place


def applied(text: str, edits: Iterable[Edit]) -> str:
    """An edit inside a span that another replaces is left out."""
    parts, done = [], 0
    for start, end, new in sorted(edits, key=lambda edit: (edit[0], edit[0] != edit[1], -edit[1])):
        if start >= done:
            parts += [text[done:start], new]
            done = end
    return "".join([*parts, text[done:]])
