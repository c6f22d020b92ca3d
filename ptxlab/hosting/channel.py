"""The connection to one hosted process. data/shim/shim.c is the other end.

The process sends the name and the arguments of a call. It then reads and writes its own memory as it is told,
until it is told to return.
"""

from __future__ import annotations

import mmap
import socket
import struct
from dataclasses import dataclass
from enum import IntEnum

# Raised with each change to these records, since results folders store the shim.
PROTOCOL = 1

_REQUEST, _ORDER, _WORD = struct.Struct("<64s13Q"), struct.Struct("<9Q"), struct.Struct("<Q")
_CALL_ARGUMENTS = 6
_LONGEST_STRING = 1 << 28
_MAP_FIXED_NOREPLACE = 0x100000


class _Order(IntEnum):
    RETURN, READ, WRITE, MEASURE, PRINT, FIND, CALL = range(7)


class Gone(Exception):
    """The process has ended, or is about to be ended."""


@dataclass(frozen=True)
class Request:
    name: str
    thread: int
    arguments: list[int]


@dataclass(frozen=True)
class Callback:
    """A function of the program's, for the calling thread to run before its call returns."""

    function: int
    arguments: tuple[int, ...]


class Host:
    """A process in the middle of a call."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._strings: dict[str, int] = {}

    def request(self) -> Request:
        name, thread, *arguments = _REQUEST.unpack(self._receive(_REQUEST.size))
        return Request(name.rstrip(b"\0").decode(errors="replace"), thread, arguments)

    def reply(self, value: int, callback: Callback | None = None) -> None:
        callback = callback or Callback(0, ())
        self._order(_Order.RETURN, callback.function, value, callback.arguments)

    def read(self, address: int, size: int) -> bytearray:
        self._order(_Order.READ, address, size)
        return self._receive(size)

    def write(self, address: int, data: bytes | memoryview) -> None:
        self._order(_Order.WRITE, address, len(data))
        self._send(data)

    def get(self, layout: str, address: int) -> tuple[int, ...]:
        """The numbers at an address, in a `struct` layout with C's padding."""
        return struct.unpack(layout, self.read(address, struct.calcsize(layout)))

    def put(self, layout: str, address: int, *values: float) -> None:
        """Store a result, unless the program passed a null pointer for it."""
        if address:
            self.write(address, struct.pack(layout, *values))

    def string(self, address: int) -> str:
        self._order(_Order.MEASURE, address, _LONGEST_STRING)
        return self.read(address, self._answer()).decode(errors="replace")

    def lasting_string(self, text: str) -> int:
        """The address of a copy of `text` that stays as long as the process."""
        if text not in self._strings:
            data = text.encode() + b"\0"
            self._strings[text] = self.call("malloc", len(data))
            self.write(self._strings[text], data)
        return self._strings[text]

    def print(self, text: bytes) -> None:
        """Write to the program's own `stdout`, so that the text falls in order with what it prints."""
        self._order(_Order.PRINT, 0, len(text))
        self._send(text)
        self._answer()

    def find(self, symbol: str) -> int:
        """The address of a symbol of the shim or of the C library, or 0."""
        self._order(_Order.FIND, 0, len(name := symbol.encode()))
        self._send(name)
        return self._answer()

    def call(self, function: str, *arguments: int) -> int:
        """Call the C library."""
        self._order(_Order.CALL, self.find(function), 0, arguments)
        return self._answer()

    def map(self, address: int, size: int) -> bool:
        """Give the process memory at just this address, if it has nothing there."""
        access = mmap.PROT_READ | mmap.PROT_WRITE
        flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_FIXED_NOREPLACE
        return self.call("mmap", address, size, access, flags, -1, 0) == address

    def _order(self, what: _Order, address: int, size: int, arguments: tuple[int, ...] = ()) -> None:
        words = [what, address, size, *arguments, *(0 for _ in range(_CALL_ARGUMENTS - len(arguments)))]
        self._send(_ORDER.pack(*(word % 2**64 for word in words)))

    def _answer(self) -> int:
        return _WORD.unpack(self._receive(_WORD.size))[0]

    def _send(self, data: bytes | memoryview) -> None:
        try:
            self._connection.sendall(data, socket.MSG_NOSIGNAL)
        except ConnectionError:
            raise Gone from None

    def _receive(self, size: int) -> bytearray:
        data = bytearray(size)
        rest = memoryview(data)
        while rest:
            try:
                received = self._connection.recv_into(rest, flags=socket.MSG_WAITALL)
            except ConnectionError:
                raise Gone from None
            if not received:
                raise Gone
            rest = rest[received:]
        return data
