"""Turning generic accesses into accesses to a named state space.

Each register that such an address is computed in gets a *twin*, which is computed alike from the address
within the space. The generic original then dies, unless it also goes somewhere else.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from ptxlab.passes.analyses.pointers import Pointers
from ptxlab.passes.analyses.values import LARGE, NUMBER
from ptxlab.passes.driver import emit
from ptxlab.passes.driver.deadcode import sweep
from ptxlab.passes.driver.program import Program
from ptxlab.ptx import Address, Instruction, Name, Number, Statement, isa

# Modifiers that stand before the state space.
_LEADING = frozenset(
    {"weak", "volatile", "relaxed", "acquire", "release", "acq_rel", "cta", "cluster", "gpu", "sys"}
)
_VECTORS = frozenset({"v2", "v4"})
# For each opcode, the sets of sources through which an address may reach the result.
_CARRIERS = {
    "mov": [[0]],
    "add": [[0], [1]],
    "sub": [[0]],
    "or": [[0]],
    "mad": [[2]],
    "selp": [[0, 1]],
}
_ACCESSES_IN = {
    "global": isa.ACCESSES,
    "shared": frozenset({"ld", "st", "atom", "red"}),
    "local": frozenset({"ld", "st"}),
    "const": frozenset({"ld"}),
    "param": frozenset({"ld"}),
}


def exists_in(access: Instruction, space: str) -> bool:
    """Whether PTX has this access in that space. Ordering needs memory that threads share."""
    extra = set(access.modifiers) - {*isa.types(access), *_VECTORS}
    if space == "shared":
        vector = access.opcode in ("atom", "red") and not _VECTORS.isdisjoint(access.modifiers)
        fits = not vector and not any("::" in modifier or modifier == "mmio" for modifier in extra)
    else:
        fits = space == "global" or not extra
    return fits and access.opcode in _ACCESSES_IN[space]


def generic_accesses(pointers: Pointers) -> list[tuple[int, Instruction, Address]]:
    return [
        (at, access, address)
        for at, access in pointers.body.numbered()
        if access.opcode in isa.ACCESSES
        and isa.space(access) == "generic"
        and (address := isa.address(access))
    ]


def specialise(program: Program, pointers: Pointers, spaces: Mapping[int, str]) -> None:
    """Give each numbered access its space."""
    if spaces:
        _Twins(program, pointers).rewrite(spaces)


class _Twins:
    def __init__(self, program: Program, pointers: Pointers) -> None:
        self.program, self.pointers, self.body = program, pointers, pointers.body
        self.twins: dict[str, str] = {}
        self.pending: list[tuple[str, str]] = []
        self.definitions = self.body.definitions()
        self.entry: list[Statement] = []
        self.before: dict[int, list[Statement]] = defaultdict(list)
        self.after: dict[int, list[Statement]] = defaultdict(list)

    def rewrite(self, spaces: Mapping[int, str]) -> None:
        code = {at: self._access(i, spaces[at]) if at in spaces else i for at, i in self.body.numbered()}
        self._define_pending()
        code |= {at: self._relative(i) for at, i in code.items() if i.opcode in ("setp", "sub")}
        self._define_pending()
        self.body.edit({at: [*self.before.get(at, ()), i, *self.after.get(at, ())] for at, i in code.items()})
        self.body.code[:0] = self.entry
        sweep(self.body, only={*self.twins, *self.twins.values()})
        self.program.edit(self.body)

    def _define_pending(self) -> None:
        parameters = {parameter.name for parameter in self.body.header.params}
        while self.pending:
            name, space = self.pending.pop()
            if name in parameters:
                self.entry.append(emit.op(f"cvta.to.{space}.u64", self.twins[name], name))
            for at, definition in self.definitions[name].items():
                self._define(at, definition, name, space)

    def _twin(self, name: str, space: str) -> Name:
        if name not in self.pointers.wide:  # a variable, which means its address in its own space
            return Name(name)
        if name not in self.twins:
            self.twins[name] = emit.register(self.body, "b64", f"%{space}")
            self.pending.append((name, space))
        return Name(self.twins[name])

    def _access(self, access: Instruction, space: str) -> Instruction:
        lead = next(at for at, modifier in enumerate(access.modifiers) if modifier not in _LEADING)
        operands = tuple(
            Address(self._twin(o.base.name, space), o.offset) if isinstance(o, Address) and o.base else o
            for o in access.operands
        )
        return replace(
            access, modifiers=(*access.modifiers[:lead], space, *access.modifiers[lead:]), operands=operands
        )

    def _define(self, at: int, definition: Instruction, name: str, space: str) -> None:
        """Match a definition of a register with one of its twin."""
        twin, sources = self.twins[name], list(definition.operands[1:])
        null = definition.opcode == "mov" and isinstance(sources[0], Number)
        if null or definition.mnemonic == f"cvta.{space}.u64":
            self.before[at].append(emit.op("mov.u64", twin, sources[0], like=definition))
        elif carriers := self._carriers(definition, space):
            for position in carriers:
                sources[position] = self._twin(str(sources[position]), space)
            self.before[at].append(replace(definition, operands=(Name(twin), *sources)))
        else:
            self.after[at].append(emit.op(f"cvta.to.{space}.u64", twin, name, like=definition))

    def _carriers(self, definition: Instruction, space: str) -> list[int]:
        """The sources that bring the address into a definition, if the others are mere distances."""
        pointers = self.pointers
        carriers = [
            position
            for position, source in enumerate(definition.operands[1:])
            if str(source) in pointers.wide and pointers.space(pointers.of(source)) == space
        ]
        fits = carriers in _CARRIERS.get(definition.opcode, ()) and "cc" not in definition.modifiers
        return carriers if fits else []

    def _relative(self, instruction: Instruction) -> Instruction:
        """Compare or subtract the twins of two addresses, so that a loop keeps one counter and not two."""
        pair = instruction.operands[1:3]
        names = list(map(str, pair))
        if self.twins.keys().isdisjoint(names) or not self.pointers.wide.issuperset(names):
            return instruction
        left, right = map(self.pointers.of, pair)
        space = self.pointers.space(left)
        if not space or (left.origins ^ right.origins) & ~LARGE or left.origins & NUMBER:
            return instruction
        twins = (self._twin(name, space) for name in names)
        return replace(instruction, operands=(instruction.operands[0], *twins, *instruction.operands[3:]))
