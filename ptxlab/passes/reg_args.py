"""Pass scalar arguments and results of device functions in `.reg` instead of `.param`.

    .param .u32 %a;                     .reg .b32 %a;
    st.param.u32 [%a], %r1;             mov.b32 %a, %r1;
    call (%v), f, (%a);          ->     call (%v), f, (%a);
    ld.param.u32 %r2, [%v];             mov.b32 %r2, %v;

Sound where every call of the function is in the module and direct. A site is a function.
"""

from collections import defaultdict

from ptxlab.passes.driver import calling
from ptxlab.passes.driver.program import Program
from ptxlab.passes.driver.report import Report


def run(program: Program, report: Report) -> None:
    exposed, callers = program.exposed(), program.callers()
    chosen: dict[str, list[object]] = defaultdict(list)
    for body in program:
        header = body.header
        formals = header.formals
        places = [at for at, v in enumerate(formals) if v.space == "param" and not v.shape]
        if header.is_kernel or not places:
            continue
        if header.name in exposed:
            report.skip(exposed[header.name], header.name, header.line)
            continue
        calls = [(caller, call.actuals) for caller, call in callers[header.name]]
        if any(len(actuals) != len(formals) for _, actuals in calls):
            report.skip("a call does not match its definition", header.name, header.line)
            continue
        places = [
            at
            for at in places
            if formals[at].name in calling.scalars(program, body)
            and all(calling.are_scalars(program, caller, [actuals[at]]) for caller, actuals in calls)
        ]
        if not places:
            report.skip("its parameters are used by address", header.name, header.line)
        elif report.take():
            chosen[header.name] += [formals[at].name for at in places]
            for caller, actuals in calls:
                chosen[caller.header.name] += [actuals[at] for at in places]
    for name, variables in chosen.items():
        calling.to_registers(program, program.bodies[name], variables)
