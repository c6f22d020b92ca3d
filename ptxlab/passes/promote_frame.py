"""Keep `.local` frame slots in registers where their address does not escape.

    st.u64 [%frame+8], %r1;             mov.b64 {%slot_1, %slot_2}, %r1;
    ld.f32 %f, [%frame+12];      ->     mov.b32 %f, %slot_2;
    ld.u8 %r2, [%frame+9];              shr.u32 %t, %slot_1, 8;  cvt.u32.u8 %r2, %t;

Sound for the bytes that are only ever reached by loads and stores at constant offsets. PTX does not show
where one variable of a frame ends, so an escape or a run-time index holds back the whole frame, while a
callee with constant offsets holds back only the bytes that it touches. A site is an access.
"""

from collections.abc import Iterator

from ptxlab.passes.analyses.effects import Effects
from ptxlab.passes.driver import slots
from ptxlab.passes.driver.program import Program
from ptxlab.passes.driver.report import Report


def run(program: Program, report: Report) -> None:
    slots.promote(program, report, _frames)


def _frames(effects: Effects) -> Iterator[slots.Frame]:
    for name, origin in effects.pointers.named.items():
        if (variable := effects.body.variables.get(name)) and variable.space == "local":
            yield slots.Frame(origin, variable.size, {})
