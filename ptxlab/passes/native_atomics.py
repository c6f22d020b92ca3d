"""Make one atomic add, minimum, maximum or bitwise operation of a loop around a compare-and-swap.

    $L1: add.f64 %new, %old, %x;
         atom.cas.b64 %seen, [%a], %old, %new;     ->     red.add.f64 [%a], %x;
         setp.ne.u64 %failed, %old, %seen;
         mov.u64 %old, %seen;
         @%failed bra $L1;

Sound because the loop's last round does just that, and the others leave no trace. Where the code uses the old
or the new value, it is an `atom`, and both are computed again from its result. Uniform SIMT's guard and
shuffles stay, and so do the barriers at which OpenACC's other threads wait. A site is a compare-and-swap.

`atom.add.f32` flushes denormals in global memory, and `add.f32` does not. With an addend of at least 2**-100
that cannot show: a denormal in memory is less than half of the sum's last place, and a sum that is not 0 is
at least 2**-124. So the addend is tested at run time, and a smaller one takes the loop.
"""

from dataclasses import replace
from functools import partial

from ptxlab.passes.analyses.control import tidy_up
from ptxlab.passes.analyses.retry_loops import NO_INSTRUCTION, RetryLoop, Round, retry_loop
from ptxlab.passes.driver import emit
from ptxlab.passes.driver.deadcode import sweep
from ptxlab.passes.driver.program import Program
from ptxlab.passes.driver.report import Report
from ptxlab.passes.driver.rewrite import Match, Matches, rewrite_sites
from ptxlab.ptx import Body, Instruction, Label, Number, Statement, isa
from ptxlab.ptx.flow.body import renamed
from ptxlab.ptx.flow.liveness import Liveness
from ptxlab.ptx.types import TYPE_BYTES

_SMALLEST_SAFE_ADDEND = Number("0f0D800000")  # 2**-100
# For each operation, the types that it has as an atomic instruction. Signed and unsigned sums are the same.
_NATIVE = {
    **dict.fromkeys(("add", "sub"), ("f32", "f64", "u32", "u64")),
    **dict.fromkeys(("min", "max"), ("u32", "s32", "u64", "s64")),
    **dict.fromkeys(("and", "or", "xor"), ("b32", "b64")),
}
_NEEDS = (60, (5, 0))  # the target and version that have all of these in 64 bits


def run(program: Program, report: Report) -> None:
    rewrite_sites(program, report, partial(_sites, program), after=_clean)


def _clean(body: Body) -> None:
    tidy_up(body)
    sweep(body)


def _sites(program: Program, body: Body) -> Matches:
    swaps = [at for at, i in body.numbered() if i.opcode == "atom" and "cas" in i.modifiers]
    if not swaps:
        return
    liveness = Liveness(body)
    for at in swaps:
        loop = retry_loop(body, liveness.blocks, at)
        yield at, loop if isinstance(loop, str) else _native(program, body, loop, liveness)


def _native(program: Program, body: Body, loop: RetryLoop, liveness: Liveness) -> Match:
    round = loop.round
    update, cas = body.instruction(loop.update), body.instruction(round.swap)
    *options, type = update.modifiers
    subtracts = update.opcode == "sub"
    if update.opcode in ("add", "sub"):
        type = type.replace("s", "u")
    exists = type in _NATIVE.get(update.opcode, ()) and TYPE_BYTES[type] == isa.width(cas)
    if not exists or (subtracts and not loop.old_is_first):
        return NO_INSTRUCTION
    if not set(options) <= {"rn", "ftz"}:
        return "atomic instructions neither saturate nor round that way"
    if TYPE_BYTES[type] == emit.WORD:
        program.require(*_NEEDS)

    operand = emit.register(body, type if type[0] == "f" else f"b{type[1:]}", "%operand")
    signed = type.replace("u", "s")
    capture = emit.op(f"neg.{signed}" if subtracts else f"mov.{type}", operand, loop.operand, like=update)
    mnemonic = ".".join([*(m for m in cas.modifiers if m not in ("cas", *isa.types(cas))), ""])
    mnemonic += f"{'add' if subtracts else update.opcode}.{type}"
    edits: dict[int, list[Statement]] = {loop.update: [capture, update]}
    after = body.fresh("$L_updated")
    if round.is_neutered:  # the verdict is now "done", and still goes to the threads that wait for it
        code = [*_fetching(body, loop, mnemonic, operand), emit.op("bra", after)]
        return edits | {round.swap: [*_unless_tiny(body, code, operand, cas), Label(after)]}

    orders = not {"acquire", "acq_rel"}.isdisjoint(cas.modifiers)  # red has no such form
    if orders or _outcome_is_used(body, loop, liveness):
        code = [*_fetching(body, loop, mnemonic, operand), *_again(body, round.verdict)]
    else:
        code = [emit.op(f"red.{mnemonic}", cas.operands[1], operand, like=cas), *_reunion(body, round)]
    branch = body.instruction(round.branch)
    code.append(emit.op("bra", branch.operands[-1] if round.exit_is_taken else after))
    edits |= {round.swap: _unless_tiny(body, code, operand, cas), round.branch: [branch, Label(after)]}
    if type != "f32":
        edits |= {at: [] for at in (*round.shuffles, *round.verdict, *_own_way_back(round))}
        edits[round.branch] = [Label(after)]
    return edits


def _own_way_back(round: Round) -> list[int]:
    return round.way_back if round.owns_way_back else []


def _unless_tiny(body: Body, code: list[Statement], operand: str, cas: Instruction) -> list[Statement]:
    """`code`, which ends in a branch, and after it the compare-and-swap for an addend that needs it."""
    if body.variables[operand].type != "f32":
        return code
    size, safe, tiny = emit.register(body, "f32"), emit.register(body, "pred"), body.fresh("$L_tiny")
    test = [emit.op("abs.f32", size, operand), emit.op("setp.ge.f32", safe, size, _SMALLEST_SAFE_ADDEND)]
    return [*test, emit.branch(tiny, safe, negated=True), *code, Label(tiny), cas]


def _outcome_is_used(body: Body, loop: RetryLoop, liveness: Liveness) -> bool:
    """Liveness alone would say so of any register that is assigned under a guard inside an outer loop."""
    round = loop.round
    straight = [*round.attempt, round.swap, *round.shuffles, *round.verdict, round.branch]
    varying = {loop.old}
    for at in straight:
        if at >= round.swap or not varying.isdisjoint(isa.reads(body.instruction(at))):
            varying.update(isa.writes(body.instruction(at)))
    inside = {*straight, *_own_way_back(round)}
    read = {name for at, i in body.numbered() if at not in inside for name in isa.reads(i)}
    read.update(result.name for result in body.header.results)
    return bool(liveness.bits(varying & read) & liveness.live_in[round.exit])


def _fetching(body: Body, loop: RetryLoop, mnemonic: str, operand: str) -> list[Statement]:
    """The atomic instruction, and then the attempt as it would have gone had it expected the right value."""
    cas = body.instruction(loop.round.swap)
    seen, bits = str(cas.operands[0]), f"b{8 * isa.width(cas)}"
    found = emit.register(body, bits, "%found")
    # NVIDIA's JIT has mishandled undefined registers, and the lanes that do not act get no value.
    unset = [emit.op(f"mov.{bits}", found, 0)] if cas.guard else []
    return [
        *unset,
        emit.op(f"atom.{mnemonic}", found, cas.operands[1], operand, like=cas),
        *(renamed(body.instruction(at), {seen: found}) for at in loop.round.shuffles),
        emit.op(f"mov.{bits}", loop.old, found),
        *_again(body, loop.round.attempt),
        emit.op(f"mov.{bits}", seen, found),
    ]


def _again(body: Body, places: list[int]) -> list[Statement]:
    return [replace(body.instruction(at)) for at in places]


def _reunion(body: Body, round: Round) -> list[Instruction]:
    """The shuffles also kept the other lanes from running ahead, for which GCC then has `bar.warp.sync`."""
    shuffles = [i for i in map(body.instruction, round.shuffles) if i.mnemonic.startswith("shfl.sync")]
    return [emit.op("bar.warp.sync", shuffle.operands[-1], like=shuffle) for shuffle in shuffles[:1]]
