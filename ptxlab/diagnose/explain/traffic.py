"""Where a function's parameters go: which are used as pointers, and which are copied to local memory.

This follows values through moves and address arithmetic in the order of the text. It is meant for pointing
things out to a reader; the passes prove what they need by themselves.
"""

from collections import defaultdict
from dataclasses import dataclass, field

from ptxlab.ptx import Body, Instruction, isa

# What a register may hold: the `address` of a parameter or its `value`, data from `behind` a pointer
# parameter, or the address of a `local` variable.
_Origin = tuple[str, str]
_CARRIERS = frozenset({"mov", "cvta", "cvt", "selp"})
_OFFSETS = frozenset({"add", "sub", "mad"})
_PACKERS = frozenset({"prmt", "bfi", "bfe", "or", "shl", "shr"})  # these split words into bytes and back
_NOTHING: frozenset[_Origin] = frozenset()
_POINTER_BYTES = 8


@dataclass
class Copy:
    """The stores, or the call of memcpy, that put a parameter or what it points to in a local variable."""

    parameter: str
    local: str
    through_pointer: bool
    instructions: list[Instruction] = field(default_factory=list)


class Traffic:
    def __init__(self, body: Body) -> None:
        self.read_through: set[str] = set()
        self.written_through: set[str] = set()
        self.given_locals: set[tuple[str, int]] = (
            set()
        )  # the callees and positions that get a local's address
        self._copies: dict[tuple[str, str, bool], Copy] = {}
        self._converted: set[_Origin] = set()  # what has been through cvta, and so is certainly an address
        self._parameters = {parameter.name: parameter for parameter in body.header.params}
        self._origins: defaultdict[str, frozenset[_Origin]] = defaultdict(frozenset)
        for name, parameter in self._parameters.items():
            self._origins[name] = frozenset({("value" if parameter.space == "reg" else "address", name)})
        for name, variable in body.variables.items():
            if variable.space == "local":
                self._origins[name] = frozenset({("local", name)})
        for instruction in body.instructions():
            self._step(instruction)

    @property
    def copies(self) -> list[Copy]:
        return list(self._copies.values())

    def _of(self, names: list[str]) -> frozenset[_Origin]:
        return _NOTHING.union(*(self._origins.get(name, _NOTHING) for name in names))

    def _is_pointer(self, origin: _Origin) -> bool:
        """Whether an offset can be added to this: an address, or a parameter wide enough to be one."""
        kind, name = origin
        if kind == "value":
            return self._parameters[name].size == _POINTER_BYTES and not self._parameters[name].shape
        return kind in ("address", "local")

    def _step(self, instruction: Instruction) -> None:
        opcode, result = instruction.opcode, _NOTHING
        if opcode in isa.ACCESSES:
            result = self._access(instruction)
        elif opcode == "call":
            self._call(instruction)
        elif opcode in _CARRIERS:
            result = self._of(isa.reads(instruction))
            self._converted |= result if opcode == "cvta" else _NOTHING
        elif opcode in _PACKERS:
            result = frozenset(
                (kind, name)
                for kind, name in self._of(isa.reads(instruction))
                if kind == "local" or (kind == "value" and self._parameters[name].shape)
            )
        elif opcode in _OFFSETS and not any(type.startswith("f") for type in isa.types(instruction)):
            result = self._offset(instruction)
        for name in isa.writes(instruction):
            self._origins[name] = result | self._origins[name] if instruction.guard else result

    def _offset(self, instruction: Instruction) -> frozenset[_Origin]:
        """The pointer that a sum moves. Of two 64-bit parameters, either may be the index."""
        summands = instruction.operands[-1:] if instruction.opcode == "mad" else instruction.operands[1:]
        sides = [frozenset(filter(self._is_pointer, self._of([str(operand)]))) for operand in summands]
        if instruction.opcode == "sub" and any(sides[1:]):
            return _NOTHING
        origins = _NOTHING.union(*sides)
        if sum(map(bool, sides)) > 1:
            return frozenset(
                origin for origin in origins if origin[0] != "value" or origin in self._converted
            )
        return origins

    def _access(self, instruction: Instruction) -> frozenset[_Origin]:
        address = isa.address(instruction)
        if not address or not address.base:
            return _NOTHING
        base, space = address.base.name, isa.space(instruction)
        targets = self._of([base])
        exact = frozenset(origin for origin in targets if origin[0] in ("address", "local"))
        pointers = {o[1] for o in targets if o[0] == "value" and self._is_pointer(o)}
        if instruction.opcode != "st":
            self.read_through |= pointers
            self.written_through |= pointers if instruction.opcode in ("atom", "red") else set()
            values = {("value", name) for kind, name in exact if kind == "address"}
            return frozenset(values | {("behind", name) for name in pointers if space == "generic"})
        stored = self._of([name for name in isa.reads(instruction) if name != base])
        if space == "param" and base not in self._parameters:  # an argument on its way to a call
            self._origins[base] = stored
            return _NOTHING
        self.written_through |= pointers
        self._record(instruction, exact, stored, direct="value", indirect="behind")
        return _NOTHING

    def _call(self, instruction: Instruction) -> None:
        call = isa.Call.of(instruction)
        arguments = [self._of([str(argument)]) for argument in call.arguments]
        for position, origins in enumerate(arguments):
            if any(kind == "local" for kind, _ in origins):
                self.given_locals.add((call.target, position))
        if call.target in ("memcpy", "memmove") and len(arguments) == 3:
            self.written_through |= {name for kind, name in arguments[0] if kind == "value"}
            self.read_through |= {name for kind, name in arguments[1] if kind == "value"}
            self._record(instruction, arguments[0], arguments[1], direct="address", indirect="value")

    def _record(
        self, instruction: Instruction, targets: frozenset[_Origin], sources: frozenset[_Origin],
        direct: str, indirect: str,
    ) -> None:  # fmt: skip
        for local in sorted(name for kind, name in targets if kind == "local"):
            for kind, parameter in sorted(sources):
                if kind in (direct, indirect):
                    key = parameter, local, kind == indirect
                    self._copies.setdefault(key, Copy(*key)).instructions.append(instruction)
