"""Keep slots of GCC's soft stack in registers, and drop a frame that is then empty.

    ld.shared.u64 %sspprev, [%sspslot];
    sub.u64 %frame, %sspprev, 16;
    st.shared.u64 [%sspslot], %frame;
    st.f64 [%frame+8], %a;               ->     mov.b64 %slot_1, %a;
    ld.f64 %b, [%frame+8];                      mov.b64 %b, %slot_1;
    st.shared.u64 [%sspslot], %sspprev;

Sound where `promote-frame` would be, so never for a frame whose address reaches the runtime or other threads.
A warp's lanes share one frame but not their registers, so a slot also stays if not every lane stores the same
there: in a simd loop, or under a guard. A site is an access, or a frame that is dropped.
"""

from collections.abc import Iterator

from ptxlab.passes.analyses import soft_stack, uniform
from ptxlab.passes.analyses.effects import Effects
from ptxlab.passes.driver import emit, slots
from ptxlab.passes.driver.deadcode import sweep
from ptxlab.passes.driver.program import Program
from ptxlab.passes.driver.report import Report
from ptxlab.passes.driver.rewrite import Matches, rewrite_sites
from ptxlab.ptx import Body, Statement, isa


def run(program: Program, report: Report) -> None:
    if soft_stack.POINTERS in program.variables:
        slots.promote(program, report, _frames)
        rewrite_sites(program, report, _empty_frames, after=sweep)


def _frames(effects: Effects) -> Iterator[slots.Frame]:
    in_simd = uniform.in_simd(effects.body) if effects.pointers.soft_frames else set()
    for frame, origin in effects.pointers.soft_frames.items():
        held = {
            access.at: "the lanes of a warp may store different values there"
            for access in effects.touching(origin)
            if access.writer and (access.at in in_simd or access.instruction.guard)
        }
        yield slots.Frame(origin, frame.size, held)


def _empty_frames(body: Body) -> Matches:
    for frame in soft_stack.intact_frames(body):
        others = [(at, i) for at, i in body.numbered() if at not in frame.steps]
        if frame.outgoing or any(frame.register in isa.reads(i) for _, i in others):
            continue
        top = str(body.instruction(frame.steps[-1]).operands[0])
        moves = {at for at, i in others if frame.sets_top(i)}
        if any(top in isa.reads(i) for at, i in others if at not in moves):  # for alloca or a simd loop
            if frame.size:
                first = body.instruction(frame.steps[0])
                yield frame.steps[0], [emit.op("sub.u64", frame.register, frame.callers_top, 0, like=first)]
        elif all(str(body.instruction(at).operands[1]) in (top, frame.callers_top) for at in moves):
            gone: dict[int, list[Statement]] = {at: [] for at in (frame.load, *frame.steps, *moves)}
            yield frame.steps[0], gone
