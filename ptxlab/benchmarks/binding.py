"""From cases, C signatures and kernels' PTX parameters to a plan of launches that can be checked."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from ptxlab.arguments import Blob, Launch
from ptxlab.benchmarks import layout, naming, views
from ptxlab.benchmarks.case import Array, BadCase, Case, is_without_reference, poison
from ptxlab.benchmarks.checking import Expectation
from ptxlab.benchmarks.layout import INTEGERS, Place
from ptxlab.benchmarks.plan import Plan, Step, plan
from ptxlab.errors import UsageError
from ptxlab.ptx import Module, Variable
from ptxlab.ptx.types import POINTER_BYTES
from ptxlab.signature import CType, Signature
from ptxlab.toolchains.modes import is_by_address


def bind(cases: Sequence[Case], signatures: Sequence[Signature], module: Module) -> Plan:
    """The plan for all the launches. Cases that do not fit the module's kernels are a BadCase."""
    with _blaming_the_case(signatures):
        return _bound(cases, signatures, module).plan(complete=True)


def plans_to_check(cases: Sequence[Case], signatures: Sequence[Signature], module: Module) -> list[Plan]:
    """A plan for each point on the way at which something is expected that a later launch replaces, and last
    the whole plan. Cases that would let a kernel pass without doing its work are a BadCase.
    """
    with _blaming_the_case(signatures):
        binder = _bound(cases, signatures, module)
        whole = binder.plan(complete=True)
        if binder.own_expectations:
            raise UsageError(
                f"expect gives {binder.own_expectations[0]} its own array, which expects no change; "
                "compute the result into another array, or leave an input out of expect"
            )
        prefixes = (cases[: index + 1] for index in sorted(whole.overtaken))
        plans = [*(_bound(prefix, signatures, module).plan(complete=False) for prefix in prefixes), whole]
        if not whole.watched and all(each.is_met() for each in plans):
            raise UsageError("args hold all that expect asks for, so a kernel that does nothing would pass")
        return plans


@contextmanager
def _blaming_the_case(signatures: Sequence[Signature]) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        kernels = signatures[0].name if len(signatures) == 1 else "its kernels"
        raise BadCase(f"case.py does not fit {kernels}: {error}") from None


def _bound(cases: Sequence[Case], signatures: Sequence[Signature], module: Module) -> _Binder:
    def binding(regions: Mapping[int, views.Region]) -> _Binder:
        binder = _Binder(regions)
        for case in cases:
            signature = naming.kernel_called(case.kernel, signatures)
            binder.add(case, signature, module)
        return binder

    # Which arrays stand for pointers shows only in binding them, so those that overlap take a second round.
    binder = binding({})
    regions = views.regions(binder.arrays())
    return binding(regions) if regions else binder


@dataclass(frozen=True)
class _Buffer:
    value: object  # what the case gave, which is kept alive so that its `id` stays its own
    place: Place


class _Binder:
    def __init__(self, regions: Mapping[int, views.Region]) -> None:
        self.regions = regions
        self.own_expectations: list[str] = []  # writable buffers that are expected to equal their own array
        self._buffers: dict[int, _Buffer] = {}  # by the identity of the value, so that aliases stay so
        self._region_blobs: dict[views.Region, Blob] = {}
        self._targets: dict[tuple[Blob, int], _Buffer] = {}  # by where the pointer lies
        self._initial: list[Expectation] = []
        self._steps: list[Step] = []
        self._cases: list[Case] = []

    def arrays(self) -> list[Array]:
        return [buffer.value for buffer in self._buffers.values() if isinstance(buffer.value, np.ndarray)]

    def add(self, case: Case, signature: Signature, module: Module) -> None:
        if case.symbols and self._steps:
            raise UsageError("symbols are set before the first launch, so give them in the first case")
        declared = module.function(signature.name).params
        types, args, expect = naming.named(case, signature)
        places = {name: Place(name, type, _blob(name, type.size)) for name, type in types.items()}
        for name, place in places.items():
            self._fill(place, args[name])
        launch = Launch(signature.name, list(map(_as_declared, places.values(), declared)), *case.shape())
        launch.shared, launch.variables = case.shared, naming.variables(case, module)
        launch.check_sizes([variable.size for variable in declared])
        step = Step(launch, [], [])
        for name, wanted in expect.items():
            for place, leaf in self._expected(places[name], wanted):
                if place.blob is places[name].blob:
                    raise UsageError(f"{place.name} is passed by value, so nothing can be expected of it")
                if isinstance(leaf, np.ndarray):
                    step.expected.append(Expectation(place, leaf, case.rtol, case.atol))
                else:
                    step.free.append(place)
        self._steps.append(step)
        self._cases.append(case)

    def plan(self, complete: bool) -> Plan:
        is_open = is_without_reference(self._cases)
        if not is_open and not any(e.want.size for step in self._steps for e in step.expected):
            raise UsageError("expect gives no values, so nothing would be checked")
        written = {place.blob for s in self._steps for place in (*(e.place for e in s.expected), *s.free)}
        for pair in views.inseparable(self.arrays()):
            first, second = (self._buffers[id(array)].place for array in pair)
            if is_open or {first.blob, second.blob} & written:
                raise UsageError(
                    f"{first.name} overlaps {second.name}, and is no contiguous array of numbers; "
                    "pass a copy, or the whole array"
                )
        blobs = {buffer.place.blob for buffer in self._buffers.values()}
        last = self._cases[-1]
        initial = [replace(e, rtol=last.rtol, atol=last.atol) for e in self._initial if e.place.blob in blobs]
        if is_open and not initial:
            raise UsageError("args has no buffer, so nothing would be checked")
        return plan(self._steps, initial, complete)

    def _fill(self, root: Place, value: object) -> None:
        for place, leaf in layout.leaves(root, value, whole=True):
            if place.type.kind != "pointer":
                assert isinstance(leaf, np.ndarray)
                place.write(leaf)
                self._initial.append(Expectation(place, leaf))
                continue
            offset = 0
            if leaf is not None:
                buffer = self._targets[place.blob, place.offset] = self._buffer(place, leaf)
                place.blob.pointers[place.offset], offset = buffer.place.blob, buffer.place.offset
            place.bytes_in(place.blob.data)[:] = list(offset.to_bytes(POINTER_BYTES, "little"))

    def _buffer(self, pointer: Place, value: object) -> _Buffer:
        if id(value) not in self._buffers:
            element, count = _contents(pointer, value)
            if isinstance(value, np.ndarray) and (region := self.regions.get(id(value))):
                if element.size != value.itemsize:
                    raise UsageError(
                        f"{pointer.name} overlaps another argument, so give its bits as integers"
                    )
                blob = self._region_blobs.setdefault(region, _blob(pointer.name, region.size))
                start = Place(pointer.path, element, blob, region.offset_of(value))
            else:
                start = Place(pointer.path, element, _blob(pointer.name, element.size * count))
            self._buffers[id(value)] = _Buffer(value, start.elements(element, count))
            self._fill(self._buffers[id(value)].place, value)
        return self._buffers[id(value)]

    def _expected(self, root: Place, wanted: object) -> Iterator[tuple[Place, object]]:
        for place, leaf in layout.leaves(root, wanted, whole=False):
            if place.type.kind != "pointer" or place.shape:
                yield place, leaf
            elif buffer := self._targets.get((place.blob, place.offset)):
                if not place.type.to_const and _is_same_memory(leaf, buffer.value):
                    self.own_expectations.append(place.name)
                yield from self._expected(replace(buffer.place, path=place.path + "[{}]"), leaf)
            else:
                raise UsageError(f"{place.name} is a null pointer, so nothing can be expected of it")


def _is_same_memory(wanted: object, given: object) -> bool:
    """Whether an expectation is its whole argument. Some members of a struct may well stay as they are."""
    if isinstance(wanted, np.ndarray) and isinstance(given, np.ndarray):
        same_start = wanted.__array_interface__["data"][0] == given.__array_interface__["data"][0]
        return bool(wanted.size) and same_start and wanted.ravel().tobytes() == given.ravel().tobytes()
    if isinstance(wanted, Mapping) and isinstance(given, Mapping):
        return bool(wanted) and all(_is_same_memory(item, given.get(name)) for name, item in wanted.items())
    return wanted is given and isinstance(wanted, list | bytearray)


def _blob(name: str, size: int) -> Blob:
    """Padding, and what a union's chosen member leaves over, keep the poison."""
    return Blob(name, np.full(size, poison(np.dtype(np.uint8))))


def _as_declared(place: Place, variable: Variable) -> Blob:
    """GCC passes the address of what fits no register, and widens `char` and `short` to 32 bits."""
    type = place.type
    if is_by_address(type, variable):
        place.blob.read_only = True
        return Blob.pointing_to(place.blob)
    if type.kind in INTEGERS and type.size < variable.size:
        return Blob(place.name, place.read().astype(f"i{variable.size}").reshape(1).view(np.uint8))
    return place.blob


def _contents(pointer: Place, value: object) -> tuple[CType, int]:
    """The type and number of the elements in the buffer that `value` gives a pointer."""
    element = pointer.type.element or CType("opaque")
    if isinstance(value, bytes | bytearray):
        return layout.scalar_type(np.dtype(np.uint8)), len(value)
    if isinstance(value, np.ndarray) and not value.dtype.names:
        inner = element
        while inner.kind == "array" and inner.element:
            inner = inner.element
        if value.dtype.hasobject or (inner.kind == "bfloat" and value.dtype.kind not in "iu"):
            return inner, value.size  # numbers of a type that NumPy lacks, to be converted
        own = layout.scalar_type(value.dtype)
        fits = own.size == inner.size and (own.kind == inner.kind or {own.kind, inner.kind} <= INTEGERS)
        if inner.kind in ("float", "complex", *INTEGERS) and not fits:
            raise UsageError(f"{pointer.name} points to {inner.name}, but its array holds {value.dtype}")
        if element.size and value.nbytes % element.size:
            raise UsageError(f"{pointer.name} has {value.nbytes} bytes: no whole number of {element.name}")
        return inner if fits else own, value.size
    if element.size and isinstance(value, list | tuple | np.ndarray):
        return element, len(value)
    if element.is_aggregate and layout.fields(value):
        return element, _length(element, value)
    raise UsageError(f"{pointer.name} is a pointer: give an array or None, not {value!r:.40}")


def _length(type: CType, value: object) -> int:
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
    return np.asarray(value).size
