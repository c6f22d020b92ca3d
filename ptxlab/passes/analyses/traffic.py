"""For readers: which of a function's parameters are pointers, and which are copied to local memory."""

from dataclasses import dataclass, field

from ptxlab.passes.analyses.effects import Access, Effects, analyse
from ptxlab.passes.analyses.pointers import memory_routine
from ptxlab.passes.analyses.provenance import Provenance
from ptxlab.passes.driver.program import Context, Program
from ptxlab.ptx import Body, Instruction, Module, isa
from ptxlab.ptx.flow.blocks import basic_blocks
from ptxlab.ptx.flow.body import renamed
from ptxlab.ptx.flow.liveness import Liveness
from ptxlab.ptx.flow.loops import loop_bodies
from ptxlab.ptx.syntax.operands import rename
from ptxlab.ptx.types import POINTER_BYTES, TYPE_BYTES


@dataclass
class Copy:
    """The stores, or the call of memcpy, that put a parameter or what it points to in a local variable."""

    parameter: str
    local: str
    through_pointer: bool
    instructions: list[Instruction] = field(default_factory=list)
    in_loop: bool = True  # whether all of them are


@dataclass
class Traffic:
    read_through: set[str] = field(default_factory=set)
    written_through: set[str] = field(default_factory=set)
    given_locals: set[tuple[str, int]] = field(default_factory=set)  # callees and positions that get one
    copies: list[Copy] = field(default_factory=list)


def traffic(module: Module) -> dict[str, Traffic]:
    """The traffic of each function of a module. What callees do through a pointer counts too."""
    if not all(isa.is_complete(i) for function in module.functions for i in function.instructions()):
        return {function.name: Traffic() for function in module.functions}  # a reader still gets the rest
    program = Program(module, Context(whole_program=True))
    for body in program:
        _separate_values(body)
    return {name: _of_function(program, effects) for name, effects in analyse(program).items()}


def _separate_values(body: Body) -> None:
    """Give each value that lives within one block its own register, which `Pointers` can tell apart."""
    liveness = Liveness(body)
    for block, live_out in zip(liveness.blocks, liveness.live_out, strict=True):
        code, names = body.numbered(block.start, block.stop), dict[str, str]()
        last = {name: at for at, instruction in code for name in isa.overwrites(instruction)}
        for at, old in code:
            body.code[at] = renamed(old, names)
            new = body.instruction(at)
            for name in liveness.registers.keys() & isa.overwrites(old):
                leaves = last[name] == at and live_out & liveness.bits([name])
                names[name] = name if leaves else body.declare(liveness.registers[name])
                new.operands = (rename(old.operands[0], names), *new.operands[1:])


def _of_function(program: Program, effects: Effects) -> Traffic:
    body, found = effects.body, Traffic()
    scalars = {at for at, v in enumerate(body.header.params) if v.size == POINTER_BYTES and not v.shape}
    if body.header.is_kernel:
        effects = Effects(program, body, effects.consulted, frozenset(scalars))
    pointers = effects.pointers
    converted = {pointers.of(i.operands[-1]).origins for i in body.instructions() if i.opcode == "cvta"}
    for origin, (position, _) in pointers.pointees.items():
        for access in effects.touching(origin) if position in scalars else ():
            # Of two parameters in one address, either may be an index. One that meets a `cvta` is not.
            if origin in converted or access.address.addresses & sum(pointers.pointees) == origin:
                if not access.writer or access.instruction.opcode in ("atom", "red"):
                    found.read_through.add(body.header.params[position].name)
                if access.writer:
                    found.written_through.add(body.header.params[position].name)
    locals_ = {o: name for name, o in pointers.named.items() if pointers.declared[name].space == "local"}
    for call in program.calls(body).values():
        given = (slot for slot, value in pointers.passed(call).items() if value.origins & sum(locals_))
        found.given_locals |= {(call.target, position) for position, _ in given}
    found.copies = _copies(effects, locals_) if locals_ else []
    return found


def _copies(effects: Effects, locals_: dict[int, str]) -> list[Copy]:
    provenance, blocks = Provenance(effects.pointers), basic_blocks(effects.body)
    repeated = set[int]().union(*loop_bodies(blocks).values())
    places = {at for number in repeated for at in range(blocks[number].start, blocks[number].stop)}
    parameters = {parameter.name for parameter in effects.body.header.params}
    copies: dict[tuple[str, str], Copy] = {}
    for origin, local in locals_.items():
        for access in (access for access in effects.touching(origin) if access.writer):
            for label in sorted(_sources(effects, provenance, access)):
                if (name := label.lstrip("*")) in parameters:
                    copy = copies.setdefault((label, local), Copy(name, local, name != label))
                    copy.instructions.append(access.instruction)
                    copy.in_loop &= access.at in places
    return list(copies.values())


def _sources(effects: Effects, provenance: Provenance, write: Access) -> set[str]:
    """The names of the objects that the bytes of a write come from."""
    pointers, instruction = effects.pointers, write.instruction
    if write.at in provenance.loops:
        return {provenance.loops[write.at][0]}
    if instruction.opcode == "st":
        type, data = isa.lanes(instruction)
        return {byte[0] for operand in data for byte in provenance.of(operand, TYPE_BYTES[type]) if byte}
    if instruction.opcode == "call" and memory_routine(call := isa.Call.of(instruction)):
        source = pointers.passed(call).get((1, 0))
        return {pointers.objects[origin].name for origin in pointers.followed(source)} if source else set()
    return set()
