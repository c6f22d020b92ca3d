"""The functions of a module, each decoded once, and the places in them."""

from __future__ import annotations

import re

from ptxlab.cpu.decoding import Routine
from ptxlab.cpu.engine.code import Code, Linkage, Op, Transfer
from ptxlab.cpu.hazards import Site
from ptxlab.cpu.image import Image
from ptxlab.cpu.instructions import calls, system
from ptxlab.cpu.memory import Violation
from ptxlab.cpu.native.records import Record
from ptxlab.cpu.scope import Constants
from ptxlab.cpu.semantics.forms import Refusal
from ptxlab.errors import Unsupported
from ptxlab.ptx import Directive, Function, Instruction

_FILE = re.compile(r'(\d+).*"(.*)"')
_LOCATION = re.compile(r"(\d+)\s+(\d+)")
# Names that mark GCC's offload code, where a warp acts as one thread outside simd and vector loops.
_GCC_OFFLOAD = re.compile(r"^__nvptx_uni$|\$_omp_fn\$")
_CLANG_OFFLOAD = "__omp_offloading_"


class Program:
    def __init__(self, image: Image) -> None:
        self.image = image
        self.routines: dict[str, Routine] = {}
        self.warp_is_thread = any(map(_GCC_OFFLOAD.search, image.declared))
        self.skips_idle_lanes = any(name.startswith(_CLANG_OFFLOAD) for name in image.declared)
        self._constants = Constants()
        self._linkages: list[Record] = []

    def routine(self, function: Function) -> Routine:
        if function.name not in self.routines:
            is_offload = self.warp_is_thread or self.skips_idle_lanes
            self.routines[function.name] = Routine(function, self.image, self._constants, is_offload)
        return self.routines[function.name]

    def reached_from(self, kernel: Function) -> list[Routine]:
        """A kernel and the functions that it can reach. Raises Unsupported if any of them cannot be run."""
        routines, pending, seen = [], [kernel.name], {kernel.name}
        while pending:
            name = pending.pop()
            if isinstance(found := self.image.declared.get(name), Function) and found.body is not None:
                routines.append(routine := self.routine(found))
                for number, reason in routine.refusals.items():
                    instruction = routine.instructions[number]
                    raise Unsupported(
                        f"the CPU executor cannot run PTX line {instruction.line}, `{instruction}`: {reason}"
                    )
            pending += sorted(self.image.uses[name] - seen)
            seen.update(pending)
        return routines

    def link(self, op: Op, address: int, lane: int) -> None:
        """Let a call go to an address. Raises Violation or Refusal if it cannot."""
        callee = self.image.function_at(address)
        if callee is None:
            raise Violation(f"there is no function at {address % 2**64:#x}", lane)
        if callee.body is None and not system.supplies(callee):
            raise Refusal(f"the CPU executor cannot call {callee.name}, which this module does not define")
        routine = self.routine(callee)
        arguments, results = calls.transfers(self.owner(op).calls[op.instruction], callee, routine.ends, lane)
        transfers = Transfer.table([*arguments, *results])
        linkage = Linkage.new(callee=address, arguments=len(arguments), results=len(results))
        linkage.routine, linkage.transfers, linkage.next, op.linkage = (
            routine.record,
            transfers,
            op.linkage,
            linkage,
        )
        self._linkages += [transfers, linkage]

    def owner(self, op: Op) -> Routine:
        return next(routine for routine in self.routines.values() if routine.holds(op))

    def instruction(self, op: Op) -> Instruction:
        """That of an op, or the next one that a branch or a latch of the decoder's own leads to."""
        while not op.instruction and op.code in (Code.BRANCH, Code.LATCH):
            op = op.after(op.offset)
        return self.owner(op).instructions[op.instruction]

    def site(self, op: Op) -> Site:
        routine, instruction, location = self.owner(op), self.instruction(op), None
        for statement in routine.body.code:
            if statement is instruction:
                break
            if isinstance(statement, Directive) and statement.name == ".loc":
                location = _LOCATION.match(statement.text)
        text, name = str(instruction) if instruction.opcode else "", routine.function.name
        if not location or not int(location[2]):
            return Site(instruction.line, text, name)
        listed = (i.text for i in self.image.module.items if isinstance(i, Directive) and i.name == ".file")
        files = {found[1]: found[2] for found in map(_FILE.match, listed) if found}
        return Site(instruction.line, text, name, files.get(location[1]), int(location[2]))
