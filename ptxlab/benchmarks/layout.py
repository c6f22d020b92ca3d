"""Where the values of a case lie in memory, by the layout that a compiler reported."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from ptxlab.arguments import Blob
from ptxlab.benchmarks import numbers
from ptxlab.benchmarks.case import Array, is_output, poison
from ptxlab.errors import UsageError, choose
from ptxlab.signature import CType, Member

Number = TypeVar("Number", bound=np.generic)

INTEGERS = {"int", "uint", "bool"}
_LETTERS = {"int": "i", "uint": "u", "bool": "u", "float": "f", "complex": "c"}
_BYTES = (bytes, bytearray, memoryview)


@dataclass(frozen=True)
class Place:
    """A C object, or with `shape` a regular array of them. `path` has a `{}` for each index."""

    path: str
    type: CType
    blob: Blob
    offset: int = 0
    shape: tuple[int, ...] = ()
    strides: tuple[int, ...] = ()
    bit: int = 0
    bits: int = 0  # the width of a bit-field

    @property
    def name(self) -> str:
        return self.path.replace("[{}]", "")

    @property
    def dtype(self) -> np.dtype[np.generic]:
        """What its values are read as and written from."""
        if self.type.kind == "bfloat":
            return np.dtype(np.float32)
        if self.type.kind in INTEGERS and self.type.size > 8:
            return np.dtype(object)
        if self.type.kind not in _LETTERS or (self.type.size > 8 and self.type.kind != "complex"):
            raise UsageError(f"NumPy has no type for {self.name} ({self.type.name}); give its bytes")
        return np.dtype(f"{_LETTERS[self.type.kind]}{self.type.size}")

    @property
    def span(self) -> tuple[object, ...]:
        """Equal for two places that are the same bits."""
        return self.blob, self.offset, self.shape, self.strides, self.type.size, self.bit, self.bits

    def elements(self, type: CType, count: int) -> Place:
        shape, strides = (*self.shape, count), (*self.strides, type.size)
        return replace(self, path=self.path + "[{}]", type=type, shape=shape, strides=strides)

    def at(self, index: int) -> Place:
        """One of the first dimension."""
        path, offset = self.path.replace("{}", str(index), 1), self.offset + index * self.strides[0]
        return replace(self, path=path, offset=offset, shape=self.shape[1:], strides=self.strides[1:])

    def member(self, member: Member) -> Place:
        offset, bit = divmod(member.bit_offset, 8)
        path = f"{self.path}.{member.name}"
        return replace(
            self, path=path, type=member.type, offset=self.offset + offset, bit=bit, bits=member.bits
        )

    def as_array_of(self, dtype: np.dtype[np.generic]) -> Place:
        """The same bytes, taken for numbers of another type."""
        if self.type.size % dtype.itemsize:
            raise UsageError(f"{self.name} has {self.type.size} bytes, which is no whole number of {dtype}")
        return self.elements(scalar_type(dtype), self.type.size // dtype.itemsize)

    def read(self) -> Array:
        if self.bits:
            return numbers.read_bits(
                self.bytes_in(self.blob.data), self.bit, self.bits, self.type.kind == "int", self.dtype
            )
        if self.type.kind == "bfloat":
            return numbers.from_bfloat(self._view(np.dtype(np.uint16)))
        if self.dtype.hasobject:
            return numbers.from_wide(self.bytes_in(self.blob.data), self.type.kind == "int")
        return self._view(self.dtype)

    def write(self, values: Array) -> None:
        if self.bits:
            numbers.write_bits(self.bytes_in(self.blob.data), self.bit, self.bits, values)
        elif self.type.kind == "bfloat":
            self._view(np.dtype(np.uint16))[...] = numbers.to_bfloat(values)
        elif self.dtype.hasobject:
            self.bytes_in(self.blob.data)[...] = numbers.to_wide(values, self.type.size)
        else:
            self._view(self.dtype)[...] = values

    def bytes_in(self, data: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """A view of each object's bytes along one more axis. `data` is the blob's, or as long as that."""
        shape = (*self.shape, -(-(self.bit + self.bits) // 8) if self.bits else self.type.size)
        if 0 in shape:
            return np.zeros(shape, np.uint8)
        return np.ndarray(shape, np.uint8, data, self.offset, (*self.strides, 1))

    def _view(self, dtype: np.dtype[Number]) -> NDArray[Number]:
        if 0 in self.shape:
            return np.zeros(self.shape, dtype)
        return np.ndarray(self.shape, dtype, self.blob.data, self.offset, self.strides)


def scalar_type(dtype: np.dtype[np.generic]) -> CType:
    kinds = {letter: kind for kind, letter in reversed(_LETTERS.items())} | {"b": "bool"}
    if dtype.kind not in kinds:
        raise UsageError(f"C has no type for an array of {dtype}")
    return CType(kinds[dtype.kind], dtype.itemsize, dtype.name)


def leaves(place: Place, value: object, whole: bool) -> Iterator[tuple[Place, object]]:
    """Each array of numbers and each pointer that `value` gives. With `whole`, no member may be left out.

    Without it, `...` stands for any values, and is given back with its place.
    """
    type = place.type
    if value is ... and not whole:
        yield place, value
    elif isinstance(value, _BYTES) and type.kind != "pointer":
        raw, size = np.frombuffer(value, np.uint8), type.size * int(np.prod(place.shape))
        if raw.size != size:
            raise UsageError(f"{place.name} takes {size} bytes, not {raw.size}")
        place = place.as_array_of(raw.dtype)
        yield place, raw.reshape(place.shape)
    elif type.kind == "array" and type.element:
        yield from leaves(place.elements(type.element, type.count), value, whole)
    elif place.shape and (type.kind == "pointer" or (type.is_aggregate and isinstance(value, list | tuple))):
        if not isinstance(value, list | tuple) or len(value) != place.shape[0]:
            raise UsageError(f"{place.name} takes a list of {place.shape[0]} items")
        for index, item in enumerate(value):
            yield from leaves(place.at(index), item, whole)
    elif type.kind == "pointer":
        yield place, value
    elif type.is_aggregate:
        given = fields(value)
        if given is None:
            raise UsageError(f"{place.name} is a {type.kind}: give a dict of its members, or its bytes")
        members = {member.name: member for member in named_members(type)}
        check_names(f"member of {place.name}", given, members)
        if whole and (missing := _missing(type, given)):
            raise UsageError(f"{place.name} lacks {', '.join(missing)}")
        for name, item in given.items():
            yield from leaves(place.member(members[name]), item, whole)
    else:
        yield place, _converted(place, value)


def fields(value: object) -> Mapping[str, object] | None:
    """The members that a dict or a structured array gives."""
    if isinstance(value, np.ndarray | np.void) and value.dtype.names:
        return {name: value[name] for name in value.dtype.names}
    return value if isinstance(value, Mapping) else None


def check_names(what: str, given: Iterable[str], known: Mapping[str, object]) -> None:
    for name in given:
        if name not in known:  # `choose` would let pass another letter case, which in C is another name
            raise UsageError(f"unknown {what} {name!r}; did you mean {choose(what, str(name), known)!r}?")


def named_members(type: CType, base: int = 0) -> Iterator[Member]:
    for member in type.members:
        if member.name:
            yield structs.replace(member, bit_offset=base + member.bit_offset)
        else:
            yield from named_members(member.type, base + member.bit_offset)


def _missing(type: CType, given: Mapping[str, object]) -> list[str]:
    lacks = [
        _missing(member.type, given) if not member.name else [] if member.name in given else [member.name]
        for member in type.members
        if member.type.size and (member.name or member.type.members)
    ]
    return (
        min(lacks, key=len, default=[]) if type.kind == "union" else [name for part in lacks for name in part]
    )


def _converted(place: Place, value: object) -> Array:
    """`value` in the type and shape of `place`, or an error where that would change what it means."""
    dtype, array = place.dtype, np.asarray(value)
    if dtype.hasobject or (
        isinstance(value, list | tuple) and dtype.kind in "iu" and array.dtype.kind == "f"
    ):
        array = np.array(value, object)  # NumPy takes a mix of small and 64-bit unsigned numbers for floats
    if array.dtype.name == "bfloat16":  # from the package ml_dtypes
        array = array.astype(np.float32)
    if array.dtype.kind not in ("biufcO" if dtype.kind == "c" else "biufO") or value is None:
        raise UsageError(f"{place.name} takes numbers ({place.type.name}), not {value!r:.40}")
    if array.ndim and array.shape != place.shape:
        if array.size != np.prod(place.shape) or (
            array.ndim > 1 and len(place.shape) > 1 and array.shape[0] != place.shape[0]
        ):
            wanted = " × ".join(map(str, place.shape)) or "1"
            raise UsageError(f"{place.name} takes {wanted} values, not {' × '.join(map(str, array.shape))}")
        array = array.reshape(place.shape)
    same_bits = (
        isinstance(value, np.ndarray) and array.dtype.kind in "iu" and array.itemsize == dtype.itemsize
    )
    if is_output(array) and array.ndim:
        return np.broadcast_to(np.array(None) if dtype.hasobject else poison(dtype), place.shape)
    try:
        if place.type.kind in INTEGERS and array.size and (place.bits or not same_bits):
            _check_range(place, array)
        with np.errstate(over="ignore"):
            converted = array.astype(dtype, copy=False)
        if place.type.kind == "bfloat":
            converted = numbers.from_bfloat(numbers.to_bfloat(converted))
        return np.broadcast_to(converted, place.shape)
    except (TypeError, ValueError):
        raise UsageError(f"{place.name} takes numbers ({place.type.name}), not {value!r:.40}") from None


def _check_range(place: Place, array: Array) -> None:
    bits = 1 if place.type.kind == "bool" else place.bits or 8 * place.type.size
    low = -(1 << bits - 1) if place.type.kind == "int" else 0
    if array.dtype.kind in "fO" and np.any(array % 1 != 0):
        raise UsageError(f"{place.name} takes whole numbers ({place.type.name})")
    for extreme in (int(array.min()), int(array.max())):
        if not low <= extreme < low + (1 << bits):
            raise UsageError(
                f"{extreme} does not fit {place.name}, which holds {low} to {low + (1 << bits) - 1}"
            )
