"""Which byte of a kernel's parameters each byte of a register is, through shifts, masks and packing."""

from ptxlab.passes.analyses.copy_loops import CopyLoops
from ptxlab.passes.analyses.pointers import Pointers
from ptxlab.passes.driver import emit
from ptxlab.ptx import Group, Instruction, Operand, isa
from ptxlab.ptx.syntax.operands import constant
from ptxlab.ptx.types import TYPE_BYTES

ZERO = ("", 0)
Byte = tuple[str, int] | None  # a parameter and an offset in it, ZERO, or None for anything else


class Provenance:
    """Covers registers with one definition. Parameters never change, so it does not matter when that runs."""

    def __init__(self, pointers: Pointers) -> None:
        self._pointers = pointers
        self.loops = CopyLoops(pointers).copies
        self._bytes: dict[str, list[Byte]] = {}
        definitions = pointers.body.definitions()
        for instruction in pointers.body.instructions():
            if instruction.opcode in _FOLLOWED and instruction.guard is None and isa.types(instruction):
                for target, content in self._results(instruction):
                    if len(definitions[str(target)]) == 1 and any(content):
                        self._bytes[str(target)] = content

    def of(self, operand: Operand, size: int) -> list[Byte]:
        """The lowest `size` bytes of an operand."""
        if isinstance(operand, Group):
            return [byte for item in operand.items for byte in self.of(item, size // len(operand.items))]
        if isinstance(number := constant(operand), int):
            return [None if number >> 8 * at & 0xFF else ZERO for at in range(size)]
        return (self._bytes.get(str(operand), []) + [None] * size)[:size]

    def _results(self, instruction: Instruction) -> list[tuple[Operand, list[Byte]]]:
        target, type = instruction.operands[0], isa.types(instruction)[-1]
        size = TYPE_BYTES[type]
        targets = target.items if isinstance(target, Group) else (target,)
        if instruction.opcode == "ld":
            content = self._loaded(instruction)
        else:
            content = self._computed(instruction, size)
            size = len(content) // len(targets)
        # An unsigned load or conversion clears the rest of a wider register.
        rest: list[Byte] = [ZERO if isa.types(instruction)[0][0] in "ub" else None] * emit.WORD
        return [(t, content[n * size : (n + 1) * size] + rest) for n, t in enumerate(targets) if content]

    def _loaded(self, load: Instruction) -> list[Byte]:
        address = isa.address(load)
        if not address or isa.space(load) not in ("param", "generic"):
            return []
        pointers = self._pointers
        if isa.space(load) == "generic" and address.base and address.base.name not in pointers.values:
            return []
        value = pointers.of(address)
        source = pointers.objects.get(value.origins)
        if value.step or not source or not pointers.is_incoming(source):
            return []
        return [(source.name, value.offset + at) for at in range(isa.width(load))]

    def _computed(self, instruction: Instruction, size: int) -> list[Byte]:
        opcode, sources = instruction.opcode, instruction.operands[1:]
        first, numbers = self.of(sources[0], size), [constant(source) for source in sources]
        zeros: list[Byte] = [ZERO] * size
        unsigned = instruction.modifiers[-1][0] in "ub"
        if opcode == "mov":
            return first
        if opcode == "cvt":
            integers = all(
                modifier[0] in "su" and modifier in TYPE_BYTES for modifier in instruction.modifiers
            )
            rest: list[Byte] = [ZERO if unsigned else None] * emit.WORD
            return (first + rest)[: TYPE_BYTES[instruction.modifiers[0]]] if integers else []
        if opcode == "or":
            pairs = zip(first, self.of(sources[1], size), strict=True)
            return [a if b == ZERO else b if a == ZERO else None for a, b in pairs]
        last = numbers[-1]
        if not isinstance(last, int):
            return []
        if opcode == "and":
            masks = (last >> 8 * at & 0xFF for at in range(size))
            return [{0: ZERO, 0xFF: byte}.get(mask) for byte, mask in zip(first, masks, strict=True)]
        if opcode == "prmt" and len(instruction.modifiers) == 1:
            both = first + self.of(sources[1], size) + [None] * 8  # selectors from 8 on copy a sign
            return [both[last >> 4 * at & 0xF] for at in range(size)]
        counts = [n // 8 for n in numbers[-2:] if isinstance(n, int) and n % 8 == 0 and 0 <= n <= 8 * size]
        if last % 8 or not counts:
            return []
        if opcode == "shl":
            return (zeros[: counts[-1]] + first)[:size]
        if opcode == "shr":
            return (first[counts[-1] :] + (zeros if unsigned else [None] * size))[:size]
        if opcode == "bfe" and len(counts) == 2:
            return (first[counts[0] : sum(counts)] + (zeros if unsigned else [None] * size))[:size]
        if opcode == "bfi" and len(counts) == 2:
            into = self.of(sources[1], size)
            return (into[: counts[0]] + first[: counts[1]] + into[sum(counts) :])[:size]
        return []


_FOLLOWED = frozenset({"ld", "mov", "cvt", "or", "and", "prmt", "shl", "shr", "bfe", "bfi"})
