"""Putting a function's body in the place of its calls."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from ptxlab.passes.analyses.control import tidy_up
from ptxlab.passes.driver import calling, emit
from ptxlab.passes.driver.program import Program, draft
from ptxlab.passes.driver.report import Report
from ptxlab.ptx import Body, Instruction, Label, Operand, Statement, Variable, isa
from ptxlab.ptx.flow import symbols
from ptxlab.ptx.flow.body import renamed

LARGEST = 400  # instructions of a function that is called more than once; near LLVM's choice for this target
MOST_GROWTH = 10_000  # instructions copied into one caller


def inline_each(program: Program, report: Report, is_wanted: Callable[[Body], bool]) -> None:
    """Inline the calls of the wanted functions, where that is sound and within the limits."""
    graph, callers, unused = program.call_graph(), program.callers(), program.unused()
    obstacles: dict[str, str] = {}
    for body in program.callees_first():
        chosen, growth = {}, 0
        for at, call in program.calls(body).items():
            callee = program.callee(call)
            if callee is None or not is_wanted(callee):
                continue
            if call.target not in obstacles:
                recursive = call.target in symbols.reachable(graph, graph[call.target])
                obstacles[call.target] = "it is recursive" if recursive else _obstacle(program, callee)
            size = sum(1 for _ in callee.instructions()) if not obstacles[call.target] else 0
            if growth + size > MOST_GROWTH or (size > LARGEST and len(callers[call.target]) > 1):
                reason = "it is too large"
            else:
                reason = obstacles[call.target] or _mismatch(program, body, call, callee)
            if reason:
                report.skip(reason, body.header.name, body.instruction(at).line)
            elif report.take():
                chosen[at] = call
                growth += size
        if chosen:
            _inline(program, body, chosen)
    program.remove(program.unused() - unused)


def _source_name(name: str) -> str:
    """GCC's clones are `f$isra$0`, and LLVM's `f_$_specialized_$_1`."""
    return name.partition("_$_")[0].partition("$")[0]


def is_in_source(program: Program, callee: Body) -> bool:
    """Library routines are the same calls under every compiler, and stay so."""
    return program.context.noinline is None or _source_name(callee.header.name) in program.context.signatures


def _obstacle(program: Program, callee: Body) -> str:
    noinline, header = program.context.noinline, callee.header
    if noinline is None:
        return "PTX does not say which functions the source marks noinline"
    if _source_name(header.name) in noinline or any("noinline" in str(d) for d in header.directives):
        return "it is marked noinline"
    if not calling.is_copyable(callee) or any(
        i.opcode in ("alloca", "stacksave") for i in callee.instructions()
    ):
        return "it has static variables or a frame of varying size"
    return ""


def _mismatch(program: Program, body: Body, call: isa.Call, callee: Body) -> str:
    header = callee.header
    if (len(call.results), len(call.arguments)) != (len(header.results), len(header.params)):
        return "the call does not match the definition"
    for formal, actual in zip(header.formals, call.actuals, strict=True):
        if formal.shape:
            fits = str(actual) in body.variables and calling.times_passed(program, body)[str(actual)] == 1
        else:
            holders = ((callee, formal.name), (body, actual))
            fits = all(calling.are_scalars(program, owner, [name]) for owner, name in holders)
        if not fits:
            return "its parameters are used by address"
    return ""


def _inline(program: Program, body: Body, calls: dict[int, isa.Call]) -> None:
    calling.replace_calls(program, body, {at: partial(_copy, program, body, c) for at, c in calls.items()})
    # An aggregate's `.param` becomes a frame that caller and callee share.
    actuals = {str(actual) for call in calls.values() for actual in call.actuals} & body.variables.keys()
    if blocks := {name for name in actuals if body.variables[name].space == "param"}:
        body.variables |= {name: replace(body.variables[name], space="local") for name in blocks}
        body.edit({at: [_to_local(i)] for at, i in body.numbered() if not blocks.isdisjoint(isa.mentions(i))})
    tidy_up(body)


def _to_local(instruction: Instruction) -> Instruction:
    modifiers = tuple("local" if m.startswith("param") else m for m in instruction.modifiers)
    return replace(instruction, modifiers=modifiers)


def _copy(program: Program, body: Body, call: isa.Call) -> list[Statement]:
    callee = draft(program.bodies[call.target])
    calling.to_registers(program, callee, [v.name for v in callee.header.formals])
    header = callee.header
    body.taken |= callee.taken  # so that no new name hides a variable of the module's
    names = {name: body.declare(variable) for name, variable in callee.variables.items()}
    names |= {s.name: body.fresh(s.name) for s in callee.code if isinstance(s, Label)}
    before: list[Statement] = []
    after: list[Statement] = []
    for formal, actual in zip(header.formals, call.actuals, strict=True):
        names[formal.name] = str(actual) if formal.space == "param" else body.declare(formal)
        if formal.space == "reg" and formal in header.params:
            before.append(_move(formal, names[formal.name], actual))
        elif formal.space == "reg":
            after.append(_move(formal, actual, names[formal.name]))
    done = body.fresh("$L_return")
    code = []
    for statement in callee.code:
        if isinstance(statement, Instruction):
            address = isa.address(statement)
            variable = callee.variables.get(str(address.base)) if address else None
            if statement.opcode == "ret":
                statement = emit.op("bra", done, like=statement)
            elif not (variable and variable.space == "param"):  # else it belongs to a call of the callee's
                statement = _to_local(statement)
        code.append(renamed(statement, names))
    return [*before, *code, Label(done), *after]


def _move(formal: Variable, target: Operand | str, source: Operand | str) -> Instruction:
    type = formal.type if formal.type in ("pred", "f32", "f64") else f"b{8 * formal.size}"
    return emit.op(f"mov.{type}", target, source)
