"""From a case, a C signature and a kernel's PTX parameters to a launch that can be checked."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ptxlab.arguments import Blob, Launch
from ptxlab.benchmarks import checking, layout
from ptxlab.benchmarks.case import Case, is_poison, poison
from ptxlab.benchmarks.layout import Place
from ptxlab.errors import CompileError, UsageError, Wrong
from ptxlab.ptx import Variable
from ptxlab.signature import CType, Signature

_POINTER_BYTES = 8
_INTEGERS = {"int", "uint", "bool"}


@dataclass(eq=False)
class Bound:
    """Run `launch`, then call `check`. `outputs` are the buffers that start as nothing but poison."""

    case: Case
    launch: Launch
    outputs: set[Blob]
    expected: list[tuple[Place, NDArray[Any]]]
    unchanged: list[tuple[Place, NDArray[Any]]]

    def check(self) -> None:
        """Raise Wrong at the first difference."""
        for place, want in self.expected:
            checking.check(place, want, self.case.rtol, self.case.atol)
        for place, before in self.unchanged:
            try:
                checking.check(place, before, 0, 0)
            except Wrong as error:
                raise Wrong(f"{error}; an argument that expect leaves out must not change") from None


def bind(case: Case, signature: Signature, declared: Sequence[Variable]) -> Bound:
    """`declared` are the entry's parameters. A case that does not fit the kernel is a CompileError."""
    if len(declared) != len(signature.parameters):
        counts = f"{len(declared)} parameters in PTX and {len(signature.parameters)} in C"
        raise CompileError(f"{signature.name} has {counts}")
    try:
        return _Binder().bind(case, signature, declared)
    except UsageError as error:
        raise CompileError(f"case.py does not fit {signature.name}: {error}") from None


class _Binder:
    def __init__(self) -> None:
        self.buffers: dict[
            int, tuple[Any, Place]
        ] = {}  # by the identity of the value, so that aliases stay so
        self.inputs: list[tuple[Place, NDArray[Any]]] = []

    def bind(self, case: Case, signature: Signature, declared: Sequence[Variable]) -> Bound:
        known = {parameter.name: parameter for parameter in signature.parameters}
        layout.check_names("argument", case.args, known)
        layout.check_names("argument", case.expect, known)
        if missing := [name for name in known if name not in case.args]:
            raise UsageError(f"args lacks {', '.join(missing)}")
        places = {}
        for name, parameter in known.items():
            places[name] = Place(name, parameter.type, _blob(name, parameter.type.size))
            self._fill(places[name], case.args[name])
        expected = [leaf for name, want in case.expect.items() for leaf in self._expected(places[name], want)]
        launch = Launch(signature.name, list(map(_as_declared, places.values(), declared)), *case.shape())
        launch.shared = case.shared
        launch.check_sizes([variable.size for variable in declared])
        buffers = {place.blob for _, place in self.buffers.values()}
        if passed := [place.name for place, _ in expected if place.blob not in buffers]:
            raise UsageError(f"{passed[0]} is passed by value, so nothing can be expected of it")
        outputs = buffers - {place.blob for place, _ in self.inputs} - {b for b in buffers if b.pointers}
        quiet = buffers - {place.blob for place, _ in expected}
        unchanged = [(place, values) for place, values in self.inputs if place.blob in quiet]
        return Bound(case, launch, outputs, expected, unchanged)

    def _fill(self, root: Place, value: Any) -> None:
        for place, leaf in layout.leaves(root, value, whole=True):
            if place.type.kind != "pointer":
                place.write(leaf)
                first = leaf[(slice(1),) * leaf.ndim + (...,)]
                if not (is_poison(first).all() and is_poison(leaf).all()):
                    self.inputs.append((place, leaf))
            elif leaf is None:
                place.blob.data[place.offset : place.offset + _POINTER_BYTES] = 0
            else:
                place.blob.pointers[place.offset] = self._buffer(place, leaf).blob

    def _buffer(self, pointer: Place, value: Any) -> Place:
        if id(value) not in self.buffers:
            element, count = _contents(pointer, value)
            blob = _blob(pointer.name, element.size * count)
            self.buffers[id(value)] = value, Place(pointer.path, element, blob).elements(element, count)
            self._fill(self.buffers[id(value)][1], value)
        return self.buffers[id(value)][1]

    def _expected(self, root: Place, want: Any) -> Iterator[tuple[Place, NDArray[Any]]]:
        for place, leaf in layout.leaves(root, want, whole=False):
            if place.type.kind != "pointer":
                yield place, leaf
            elif buffer := place.blob.pointers.get(place.offset):
                target = next(found for _, found in self.buffers.values() if found.blob is buffer)
                yield from self._expected(replace(target, path=place.path + "[{}]"), leaf)
            else:
                raise UsageError(f"{place.name} is a null pointer, so nothing can be expected of it")


def _blob(name: str, size: int) -> Blob:
    """Padding, and what a union's chosen member leaves over, keep the poison."""
    return Blob(name, np.full(size, poison(np.dtype(np.uint8))))


def _as_declared(place: Place, variable: Variable) -> Blob:
    """GCC's own convention passes an aggregate's address, and widens `char` and `short` to 32 bits."""
    if place.type.is_aggregate and not variable.shape:
        place.blob.read_only = True
        return Blob.pointing_to(place.blob)
    if place.type.kind in _INTEGERS and place.type.size < variable.size:
        return Blob(place.name, place.read().astype(f"i{variable.size}").reshape(1).view(np.uint8))
    return place.blob


def _contents(pointer: Place, value: Any) -> tuple[CType, int]:
    """The type and number of the elements in the buffer that `value` gives a pointer."""
    element = pointer.type.element or CType("opaque")
    if isinstance(value, bytes | bytearray):
        return layout.scalar_type(np.dtype(np.uint8)), len(value)
    if isinstance(value, np.ndarray) and not value.dtype.names:
        own, inner = layout.scalar_type(value.dtype), element
        while inner.kind == "array" and inner.element:
            inner = inner.element
        fits = own.size == inner.size and (own.kind == inner.kind or {own.kind, inner.kind} <= _INTEGERS)
        if inner.kind in ("float", "complex", *_INTEGERS) and not fits:
            raise UsageError(f"{pointer.name} points to {inner.name}, but its array holds {value.dtype}")
        if element.size and value.nbytes % element.size:
            raise UsageError(f"{pointer.name} has {value.nbytes} bytes: no whole number of {element.name}")
        return inner if fits else own, value.size
    if element.size and isinstance(value, list | tuple | np.ndarray):
        return element, len(value)
    if element.is_aggregate and layout.fields(value):
        return element, _length(element, value)
    raise UsageError(f"{pointer.name} is a pointer: give an array or None, not {value!r:.40}")


def _length(type: CType, value: Any) -> int:
    """How many structs a dict of arrays gives: as many as its fullest member has values for."""
    if (given := layout.fields(value)) and type.is_aggregate:
        members = {member.name: member.type for member in layout.named_members(type)}
        return max(
            (_length(members[name], item) for name, item in given.items() if name in members), default=1
        )
    if type.kind == "array" and type.element:
        return max(1, _length(type.element, value) // max(type.count, 1))
    if type.kind == "pointer" or type.is_aggregate:
        return len(value) if isinstance(value, list | tuple) else 1
    return int(np.size(value))
