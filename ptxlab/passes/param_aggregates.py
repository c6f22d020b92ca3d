"""Pass and return structs by value in `.param` space, instead of through a pointer to the caller's frame.

    st.param.u64 [%a], %frame;          ld.u32 %t, [%frame];
    call f, (%a);                ->     st.param.u32 [%s], %t;      ... for each word
                                        call f, (%s);

The callee copies the parameter to a `.local` of its own, which `promote-frame` then turns into registers.
Sound where the source says that the pointer stands for a value, and every call is in the module and direct.
A site is a function.
"""

from collections.abc import Mapping
from dataclasses import replace

from ptxlab.passes.analyses.effects import Effect, analyse
from ptxlab.passes.analyses.pointers import Slot
from ptxlab.passes.driver import calling, emit
from ptxlab.passes.driver.program import Program
from ptxlab.passes.driver.report import Report
from ptxlab.ptx import Body, Label, Name, Statement, isa
from ptxlab.signature import Parameter

Aggregates = dict[int, Parameter]  # by position among the PTX parameters


def run(program: Program, report: Report) -> None:
    exposed, callers = program.exposed(), program.callers()
    plans: dict[str, tuple[Aggregates, bool]] = {}
    effects: dict[str, Mapping[Slot, Effect]] = {}
    for body in program:
        name = body.header.name
        pointers = [at for at, v in enumerate(body.header.params) if not v.shape and v.size == emit.WORD]
        if body.header.is_kernel or not pointers or not calling.is_gcc(body):
            continue
        parameters = calling.source_parameters(program, body)
        if parameters is None:
            if reason := _why_unknown(program, name):
                report.skip(reason, name, body.header.line)
            continue
        aggregates = {at: parameters[at] for at in pointers if parameters[at].type.is_aggregate}
        if not aggregates:
            continue
        effects = effects or {name: found.summary().effects for name, found in analyse(program).items()}
        used = [effects[name].get((at, 0), Effect()) for at in aggregates]
        if reason := exposed.get(name) or _obstacle(program, body, aggregates, used, callers[name]):
            report.skip(reason, name, body.header.line)
        elif report.take():
            plans[name] = aggregates, len(parameters) > len(program.context.signatures[name].parameters)
    for body in program:
        _rewrite_calls(program, body, plans)
    for name, (aggregates, returns) in plans.items():
        for at, parameter in reversed(aggregates.items()):
            alignment = effects[name].get((at, 0), Effect()).alignment
            if returns and at == 0:
                _return_by_value(program, program.bodies[name], parameter, alignment)
            else:
                calling.take_by_value(program, program.bodies[name], at, parameter, True, alignment)


def _why_unknown(program: Program, name: str) -> str:
    """Why a function that may take a struct cannot be told from its signature, if it may."""
    signatures = program.context.signatures
    if not signatures:
        return "the source's signatures are lacking, and GCC's PTX does not tell a struct from a pointer"
    signature = signatures.get(name.partition("$")[0])
    if signature and any(p and p.type.is_aggregate for p in (*signature.parameters, signature.result)):
        return "it is a clone" if "$" in name else "its parameters do not match the source's"
    return ""


def _obstacle(
    program: Program,
    body: Body,
    aggregates: Aggregates,
    used: list[Effect],
    calls: list[tuple[Body, isa.Call]],
) -> str:
    if any(effect.escape for effect in used):
        return "the struct's address escapes"
    if any(effect.spaces - {"local"} for effect in used):
        return "its code is tied to the state space that the struct is in"
    if not all(parameter.align for parameter in aggregates.values()):
        return "the struct's alignment is not known"
    if not all(calling.has_common_layout(parameter.type) for parameter in aggregates.values()):
        return "compilers disagree on the layout of bit-fields and long double"
    if any(len(call.arguments) != len(body.header.params) for _, call in calls):
        return "a call does not match its definition"
    if any(call.guarded for _, call in calls):
        return "a call of it has a guard"
    holders = [(body, [body.header.params[at].name for at in aggregates])]
    holders += [(caller, [str(call.arguments[at]) for at in aggregates]) for caller, call in calls]
    if not all(calling.are_scalars(program, *holder) for holder in holders):
        return "its parameters are used by address"
    return ""


def _rewrite_calls(program: Program, body: Body, plans: dict[str, tuple[Aggregates, bool]]) -> None:
    calls = [call for call in program.calls(body).values() if call.target in plans]
    calling.to_registers(
        program, body, [call.arguments[at] for call in calls for at in plans[call.target][0]]
    )
    edits: dict[int, list[Statement]] = {}
    for place, call in program.calls(body).items():
        if call.target not in plans:
            continue
        aggregates, returns = plans[call.target]
        arguments, results = list(call.arguments), call.results
        before: list[Statement] = []
        after: list[Statement] = []
        for at, parameter in aggregates.items():
            pointer = emit.register(body, "b64")
            before.append(emit.op("mov.b64", pointer, arguments[at]))
            memory = emit.Place("", pointer)
            value = emit.Place("param", body.declare(calling.block("%struct", parameter)))
            arguments[at] = Name(value.base)
            if returns and at == 0:
                after = calling.copy_block(body, memory, value, parameter)
            else:
                before += calling.copy_block(body, value, memory, parameter)
        if returns:
            results = (arguments.pop(0),)
        operands = isa.Call(results, call.target, tuple(arguments)).operands()
        edits[place] = [*before, replace(body.instruction(place), operands=operands), *after]
    program.edit(body, edits)


def _return_by_value(program: Program, body: Body, result: Parameter, alignment: int) -> None:
    pointer = calling.release(program, body, 0)
    home = calling.local_block(body, "%result", result, alignment)
    outgoing = calling.block(body.fresh("%value_out"), result)
    body.header = replace(body.header, params=body.header.params[1:], results=[outgoing])
    done = body.fresh("$L_return")
    body.edit({at: [emit.op("bra", done, like=i)] for at, i in body.numbered() if i.opcode == "ret"})
    body.code = [
        emit.op("cvta.local.u64", pointer, home.name),
        *body.code,
        Label(done),
        *calling.copy_block(body, emit.Place("param", outgoing.name), emit.Place("local", home.name), result),
        emit.op("ret"),
    ]
    program.edit(body)
