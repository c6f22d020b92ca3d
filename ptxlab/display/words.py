"""Small pieces of English."""

from collections.abc import Iterable

_NAMES_LISTED = 12


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(names: Iterable[str], most: int = _NAMES_LISTED) -> str:
    """`a, b and c`, cut short where there are many."""
    items = list(names)
    if len(items) > most:
        items[most - 1 :] = [f"{len(items) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def shortened(text: str, width: int) -> str:
    """Without its middle, where it is longer than `width`."""
    return text if len(text) <= width else f"{text[: width // 2]}…{text[1 - width // 2 :]}"
