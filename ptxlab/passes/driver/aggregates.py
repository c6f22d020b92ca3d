"""How a struct or union passed by value reaches a kernel whose compiler passes it as a pointer."""

from collections.abc import Mapping

from ptxlab.errors import CompileError, Unsupported
from ptxlab.passes.analyses.effects import Effects, analyse
from ptxlab.passes.driver import calling, emit, spaces
from ptxlab.passes.driver.deadcode import sweep
from ptxlab.passes.driver.program import Context, Program
from ptxlab.ptx import Body, Module, Name, Statement, isa
from ptxlab.signature import Signature

CVTA_PARAM_VERSION = (7, 7)
CVTA_PARAM_ARCH = 70


def must_copy(module: Module, signature: Signature) -> dict[int, str]:
    """Why each thread needs a copy of its own, for each of a kernel's aggregates where it does.

    A store that can be seen always forces a copy. An escape forces one unless the parameter is `const`.
    """
    own = frozenset(at for at, parameter in enumerate(signature.parameters) if parameter.type.is_aggregate)
    if not own:
        return {}
    program = Program(module, Context(whole_program=True))
    body = _kernel(program, signature)
    effects = Effects(program, body, analyse(program)[signature.name].consulted, own)
    reasons, calls = {}, program.calls(body)
    for origin, (position, _) in effects.pointers.pointees.items():
        parameter, effect = signature.parameters[position], effects.effect(origin)
        if effect.writer:
            reasons[position] = f"{parameter.name} is written in {effect.writer}"
        elif effect.escape and not parameter.const:
            reasons[position] = f"{parameter.name} is not const and {effect.escape}"
        elif any(a.at in calls and a.alignment > parameter.align > 0 for a in effects.touching(origin)):
            reasons[position] = f"a callee takes {parameter.name} to be more aligned than it is"
    return dict(sorted(reasons.items()))


def lower(module: Module, signature: Signature, modes: Mapping[int, str]) -> Module:
    """Make a kernel take aggregates by value in `.param`; `modes` says `copy` or `byref` for each."""
    if not modes:
        return module
    program = Program(module, Context(whole_program=True))
    body = _kernel(program, signature)
    for position, mode in modes.items():
        calling.take_by_value(program, body, position, signature.parameters[position], copy=mode == "copy")
    read_in_place(program, body)
    if not allow_cvta_param(program, body):
        raise Unsupported(f"{signature.name} needs cvta.param, and so sm_{CVTA_PARAM_ARCH} or later")
    return program.module()


def _split_wide_loads(program: Program, kernel: Body) -> None:
    """Compilers read as widely as a copy's alignment would allow, which may be more than the parameter's."""
    effects, registers = analyse(program)[kernel.header.name], kernel.registers()
    edits: dict[int, list[Statement]] = {}
    for parameter in kernel.header.params:
        for access in effects.touching(effects.pointers.named.get(parameter.name, 0)):
            if access.alignment > parameter.alignment and (load := access.instruction).opcode == "ld":
                edits[access.at] = emit.load_in_pieces(kernel, load, parameter.alignment, registers)
    program.edit(kernel, edits)


def read_in_place(program: Program, kernel: Body) -> None:
    """Turn the generic loads that are proved to read a kernel's parameters into `ld.param`."""
    _split_wide_loads(program, kernel)
    pointers = analyse(program)[kernel.header.name].pointers
    proved = {
        at: "param"
        for at, access, address in spaces.generic_accesses(pointers)
        if pointers.space(pointers.of(address)) == "param" and spaces.exists_in(access, "param")
    }
    holders = {name for name in pointers.wide if pointers.space(pointers.of(Name(name))) == "param"}
    spaces.specialise(program, pointers, proved)
    if sweep(kernel, only=holders):
        program.edit(kernel)


def allow_cvta_param(program: Program, kernel: Body) -> bool:
    """Raise the version if a kernel takes a parameter's generic address. False if the target is too old."""
    if not any(i.opcode == "cvta" and isa.space(i) == "param" for i in kernel.instructions()):
        return True
    if program.outline.arch >= CVTA_PARAM_ARCH:
        program.outline = program.outline.requiring(CVTA_PARAM_VERSION)
    return program.outline.arch >= CVTA_PARAM_ARCH


def _kernel(program: Program, signature: Signature) -> Body:
    body = program.bodies[program.outline.function(signature.name).name]
    if len(body.header.params) != len(signature.parameters):
        raise CompileError(
            f"{signature.name} has {len(signature.parameters)} parameters in C "
            f"and {len(body.header.params)} in PTX"
        )
    return body
