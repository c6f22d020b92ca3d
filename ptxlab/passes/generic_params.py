"""Read a kernel's parameter through its generic address, where the lanes of a warp may index it differently.

    ld.param.f32 %f, [%p];      ->     cvta.param.u64 %generic, %p;
                                       ld.f32 %f, [%generic];

The constant cache serves `ld.param` one address at a time, while a generic load goes through L1, which serves
a whole line at once. Sound because both name the same bytes. A site is a load.
"""

from dataclasses import replace
from functools import partial

from ptxlab.passes.analyses.divergence import varying
from ptxlab.passes.driver import aggregates, emit
from ptxlab.passes.driver.program import Program
from ptxlab.passes.driver.report import Report
from ptxlab.passes.driver.rewrite import Matches, rewrite_sites
from ptxlab.ptx import Address, Body, Name, isa


def run(program: Program, report: Report) -> None:
    rewrite_sites(program, report, partial(_loads, program), partial(aggregates.allow_cvta_param, program))


def _loads(program: Program, body: Body) -> Matches:
    registers = body.registers() if body.header.is_kernel else {}
    indexed = [
        (at, load, address)
        for at, load in body.numbered()
        if load.opcode == "ld" and isa.space(load) == "param"
        if (address := isa.address(load)) and str(address.base) in registers
    ]
    differing = varying(body) if indexed else set()
    for at, load, address in indexed:
        if str(address.base) not in differing:
            yield at, "all lanes read one address"
        elif program.outline.arch < aggregates.CVTA_PARAM_ARCH or registers[str(address.base)].size != 8:
            yield at, f"cvta.param needs a 64-bit address and sm_{aggregates.CVTA_PARAM_ARCH}"
        else:
            generic = emit.register(body, "b64", "%generic")
            modifiers = tuple(modifier for modifier in load.modifiers if not modifier.startswith("param"))
            operands = load.operands[0], Address(Name(generic), address.offset)
            conversion = emit.op("cvta.param.u64", generic, str(address.base), like=load)
            yield at, [conversion, replace(load, modifiers=modifiers, operands=operands)]
