"""Data for the page's scripts, packed so that a browser unpacks only the piece that it shows."""

import base64
import json
import zlib
from collections.abc import Hashable
from typing import TypeVar

_Item = TypeVar("_Item", bound=Hashable)


def packed(content: object) -> str:
    """`unpack` in page.js reads it."""
    text = json.dumps(content, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(zlib.compress(text.encode())).decode()


class Numbering(dict[_Item, int]):
    """Gives each new item the next number."""

    def __missing__(self, item: _Item) -> int:
        self[item] = number = len(self)
        return number
