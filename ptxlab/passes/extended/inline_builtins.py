"""Replace the call of a library routine that is only an instruction or two, such as GCC's `fmaxf`.

    st.param.f32 [%a], %x;  st.param.f32 [%b], %y;
    call (%v), fmaxf, (%a, %b);                       ->     max.f32 %z, %x, %y;
    ld.param.f32 %z, [%v];

The routine's own body takes the call's place, as in `inline`, so the result keeps its bits. A site is a call.
"""

from ptxlab.passes.driver import inlining
from ptxlab.passes.driver.program import Program
from ptxlab.passes.driver.report import Report
from ptxlab.ptx import Body, isa

LARGEST = 4  # instructions beside arguments and the result; the call itself takes as many


def run(program: Program, report: Report) -> None:
    inlining.inline_each(program, report, _is_builtin)


def _is_builtin(callee: Body) -> bool:
    """By its body alone: in C, a routine that the source declares has a signature like its own functions."""
    work = [i for i in callee.instructions() if i.opcode != "ret" and isa.space(i) != "param"]
    return len(work) <= LARGEST and all(map(isa.computes, work))
