"""Turn `memcpy`, `memmove` and `memset` of a constant size into loads and stores as wide as alignment allows.

    mov.u64 %n, 12;                     ld.u32 %t_1, [%src];  ld.u32 %t_2, [%src+4];  ...
    call memcpy, (%dst, %src, %n);  ->  st.u32 [%dst], %t_1;  st.u32 [%dst+4], %t_2;  ...

Alignment comes from variables, from arithmetic, from callers and from the C types of parameters. A long block
of unknown alignment is tested at run time, and a very long one is a loop. Sound because C gives these
routines no order of access. A site is a call.
"""

from collections.abc import Callable
from functools import partial

from ptxlab.passes.analyses.contexts import in_context
from ptxlab.passes.analyses.pointers import MEMORY_ROUTINES, memory_routine
from ptxlab.passes.analyses.values import NUMBER, Value
from ptxlab.passes.driver import calling, emit
from ptxlab.passes.driver.deadcode import sweep
from ptxlab.passes.driver.emit import Place, op
from ptxlab.passes.driver.program import Program
from ptxlab.passes.driver.report import Report
from ptxlab.ptx import Body, Group, Label, Name, Operand, Statement, isa

LONGEST_RUN = 256  # accesses in a straight line, which is what lets a frame become registers
MOST_BYTES = 64  # moved one by one rather than testing for better alignment
TESTED_ALIGNMENT = 4
LONGEST_MOVE = 32  # pieces that memmove can hold in registers at once

Mover = Callable[[list[Place], int, int], list[Statement]]  # places, size, alignment


def run(program: Program, report: Report) -> None:
    if not any(memory_routine(call) for body in program for call in program.calls(body).values()):
        return
    for name, context in in_context(program).items():
        pointers, body = context.pointers, context.pointers.body
        expansions = {}
        for at, call in program.calls(body).items():
            if not (routine := memory_routine(call)):
                continue
            passed, line = pointers.passed(call), body.instruction(at).line
            target, source, size = (passed.get((position, 0), Value(NUMBER)) for position in range(3))
            alignment = min(map(pointers.alignment, [target] if routine == "memset" else [target, source]))
            if size.origins != NUMBER or size.step or size.offset < 0:
                report.skip("the size is not constant", name, line)
            elif routine == "memmove" and size.offset > LONGEST_MOVE * alignment:
                report.skip("the blocks may overlap and are too long for registers", name, line)
            elif not calling.are_scalars(program, body, call.actuals):
                report.skip("its parameters are used by address", name, line)
            elif report.take():
                expansions[at] = partial(_expansion, body, call, size.offset, alignment)
        if expansions:
            calling.replace_calls(program, body, expansions)
            sweep(body)
    program.remove(program.unused().intersection(MEMORY_ROUTINES))


def _expansion(body: Body, call: isa.Call, size: int, alignment: int) -> list[Statement]:
    routine = memory_routine(call)
    code: list[Statement] = []
    places = [_pointer(body, code, operand) for operand in call.arguments[: 1 if routine == "memset" else 2]]
    mover = (
        _filler(body, code, call.arguments[1]) if routine == "memset" else _copier(body, routine == "memmove")
    )
    if alignment >= TESTED_ALIGNMENT or size <= MOST_BYTES * alignment:
        code += _block(body, mover, places, size, alignment)
    else:
        slow, done = body.fresh("$L_unaligned"), body.fresh("$L_moved")
        test = emit.register(body, "pred")
        for place in places:
            low = emit.register(body, "b64")
            code += [op("and.b64", low, place.base, TESTED_ALIGNMENT - 1), op("setp.ne.u64", test, low, 0)]
            code.append(emit.branch(slow, test))
        code += [*_block(body, mover, places, size, TESTED_ALIGNMENT), op("bra", done), Label(slow)]
        code += [*_loop(body, mover, places, size, alignment), Label(done)]
    return code + [op("mov.b64", result, places[0].base) for result in call.results]


def _pointer(body: Body, code: list[Statement], operand: Operand | str) -> Place:
    place = Place("", emit.register(body, "b64"))
    code.append(op("mov.b64", place.base, operand))
    return place


def _copier(body: Body, overlapping: bool) -> Mover:
    batch = 2 * LONGEST_MOVE if overlapping else emit.BATCH
    return lambda places, size, alignment: emit.copy(body, places[0], places[1], size, alignment, batch)


def _filler(body: Body, code: list[Statement], byte: Operand) -> Mover:
    whole, low, word, double = (emit.register(body, type) for type in ("b32", "b32", "b32", "b64"))
    code += [
        op("cvt.u32.u32" if isinstance(byte, Name) else "mov.b32", whole, byte),
        op("and.b32", low, whole, 0xFF),
        op("mul.lo.u32", word, low, 0x01010101),
        op("mov.b64", double, Group("{", (Name(word), Name(word)))),
    ]
    wide: dict[int, Operand] = {8: Name(double), 16: Group("{", (Name(double), Name(double)))}
    return lambda places, size, alignment: [
        places[0].store(wide.get(width, Name(word)), at, width) for at, width in emit.pieces(size, alignment)
    ]


def _block(body: Body, mover: Mover, places: list[Place], size: int, alignment: int) -> list[Statement]:
    if size <= LONGEST_RUN * alignment:
        return mover(places, size, alignment)
    return _loop(body, mover, places, size, alignment)


def _loop(body: Body, mover: Mover, places: list[Place], size: int, alignment: int) -> list[Statement]:
    """One batch a round, then the rest. The caller makes sure of at least one round."""
    stride = emit.BATCH * alignment
    code: list[Statement] = []
    cursors = [_pointer(body, code, place.base) for place in places]
    rounds, more, again = emit.register(body, "b32"), emit.register(body, "pred"), body.fresh("$L_move")
    code += [op("mov.u32", rounds, size // stride), Label(again), *mover(cursors, stride, alignment)]
    code += [op("add.u64", cursor.base, cursor.base, stride) for cursor in cursors]
    code += [op("sub.u32", rounds, rounds, 1), op("setp.ne.u32", more, rounds, 0), emit.branch(again, more)]
    return code + mover(cursors, size % stride, alignment)
