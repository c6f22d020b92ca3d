"""Read a kernel's aggregate in place, where its local copy is never written again.

    ld.param.u32 %r1, [t];
    st.local.u32 [%SPL], %r1;   ...            mov.u64 %param_1, t;
    add.u64 %rd2, %SPL, %rd1;           ->     add.u64 %param_2, %param_1, %rd1;
    ld.local.f32 %f, [%rd2];                   ld.param.f32 %f, [%param_2];

Sound where every store to the variable, in callees too, puts each byte of the parameter in its own place.
The address must not escape, even if the parameter is `const`: the variable may be a second copy that is not.
PTX does not show where one variable of a frame ends, so a frame that holds anything else stays.
A site is a copy.
"""

from collections import defaultdict
from dataclasses import replace

from ptxlab.passes.analyses.copy_loops import idle_branches
from ptxlab.passes.analyses.effects import Access, Effects, analyse
from ptxlab.passes.analyses.provenance import Provenance
from ptxlab.passes.driver import aggregates, emit
from ptxlab.passes.driver.deadcode import sweep
from ptxlab.passes.driver.program import Program, draft
from ptxlab.passes.driver.report import Report
from ptxlab.ptx import Address, Body, Instruction, Name, Statement, Variable, isa
from ptxlab.ptx.flow.body import renamed
from ptxlab.ptx.types import TYPE_BYTES, aligned

Source = tuple[str, int]  # a parameter, and where in the variable its first byte would be


def run(program: Program, report: Report) -> None:
    for kernel in program:
        if kernel.header.is_kernel and any(parameter.shape for parameter in kernel.header.params):
            refused: dict[tuple[str, Source], str] = {}
            while report.room and _remove_one(program, kernel, refused):
                report.change()
            for reason in refused.values():
                report.skip(reason, kernel.header.name, kernel.header.line)


def _remove_one(program: Program, kernel: Body, refused: dict[tuple[str, Source], str]) -> bool:
    frames = {name: variable for name, variable in kernel.variables.items() if variable.space == "local"}
    if not frames:
        return False
    effects = analyse(program)[kernel.header.name]
    by_value = {parameter.name: parameter for parameter in kernel.header.params if parameter.shape}
    provenance = Provenance(effects.pointers)
    for name, origin in effects.pointers.named.items():
        writes = [access for access in effects.touching(origin) if access.writer and name in frames]
        for source in dict.fromkeys(_source(provenance, write) for write in writes):
            if source is None or source[0] not in by_value or (name, source) in refused:
                continue
            reason = _obstacle(effects, provenance, frames[name], by_value[source[0]], source[1])
            if not (reason := reason or _replace(program, effects, frames[name], *source)):
                return True
            refused[name, source] = reason
    return False


def _source(provenance: Provenance, access: Access) -> Source | None:
    """What a store copies, if it is a run of a parameter's bytes."""
    if access.at in provenance.loops:
        return provenance.loops[access.at]
    store = access.instruction
    if access.address.step or store.opcode != "st":
        return None
    type, data = isa.lanes(store)
    content = [byte for operand in data for byte in provenance.of(operand, TYPE_BYTES[type])]
    if not (content[0] and content[0][0]):
        return None
    name, first = content[0]
    whole = content == [(name, first + at) for at in range(len(content))]
    return (name, access.address.offset - first) if whole else None


def _obstacle(
    effects: Effects, provenance: Provenance, variable: Variable, parameter: Variable, start: int
) -> str:
    origin, registers = effects.pointers.named[variable.name], effects.body.registers()
    if origin in effects.escapes:
        return effects.escapes[origin]
    for access in effects.touching(origin):
        if access.writer:
            if access.address.origins != origin or _source(provenance, access) != (parameter.name, start):
                return f"the variable is also written in {access.writer}"
        elif start % min(access.alignment, parameter.alignment) or (
            access.alignment > parameter.alignment and not emit.is_plain(access.instruction, registers)
        ):
            return "it is read with more alignment than the parameter has"
        elif not _is_within(access, variable, parameter, start):
            return "it may be read beyond the parameter"
        elif "volatile" in access.instruction.modifiers:
            return "it is volatile"
    return ""


def _is_within(read: Access, variable: Variable, parameter: Variable, start: int) -> bool:
    """A run-time index may reach all of the variable but the padding with which a compiler ends a frame."""
    if read.address.step:
        return start <= 0 and variable.size <= aligned(start + parameter.size, variable.alignment)
    return 0 <= read.address.offset - start <= parameter.size - read.size


def _replace(program: Program, effects: Effects, variable: Variable, parameter: str, start: int) -> str:
    """Make each address of the variable a generic one of the parameter, or return why that cannot be."""
    kernel, origin = effects.body, effects.pointers.named[variable.name]
    edits: dict[str, dict[int, list[Statement]]] = defaultdict(dict)
    if reason := _untie(analyse(program), effects, origin, edits, set()):
        return reason
    own = edits.pop(kernel.header.name, {})
    stores = {access.at for access in effects.touching(origin) if access.writer}
    own.update((at, []) for at in (*stores, *idle_branches(effects.body, stores)))
    new = draft(effects.body)
    program.edit(new, own)
    address, home = (emit.register(new, "b64", "%address") for _ in range(2))
    new.code = [
        emit.op("cvta.param.u64", address, parameter),
        emit.op("add.u64", home, address, -start) if start else emit.op("mov.u64", home, address),
        *(renamed(statement, {variable.name: home}) for statement in new.code),
    ]
    before = draft(kernel)
    sweep(new)
    program.adopt(kernel, new)
    aggregates.read_in_place(program, kernel)
    if not aggregates.allow_cvta_param(program, kernel):
        program.adopt(kernel, before)
        return f"its address is passed on, which needs sm_{aggregates.CVTA_PARAM_ARCH}"
    for name, changes in edits.items():
        program.edit(program.bodies[name], changes)
    return ""


def _untie(
    found: dict[str, Effects],
    effects: Effects,
    origin: int,
    edits: dict[str, dict[int, list[Statement]]],
    seen: set[tuple[str, int]],
) -> str:
    """Add the edits after which no code takes an address to be in `.local`, or return why there are none."""
    pointers = effects.pointers
    seen.add((effects.name, origin))
    converts = False
    for at, statement in effects.body.numbered():
        if statement.opcode == "call":
            call = isa.Call.of(statement)
            passed = pointers.passed(call)
            for slot, effect in effects.callee_effects(call, passed).items():
                if effect.spaces and slot in passed and passed[slot].origins & origin:
                    callee = found[call.target]
                    inner = next(bit for bit, held in callee.pointers.pointees.items() if held == slot)
                    if (callee.name, inner) not in seen and (
                        reason := _untie(found, callee, inner, edits, seen)
                    ):
                        return reason
            continue
        sources = statement.operands[isa.has_result(statement) :]
        used = [pointers.of(o).confined() for o in sources if isinstance(o, Name | Address)]
        if mine := [value for value in used if value.origins & origin]:
            local = isa.space(statement) == "local"
            adds = statement.opcode == "or" and pointers.of(statement.operands[0]).origins == origin
            tests = (
                statement.opcode in ("isspacep", "and", "or") and not adds and effects.body.header.is_kernel
            )
            if tests or statement.opcode == "isspacep" or (local and mine[0].origins != origin):
                return "its address is tested, or mixed with others in .local"
            converts |= statement.mnemonic == "cvta.to.local.u64"
            if local or adds:
                edits[effects.name][at] = [_generic(statement)]
    # A callee that converts its argument is given a generic address by all its callers.
    untied = converts or effects.body.header.is_kernel or effects.name not in edits
    return "" if untied else "a callee takes an address within .local"


def _generic(instruction: Instruction) -> Instruction:
    """An instruction that no longer relies on where its address is."""
    if instruction.opcode == "cvta":
        return replace(instruction, opcode="mov", modifiers=("u64",))
    if instruction.opcode == "or":
        return replace(instruction, opcode="add", modifiers=("u64",))
    return replace(instruction, modifiers=tuple(m for m in instruction.modifiers if m != "local"))
