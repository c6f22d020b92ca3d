"""Memory that compiled code and ordinary Python both see.

Every field is one 64-bit word: an integer, or the address of a record or of more words. A field declared
as `Annotated[T, n]` holds `n` of `T` in place. An address of zero is false, and is written `NOTHING`.
"""

from __future__ import annotations

from array import array
from collections.abc import Iterable, Mapping, Sequence
from ctypes import c_int64
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Never, Self, cast, get_args, get_origin, get_type_hints

WORD = 8
NOTHING: Never = cast(Never, 0)
Fields = Mapping[str, int | Sequence[int]]


class Pointer:
    """An address. One that Python has allocated keeps its memory alive."""

    __slots__ = ("_memory", "address")

    def __init__(self, address: int) -> None:
        self.address = address

    @classmethod
    def holding(cls, words: Iterable[int]) -> Self:
        memory = array("q", words)
        pointer = cls(memory.buffer_info()[0])
        object.__setattr__(pointer, "_memory", memory)
        return pointer

    def __bool__(self) -> bool:
        return self.address != 0

    def __index__(self) -> int:
        return self.address


class Words(Pointer):
    __slots__ = ()

    def __getitem__(self, index: int) -> int:
        return c_int64.from_address(self.address + WORD * index).value

    def __setitem__(self, index: int, value: int) -> None:
        c_int64.from_address(self.address + WORD * index).value = value


class Record(Pointer):
    """A subclass lists its fields as annotations."""

    __slots__ = ()

    def __init_subclass__(cls) -> None:
        for name in cls.__annotations__:
            setattr(cls, name, _accessor(cls, name))

    @classmethod
    def new(cls, **fields: int) -> Self:
        return cls.table([fields])

    @classmethod
    def table(cls, rows: Sequence[Fields]) -> Self:
        """The first of some records that follow one another. Fields that a row leaves out are zero."""
        kind: type = cls
        fields, length = layout(kind), size_of(kind) // WORD
        words = [0] * (length * len(rows))
        for start, row in zip(range(0, len(words), length), rows, strict=True):
            for name, value in row.items():
                at = start + fields[name].index
                if isinstance(value, int):
                    words[at] = value
                else:
                    words[at : at + len(value)] = value
        return cls.holding(words)

    def after(self, count: int) -> Self:
        """The record that lies so many places on in a table."""
        kind: type = type(self)
        return type(self)(self.address + count * size_of(kind))


@dataclass(frozen=True, slots=True)
class Field:
    index: int  # in words
    length: int
    type: type
    in_place: bool


@cache
def layout(record: type) -> dict[str, Field]:
    fields, index = {}, 0
    for name, hint in get_type_hints(record, include_extras=True).items():
        if get_origin(hint) is Annotated:
            kind, count = get_args(hint)
            fields[name] = Field(index, count * (1 if kind is Words else size_of(kind) // WORD), kind, True)
        else:
            fields[name] = Field(index, 1, hint, False)
        index += fields[name].length
    return fields


@cache
def size_of(record: type) -> int:
    return WORD * sum(field.length for field in layout(record).values())


def _accessor(record: type, name: str) -> property:
    def read(self: Record) -> object:
        field = layout(record)[name]
        address = self.address + WORD * field.index
        return field.type(address if field.in_place else c_int64.from_address(address).value)

    def write(self: Record, value: int) -> None:
        c_int64.from_address(self.address + WORD * layout(record)[name].index).value = value

    return property(read, write)
