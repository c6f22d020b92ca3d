"""Use `ld.global.nc` for a kernel's `restrict` pointer that nothing writes through, as LLVM does.

    ld.global.f32 %f, [%p];      ->     ld.global.nc.f32 %f, [%p];

Sound because `restrict` promises that whatever is read through the pointer is written through it alone. PTX
does not show the qualifier, so this needs the source's signatures. A site is a load.
"""

from dataclasses import replace

from ptxlab.passes.analyses.effects import Effects, analyse
from ptxlab.passes.analyses.values import NUMBER
from ptxlab.passes.driver import calling, emit
from ptxlab.passes.driver.program import Program
from ptxlab.passes.driver.report import Report
from ptxlab.ptx import Address, Body, Instruction, Name, Statement, isa

_PLAIN = frozenset({"global", "v2", "v4"})


def run(program: Program, report: Report) -> None:
    for body in program:
        name = body.header.name
        if not body.header.is_kernel:
            continue
        parameters = calling.source_parameters(program, body)
        if parameters is None:
            report.skip("the source's signature is lacking, and PTX does not show restrict", name)
        elif own := frozenset(at for at, parameter in enumerate(parameters) if parameter.restrict):
            effects = Effects(program, body, analyse(program)[name].consulted, own)
            program.edit(body, _edits(effects, report))


def _edits(effects: Effects, report: Report) -> dict[int, list[Statement]]:
    edits = {}
    for origin in effects.pointers.pointees:
        effect = effects.effect(origin)
        for access in effects.touching(origin):
            load = access.instruction
            if load.opcode != "ld" or "nc" in load.modifiers:
                continue
            if effect.writer or effect.escape:
                report.skip(effect.escape or "the kernel also writes there", effects.name, load.line)
            elif access.address.origins & ~NUMBER != origin:
                report.skip("the address may also point elsewhere", effects.name, load.line)
            elif not _PLAIN.issuperset(set(load.modifiers) - set(isa.types(load))):
                report.skip("it has an order or a cache policy of its own", effects.name, load.line)
            elif report.take():
                edits[access.at] = _non_coherent(effects.body, load)
    return edits


def _non_coherent(body: Body, load: Instruction) -> list[Statement]:
    modifiers = ("global", "nc", *(modifier for modifier in load.modifiers if modifier != "global"))
    target, address = load.operands
    if "global" in load.modifiers or not isinstance(address, Address):
        return [replace(load, modifiers=modifiers)]
    base = emit.register(body, "b64", "%global")
    return [
        emit.op("cvta.to.global.u64", base, str(address.base), like=load),
        replace(load, modifiers=modifiers, operands=(target, Address(Name(base), address.offset))),
    ]
