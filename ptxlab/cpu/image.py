"""A launch laid out in memory: its buffers and parameters, and the module's variables and functions."""

from __future__ import annotations

from bisect import insort
from collections.abc import Iterator
from math import prod

import numpy as np

from ptxlab.arguments import Blob, Launch
from ptxlab.cpu.memory import CODE_WINDOW, GAP, GLOBAL_GAP, ORIGINS, WIDEST, WINDOWS, Region, Storage, aligned
from ptxlab.cpu.semantics.forms import DTYPES, Array, Refusal
from ptxlab.cpu.semantics.rounding import narrow
from ptxlab.ptx import Address, Apply, Function, Group, Module, Name, Number, Operand, Operation, Variable
from ptxlab.ptx.flow.symbols import aliases
from ptxlab.ptx.syntax.operands import constant


def literal(operand: Operand, value: int | float, type: str) -> Array:
    """A constant as a value of a PTX type. `0f` and `0d` literals keep their bits, a NaN's too."""
    dtype = DTYPES[type]
    spelt = operand.text.lower() if isinstance(operand, Number) else ""
    if spelt[:2] in ("0f", "0d") and len(spelt) == 2 + 2 * dtype.itemsize:
        return np.frombuffer(bytes.fromhex(spelt[2:])[::-1], dtype)
    if type == "pred":
        return np.array([value != 0])
    if isinstance(value, int) and dtype.kind != "f":
        return np.array([value % 2**64], np.uint64).astype(dtype)
    as_float = type if type == "bf16" else f"f{8 * dtype.itemsize}"
    if as_float == "f8":
        raise Refusal(f"{operand} is no .{type}")
    return narrow(np.array([value], np.float64), as_float).view(dtype)


class Image:
    """A variable is laid out, and a function joins `functions`, when something first refers to it."""

    def __init__(self, module: Module, launch: Launch) -> None:
        self.launch, self.kernel = launch, module.function(launch.kernel)
        self.regions: list[Region] = []
        self.functions: list[Function] = [self.kernel]
        self.shared_bytes = launch.shared
        self.heap_bytes = 0
        self._heap: dict[int, Region] = {}
        self._next = dict(ORIGINS)
        self._aliases = aliases(module)
        definitions = (v for v in module.variables if v.linkage != "extern")
        items: list[Function | Variable] = [
            *module.prototypes,
            *module.variables,
            *module.functions,
            *definitions,
        ]
        self.declared = {item.name: item for item in items}  # a definition wins
        self._placed: dict[int, Region] = {}
        self._code = {self.kernel.name: CODE_WINDOW}
        self._dynamic = self._region("the dynamic shared memory", "shared", launch.shared)
        self.buffers = {blob: self._region(blob.name, "global", blob.data.size) for blob in launch.buffers()}
        for blob, region in self.buffers.items():
            region.read_only = "the device copy of a parameter, which all threads share" * blob.read_only
            self._fill(region, blob)
        self.parameters = dict(self._parameters())

    def _region(self, name: str, space: str, size: int, alignment: int = 1) -> Region:
        gap = GLOBAL_GAP if space == "global" else max(GAP, alignment)
        start = aligned(self._next[space], gap)
        self._next[space] = start + size + gap
        storage = None if space == "shared" else Storage(1, size)
        region = Region(name, space, WINDOWS[space] + start, size, 0, storage)
        insort(self.regions, region, key=lambda region: region.start)
        return region

    def _parameters(self) -> Iterator[tuple[str, Region]]:
        """The kernel's parameters, at the offsets that the driver gives them."""
        self.launch.check_sizes([parameter.size for parameter in self.kernel.params])
        offset, storage = 0, Storage(1, sum(p.size + p.alignment for p in self.kernel.params))
        for parameter, blob in zip(self.kernel.params, self.launch.parameters, strict=True):
            offset = aligned(offset, parameter.alignment)
            start = WINDOWS["param"] + ORIGINS["param"] + offset
            region = Region(parameter.name, "param", start, parameter.size, offset, storage)
            region.read_only = "a parameter of the kernel"
            insort(self.regions, region, key=lambda region: region.start)
            self._fill(region, blob)
            offset += parameter.size
            yield parameter.name, region

    @staticmethod
    def _bytes(region: Region) -> Array:
        assert region.storage
        return region.storage.rows[0, region.offset : region.offset + region.size]

    def _fill(self, region: Region, blob: Blob) -> None:
        data = self._bytes(region)
        data[:] = blob.data
        for offset, target in blob.pointers.items():
            data[offset : offset + 8] = np.array([self.buffers[target].start], np.uint64).view(np.uint8)

    def write_back(self) -> None:
        for blob, region in self.buffers.items():
            if not blob.read_only and not np.array_equal(blob.data, self._bytes(region)):
                blob.data[:] = self._bytes(region)

    def allocate(self, size: int) -> int:
        region = self._region("a block from malloc", "global", size)
        self._heap[region.start] = region
        self.heap_bytes += size
        return region.start

    def free(self, address: int) -> bool:
        """False if no block starts there."""
        if region := self._heap.pop(address, None):
            self.regions.remove(region)
            self.heap_bytes -= region.size
        return region is not None

    def symbol(self, name: str) -> Region | int:
        """A variable of the module, or the address of a function."""
        declared = self.declared.get(self._aliases.get(name, name))
        if declared is None:
            raise Refusal(f"{name} is not declared")
        if isinstance(declared, Variable):
            return self.variable(declared)
        if declared.name not in self._code:
            self._code[declared.name] = CODE_WINDOW + WIDEST * len(self.functions)
            self.functions.append(declared)
        return self._code[declared.name]

    def function_at(self, address: int) -> Function | None:
        index, rest = divmod(address - CODE_WINDOW, WIDEST)
        return self.functions[index] if not rest and 0 < index < len(self.functions) else None

    def variable(self, variable: Variable) -> Region:
        """Where a global, constant or shared variable lies."""
        if region := self._placed.get(id(variable)):
            return region
        space = variable.space
        if space not in ("global", "const", "shared") or variable.type not in DTYPES:
            raise Refusal(f"a .{space} .{variable.type} variable such as {variable.name} is not implemented")
        if variable.linkage == "extern":
            if space != "shared":
                raise Refusal(f"{variable.name} is defined outside this module")
            return self._dynamic
        region = self._region(variable.name, space, variable.size, variable.alignment)
        self._placed[id(variable)] = region
        if space == "shared":
            region.offset = aligned(self.shared_bytes, WIDEST)
            self.shared_bytes = region.offset + region.size
            return region
        region.read_only = "constant memory" * (space == "const")
        self._bytes(region)[:] = 0
        if variable.initialiser:
            shape = [*variable.shape, *[variable.vector] * (variable.vector > 1)]
            elements = self._bytes(region).view(DTYPES[variable.type])
            self._initialise(elements, [length or 1 for length in shape], variable.initialiser, variable.type)
        return region

    def _initialise(self, elements: Array, shape: list[int], initialiser: Operand, type: str) -> None:
        items = initialiser.items if isinstance(initialiser, Group) else (initialiser,)
        nested = any(isinstance(item, Group) and item.bracket == "{" for item in items)
        stride = prod(shape[1:]) if nested else 1
        if len(items) * stride > elements.size:
            raise Refusal("an initialiser is longer than its variable")
        if nested:
            for index, item in enumerate(items):
                self._initialise(elements[index * stride :][:stride], shape[1:], item, type)
            return
        values = {item: literal(item, self._evaluate(item), type) for item in dict.fromkeys(items)}
        if items:
            elements[: len(items)] = np.concatenate([values[item] for item in items])

    def _evaluate(self, operand: Operand, generic: bool = False) -> int | float:
        """An initialiser: a constant, an address with an offset, or one byte of either."""
        if (value := constant(operand)) is not None:
            return value
        match operand:
            case Name(name):
                found = self.symbol(name)
                return found if isinstance(found, int) else found.start - (not generic) * WINDOWS[found.space]
            case Apply(Name("generic"), Group(_, (inner,))):
                return self._evaluate(inner, generic=True)
            case Apply(Number(value=int(mask)), Group(_, (inner,))) if mask:
                return (int(self._evaluate(inner)) & mask) // (mask & -mask)
            case Apply(Name(name), Address(None, index)) if isinstance(
                v := self.declared.get(name), Variable
            ):
                return self._evaluate(Name(name), generic) + index * DTYPES[v.type].itemsize
            case Operation("+" | "-" as sign, (left, right)):
                return self._evaluate(left, generic) + int(f"{sign}1") * self._evaluate(right, generic)
        raise Refusal(f"the initialiser {operand} is not implemented")
