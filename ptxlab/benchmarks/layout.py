"""Where the values of a case lie in memory, by the layout that a compiler reported."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ptxlab.arguments import Blob
from ptxlab.errors import UsageError, choose
from ptxlab.signature import CType, Member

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
    def dtype(self) -> np.dtype[Any]:
        if self.type.kind not in _LETTERS or (self.type.size > 8 and self.type.kind != "complex"):
            raise UsageError(f"NumPy has no type for {self.name} ({self.type.name}); give its bytes")
        return np.dtype(f"{_LETTERS[self.type.kind]}{self.type.size}")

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

    def as_array_of(self, dtype: np.dtype[Any]) -> Place:
        """The same bytes, taken for numbers of another type."""
        if self.type.size % dtype.itemsize:
            raise UsageError(f"{self.name} has {self.type.size} bytes, which is no whole number of {dtype}")
        return self.elements(scalar_type(dtype), self.type.size // dtype.itemsize)

    def read(self) -> NDArray[Any]:
        if not self.bits:
            return self._view(self.dtype)
        value = np.zeros(self.shape, np.uint64)
        for number in range(self.bits):
            byte, bit = divmod(self.bit + number, 8)
            value |= (self._view(np.dtype("u1"), byte) >> bit & 1).astype(np.uint64) << np.uint64(number)
        spare = 64 - self.bits
        raised = np.asarray(value << np.uint64(spare))
        return np.asarray(raised.view(np.int64) >> spare if self.type.kind == "int" else value).astype(
            self.dtype
        )

    def write(self, values: NDArray[Any]) -> None:
        if not self.bits:
            self._view(self.dtype)[...] = values
        for number in range(self.bits):
            byte, bit = divmod(self.bit + number, 8)
            view = self._view(np.dtype("u1"), byte)
            view[...] = view & (0xFF ^ 1 << bit) | (values >> number & 1).astype(np.uint8) << bit

    def _view(self, dtype: np.dtype[Any], skip: int = 0) -> NDArray[Any]:
        if 0 in self.shape:
            return np.zeros(self.shape, dtype)
        return np.ndarray(self.shape, dtype, self.blob.data, self.offset + skip, self.strides)


def scalar_type(dtype: np.dtype[Any]) -> CType:
    kinds = {letter: kind for kind, letter in reversed(_LETTERS.items())} | {"b": "bool"}
    if dtype.kind not in kinds:
        raise UsageError(f"C has no type for an array of {dtype}")
    return CType(kinds[dtype.kind], dtype.itemsize, dtype.name)


def leaves(place: Place, value: Any, whole: bool) -> Iterator[tuple[Place, Any]]:
    """Each array of numbers and each pointer that `value` gives. With `whole`, no member may be left out."""
    type = place.type
    if isinstance(value, _BYTES) and type.kind != "pointer":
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


def fields(value: Any) -> Mapping[str, Any] | None:
    """The members that a dict or a structured array gives."""
    if isinstance(value, np.ndarray | np.void) and value.dtype.names:
        return {name: value[name] for name in value.dtype.names}
    return value if isinstance(value, Mapping) else None


def check_names(what: str, given: Mapping[str, Any], known: Mapping[str, Any]) -> None:
    for name in given:
        if name not in known:  # `choose` would let pass another letter case, which in C is another name
            raise UsageError(f"unknown {what} {name!r}; did you mean {choose(what, str(name), known)!r}?")


def named_members(type: CType, base: int = 0) -> Iterator[Member]:
    for member in type.members:
        if member.name:
            yield replace(member, bit_offset=base + member.bit_offset)
        else:
            yield from named_members(member.type, base + member.bit_offset)


def _missing(type: CType, given: Mapping[str, Any]) -> list[str]:
    lacks = [
        [member.name] * (member.name not in given) if member.name else _missing(member.type, given)
        for member in type.members
        if member.type.size and (member.name or member.type.members)
    ]
    return (
        min(lacks, key=len, default=[]) if type.kind == "union" else [name for part in lacks for name in part]
    )


def _converted(place: Place, value: Any) -> NDArray[Any]:
    """`value` in the type and shape of `place`, or an error where that would change what it means."""
    dtype, array = place.dtype, np.asarray(value)
    if isinstance(value, list | tuple) and dtype.kind in "iu" and array.dtype.kind == "f":
        array = np.array(value, object)  # NumPy takes a mix of small and 64-bit unsigned numbers for floats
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
    try:
        if dtype.kind in "iu" and array.size and (place.bits or not same_bits):
            _check_range(place, array)
        with np.errstate(over="ignore"):
            return np.broadcast_to(array.astype(dtype, copy=False), place.shape)
    except (TypeError, ValueError):
        raise UsageError(f"{place.name} takes numbers ({place.type.name}), not {value!r:.40}") from None


def _check_range(place: Place, array: NDArray[Any]) -> None:
    bits = 1 if place.type.kind == "bool" else place.bits or 8 * place.type.size
    low = -(1 << bits - 1) if place.type.kind == "int" else 0
    if array.dtype.kind in "fO" and np.any(array % 1 != 0):
        raise UsageError(f"{place.name} takes whole numbers ({place.type.name})")
    for extreme in (int(array.min()), int(array.max())):
        if not low <= extreme < low + (1 << bits):
            raise UsageError(
                f"{extreme} does not fit {place.name}, which holds {low} to {low + (1 << bits) - 1}"
            )
