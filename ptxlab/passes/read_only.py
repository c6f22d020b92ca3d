"""Use `ld.global.nc` for a kernel's `restrict` pointer that nothing writes through, as LLVM does.

    ld.global.f32 %f, [%p];      ->     ld.global.nc.f32 %f, [%p];

Sound because `restrict` promises that whatever is read through the pointer is written through it alone. PTX
does not show the qualifier, so this needs the source's signatures. A site is a load.
"""

from dataclasses import replace
from functools import partial

from ptxlab.passes.analyses.effects import Access, Effect, Effects, analyse
from ptxlab.passes.analyses.values import NUMBER
from ptxlab.passes.driver import calling, emit
from ptxlab.passes.driver.program import Program
from ptxlab.passes.driver.report import Report
from ptxlab.passes.driver.rewrite import Match, Matches, rewrite_sites
from ptxlab.ptx import Address, Body, Instruction, Name, Statement, isa

_PLAIN = frozenset({"global", "v2", "v4"})


def run(program: Program, report: Report) -> None:
    rewrite_sites(program, report, partial(_loads, program, report))


def _loads(program: Program, report: Report, body: Body) -> Matches:
    name = body.header.name
    parameters = calling.source_parameters(program, body) if body.header.is_kernel else []
    if parameters is None:
        report.skip("the source's signature is lacking, and PTX does not show restrict", name)
    elif own := frozenset(at for at, parameter in enumerate(parameters) if parameter.restrict):
        effects = Effects(program, body, analyse(program)[name].consulted, own)
        for origin in effects.pointers.pointees:
            effect = effects.effect(origin)
            yield from (
                (access.at, _match(body, access, origin, effect)) for access in effects.touching(origin)
            )


def _match(body: Body, access: Access, origin: int, effect: Effect) -> Match:
    load = access.instruction
    if load.opcode != "ld" or "nc" in load.modifiers:
        return None
    if effect.writer or effect.escape:
        return effect.escape or "the kernel also writes there"
    if access.address.origins & ~NUMBER != origin:
        return "the address may also point elsewhere"
    if not _PLAIN.issuperset(set(load.modifiers) - set(isa.types(load))):
        return "it has an order or a cache policy of its own"
    return _non_coherent(body, load)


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
