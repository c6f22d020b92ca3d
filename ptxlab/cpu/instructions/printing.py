"""`vprintf`. As with the driver, the host's C library formats each value."""

from __future__ import annotations

import ctypes
import re
import struct
from collections.abc import Callable

from ptxlab.ptx.types import aligned

# At most so many bytes from a generic address: fewer where its variable ends, but at least the last number.
Reader = Callable[[int, int, int], bytes]

_CONVERSION = re.compile(rb"%([-+ #0]*)(\*|\d*)(?:\.(\*|\d*))?(hh|h|ll|l|z|t|j|L)?([diouxXcspfFeEgGaA%])")
_LONGEST = 1 << 20  # of a string, and of one converted value
_PIECE = 256


def string_at(read: Reader, address: int, most: int = _LONGEST) -> bytes:
    text = b""
    while len(text) < most and b"\0" not in text[-_PIECE:]:
        text += read(address + len(text), min(_PIECE, most - len(text)), 1)
    return text.partition(b"\0")[0]


def _converted(specification: bytes, value: object) -> bytes:
    snprintf = ctypes.CDLL(None).snprintf
    length = min(max(snprintf(None, ctypes.c_size_t(0), specification, value), 0), _LONGEST)
    snprintf(
        buffer := ctypes.create_string_buffer(length + 1), ctypes.c_size_t(length + 1), specification, value
    )
    return buffer.raw[:length]


def formatted(read: Reader, format: int, arguments: int) -> tuple[bytes, int]:
    """The text, and the number of arguments that it took. Each lies at its own alignment."""
    offset = count = 0

    def take(code: str) -> int:
        nonlocal offset, count
        size = struct.calcsize(code)
        offset, count = aligned(offset, size) + size, count + 1
        return struct.unpack(code, read(arguments + offset - size, size, size))[0]

    def convert(match: re.Match[bytes]) -> bytes:
        flags, width, precision, length, kind = match.groups()
        if kind == b"%":
            return kind
        width = b"%d" % take("i") if width == b"*" else width
        digits = take("i") if precision == b"*" else -1 if precision is None else int(precision or 0)
        start = b"%" + flags + width + (b".%d" % digits if digits >= 0 else b"")
        if kind == b"s":
            address = take("Q")
            text = string_at(read, address, digits if digits >= 0 else _LONGEST) if address else b"(null)"
            return _converted(start + kind, text)
        if kind in b"fFeEgGaA":
            return _converted(start + kind, ctypes.c_double(take("d")))
        if kind == b"p":
            return _converted(start + kind, ctypes.c_void_p(take("Q")))
        if kind == b"c" or length in (None, b"h", b"hh"):
            return _converted(start + (b"" if kind == b"c" else length or b"") + kind, take("i"))
        return _converted(start + b"ll" + kind, ctypes.c_longlong(take("q")))

    return _CONVERSION.sub(convert, string_at(read, format)), count
