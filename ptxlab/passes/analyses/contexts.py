"""Pointers seen from the top: each function with the values that its callers really pass."""

from collections.abc import Mapping
from dataclasses import dataclass

from ptxlab.passes.analyses import values
from ptxlab.passes.analyses.effects import Effects, analyse
from ptxlab.passes.analyses.pointers import Pointers, Slot, memory_routine
from ptxlab.passes.analyses.values import GLOBAL, LOADED, Value
from ptxlab.passes.driver import calling
from ptxlab.passes.driver.program import Program
from ptxlab.ptx import Body
from ptxlab.ptx.flow import symbols
from ptxlab.signature import Parameter

Arguments = Mapping[Slot, Value]

# The driver's functions, which keep no address that they are given and return none but global ones.
_SYSTEM_CALLS = frozenset({"vprintf", "malloc", "free", "__assertfail"})


@dataclass(frozen=True)
class InContext:
    pointers: Pointers
    effects: Effects
    arguments: Arguments
    sealed: bool


def in_context(program: Program) -> dict[str, InContext]:
    """Each function that can run, analysed with the join of its arguments over all calls."""
    effects, exposed = analyse(program), program.exposed()
    sealed = _is_sealed(program, effects)
    incoming = {name: _from_outside(program.bodies[name], sealed) for name in exposed}
    found: dict[str, InContext] = {}
    order = program.callees_first()[::-1]
    stale = set(incoming)
    while stale:
        for body in order:
            name = body.header.name
            if name not in stale:
                continue
            stale.remove(name)
            found[name] = _analysed(program, effects[name], _typed(program, body, incoming[name]), sealed)
            pointers = found[name].pointers
            for call in program.calls(body).values():
                if call.target in program.bodies:
                    new = {slot: pointers.blurred(value) for slot, value in pointers.passed(call).items()}
                    old = incoming.get(call.target)
                    if old is not None:  # a slot that some call does not fill is unknown
                        new = {slot: values.join(old[slot], new[slot]) for slot in old if slot in new}
                    if new != old:
                        incoming[call.target] = new
                        stale.add(call.target)
    return found


def _analysed(program: Program, effects: Effects, arguments: Arguments, sealed: bool) -> InContext:
    return program.fact(
        effects.body,
        "context",
        lambda: InContext(
            Pointers(program, effects.body, effects.results, arguments, sealed), effects, arguments, sealed
        ),
        lambda known: (known.effects, known.arguments, known.sealed) == (effects, arguments, sealed),
    )


def _from_outside(body: Body, sealed: bool) -> Arguments:
    """What the host, another module or an indirect call may pass."""
    unknown = Value(GLOBAL if sealed or body.header.is_kernel else LOADED)
    parameters = enumerate(body.header.params)
    return {(position, at): unknown for position, v in parameters for at in range(0, v.size - 7, 8)}


def _typed(program: Program, body: Body, arguments: Arguments) -> Arguments:
    """Arguments, with the alignment that C promises for a pointer of their type."""
    typed = dict(arguments)
    for position, parameter in enumerate(calling.source_parameters(program, body) or ()):
        value, alignment = arguments.get((position, 0)), _pointee_alignment(parameter)
        if value and not body.header.params[position].shape and alignment > value.alignment:
            typed[position, 0] = values.make(value.origins, 0, alignment)
    return typed


def _pointee_alignment(parameter: Parameter) -> int:
    """An aggregate that is not an array in PTX is a pointer to one."""
    pointee = parameter.type if parameter.type.is_aggregate else parameter.type.element
    return parameter.align if pointee and calling.has_common_layout(pointee) else 0


def _is_sealed(program: Program, effects: Mapping[str, Effects]) -> bool:
    """Whether all the addresses that are ever in memory are global ones."""
    addressed = program.addressed()
    static = [v for body in program for v in body.variables.values() if v.initialiser]
    known = program.variables | {v.name: v for v in static}
    for variable in (*program.variables.values(), *static):
        foreign = variable.linkage and variable.space == "global" and not program.context.whole_program
        pointed = (known.get(name) for name in symbols.referenced(variable))
        if foreign or any(target and target.space != "global" for target in pointed):
            return False
    for name, found in effects.items():
        header = found.body.header
        if header.linkage and not header.is_kernel and not program.context.whole_program:
            return False
        for call in program.calls(found.body).values():
            indirect = call.prototype is not None and program.context.whole_program
            if not (indirect or program.callee(call) or memory_routine(call) or call.target in _SYSTEM_CALLS):
                return False
        # What an argument points to is judged in the caller.
        if found.escapes.keys() - found.pointers.pointees.keys():
            return False
        returned = found.summary().results.values() if name in addressed else ()
        if any(result.value.addresses for result in returned):
            return False
    return True
