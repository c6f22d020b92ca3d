"""A module laid out in memory: its variables, its kernels' parameters, and its functions' addresses."""

from __future__ import annotations

from collections import defaultdict
from math import prod

import numpy as np

from ptxlab.cpu.memory import CODE_WINDOW, ORIGINS, WINDOWS, Addresses, Memory, Region
from ptxlab.cpu.semantics.forms import DTYPES, Array, Refusal
from ptxlab.cpu.semantics.rounding import narrow
from ptxlab.ptx import (
    Address,
    Apply,
    Function,
    Group,
    Module,
    Name,
    Number,
    Operand,
    Operation,
    Variable,
    parameter_offsets,
)
from ptxlab.ptx.flow.symbols import aliases
from ptxlab.ptx.isa import WIDEST_ACCESS
from ptxlab.ptx.syntax.operands import constant
from ptxlab.ptx.types import aligned

MAX_SHARED = 227 << 10  # the most that any GPU gives a block
_CODE_SPAN = 1 << 24  # addresses for the functions of one module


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


def padded_size(variable: Variable) -> int:
    """A parameter's bounds take in the padding up to its alignment, which clang may load with the rest."""
    return aligned(variable.size, variable.alignment) if variable.space == "param" else variable.size


def parameter_regions(kernel: Function) -> dict[str, Region]:
    """A kernel's parameters, at the offsets that the driver gives them."""
    start = WINDOWS["param"] + ORIGINS["param"]
    return {
        p.name: Region(p.name, start + offset, padded_size(p), "param", read_only="a parameter of the kernel")
        for p, offset in zip(kernel.params, parameter_offsets(kernel.params)[0], strict=True)
    }


class Image:
    """A variable is laid out, and a function joins `functions`, when something first refers to it.

    `uses` has the symbols to which each function or initialiser refers. `number` tells modules apart.
    """

    def __init__(self, module: Module, memory: Memory, number: int) -> None:
        self.module, self.memory = module, memory
        self.functions: list[Function] = []
        self.uses: defaultdict[str, set[str]] = defaultdict(set)
        self._shared_addresses = Addresses()
        start = self._shared_addresses.reserve("shared", MAX_SHARED)
        self.dynamic_shared = Region("the dynamic shared memory", start, 0, "shared")
        self.static_shared: list[Region] = []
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
        self._code: dict[str, int] = {}
        self._code_start = CODE_WINDOW + number * _CODE_SPAN

    def symbol(self, name: str, user: str) -> Region | int:
        """A variable of the module, or the address of a function."""
        declared = self.declared.get(self._aliases.get(name, name))
        if declared is None:
            raise Refusal(f"{name} is not declared")
        self.uses[user].add(declared.name)
        if isinstance(declared, Variable):
            return self.variable(declared, declared.name)
        if declared.name not in self._code:
            self._code[declared.name] = self._code_start + WIDEST_ACCESS * len(self.functions)
            self.functions.append(declared)
        return self._code[declared.name]

    def unload(self) -> None:
        for region in self._placed.values():
            if region.space != "shared":
                self.memory.unmap(region)
        self._placed.clear()

    def function_at(self, address: int) -> Function | None:
        index, rest = divmod(address - self._code_start, WIDEST_ACCESS)
        known = not rest and 0 <= index < len(self.functions)
        return self.functions[index] if known and not self.functions[index].is_kernel else None

    def variable(self, variable: Variable, user: str) -> Region:
        """Where a global, constant or shared variable lies. `user` takes on what its initialiser uses."""
        if region := self._placed.get(id(variable)):
            return region
        name, space = variable.name, variable.space
        if space not in ("global", "const", "shared") or variable.type not in DTYPES:
            raise Refusal(f"a .{space} .{variable.type} variable such as {name} is not implemented")
        if variable.linkage == "extern":
            if space != "shared":
                raise Refusal(f"{name} is defined outside this module")
            return self.dynamic_shared
        if space == "shared":
            start = self._shared_addresses.reserve(space, variable.size, variable.alignment)
            region = self._placed[id(variable)] = Region(name, start, variable.size, space)
            self.static_shared.append(region)
            return region
        read_only = "constant memory" if space == "const" else ""
        region = self.memory.allocate(name, space, variable.size, variable.alignment, read_only, zeroed=True)
        self._placed[id(variable)] = region  # first, for an initialiser that points to its own variable
        if variable.initialiser:
            shape = [length or 1 for length in variable.shape]
            if variable.vector > 1:
                shape.append(variable.vector)
            elements = region.data.view(DTYPES[variable.type])
            try:
                self._initialise(elements, shape, variable.initialiser, variable.type, user)
            except Refusal:
                self.memory.unmap(self._placed.pop(id(variable)))
                raise
        return region

    def _initialise(
        self, elements: Array, shape: list[int], initialiser: Operand, type: str, user: str
    ) -> None:
        items = initialiser.items if isinstance(initialiser, Group) else (initialiser,)
        nested = any(isinstance(item, Group) and item.bracket == "{" for item in items)
        stride = prod(shape[1:]) if nested else 1
        if len(items) * stride > elements.size:
            raise Refusal("an initialiser is longer than its variable")
        if nested:
            for index, item in enumerate(items):
                self._initialise(elements[index * stride :][:stride], shape[1:], item, type, user)
            return
        values = {item: literal(item, self._evaluate(item, user), type) for item in dict.fromkeys(items)}
        if items:
            elements[: len(items)] = np.concatenate([values[item] for item in items])

    def _evaluate(self, operand: Operand, user: str, generic: bool = False) -> int | float:
        """An initialiser: a constant, an address with an offset, or one byte of either."""
        if (value := constant(operand)) is not None:
            return value
        match operand:
            case Name(name):
                found = self.symbol(name, user)
                return found if isinstance(found, int) else found.address(generic)
            case Apply(Name("generic"), Group(_, (inner,))):
                return self._evaluate(inner, user, generic=True)
            case Apply(Number(value=int(mask)), Group(_, (inner,))) if mask:
                return (int(self._evaluate(inner, user)) & mask) // (mask & -mask)
            case Apply(Name(name), Address(None, index)) if isinstance(
                v := self.declared.get(name), Variable
            ):
                return self._evaluate(Name(name), user, generic) + index * DTYPES[v.type].itemsize
            case Operation("+" | "-" as sign, (left, right)):
                a, b = self._evaluate(left, user, generic), self._evaluate(right, user, generic)
                return a + b if sign == "+" else a - b
        raise Refusal(f"the initialiser {operand} is not implemented")
