"""Write out the short counted loops that keep a frame in memory, as LLVM does before it promotes one.

    $L1: st.f32 [%p], %f;                       st.f32 [%frame], %f;
         add.u64 %p, %p, 4;              ->     st.f32 [%frame+4], %f;
         setp.ne.u64 %more, %p, %end;           st.f32 [%frame+8], %f;
         @%more bra $L1;

Rounds are peeled off the front of the loop, which is sound whatever their number; `simplify` then finds that
the rest never runs. The result is kept only if it leaves some frame without a run-time index, so no loop is
unrolled for its own sake. A site is a loop that indexes a frame, in `.local` or on the soft stack.
"""

from dataclasses import replace
from itertools import islice
from math import prod

from ptxlab.passes.analyses.control import is_branch
from ptxlab.passes.analyses.effects import Effects, analyse
from ptxlab.passes.analyses.trip_counts import MOST_GROWTH, MOST_ROUNDS, Rounds, can_repeat
from ptxlab.passes.driver import emit
from ptxlab.passes.driver.cleanup import clean_up
from ptxlab.passes.driver.forwarding import Forwarder
from ptxlab.passes.driver.program import Program, draft
from ptxlab.passes.driver.report import Report
from ptxlab.ptx import Body, Instruction, Label, Name, Statement, isa
from ptxlab.ptx.flow.body import renamed

_TOO_LONG = "it would be too long"
_STILL_INDEXED = "the frame would still be indexed at run time"


def run(program: Program, report: Report) -> None:
    for name, effects in analyse(program).items():
        indexed = _indexed(effects)
        if not indexed or not report.room:
            continue
        trial, done, reasons = _unrolled(program, effects)
        if done and _indexed(trial).keys() < indexed.keys():
            if done > report.room:
                trial, done, _ = _unrolled(program, effects, report.room)
            program.adopt(effects.body, trial.body)
            report.change(done)
        elif done:
            reasons = reasons + [_STILL_INDEXED] * done
        for reason in reasons:
            report.skip(reason, name, effects.body.header.line)


def _indexed(effects: Effects) -> dict[str, list[int]]:
    """For each frame that nothing else holds in memory, the places of its accesses with a run-time index."""
    found, soft = {}, {frame.register: origin for frame, origin in effects.pointers.soft_frames.items()}
    for name, origin in (effects.pointers.named | soft).items():
        places = [access.at for access in effects.touching(origin) if access.address.step]
        if places and name in effects.body.variables and origin not in effects.escapes:
            found[name] = places
    return found


def _unrolled(program: Program, effects: Effects, most: int | None = None) -> tuple[Effects, int, list[str]]:
    """A draft with its loops, or `most` of them, written out, their number, and why others are left."""
    body = draft(effects.body)
    accesses = {id(body.code[at]) for places in _indexed(effects).values() for at in places}
    flow = Forwarder(body)
    if not flow.loops:
        return effects, 0, []
    _name_values(flow)
    counts, reasons = _plan(body, {at for at, statement in enumerate(body.code) if id(statement) in accesses})
    if _TOO_LONG in reasons and len(_indexed(effects)) == 1:
        return effects, 0, reasons + [_STILL_INDEXED] * len(counts)
    counts = dict(islice(counts.items(), most))
    done = len(counts)
    while counts:  # from the inside out; a loop is known by its label while the blocks change
        flow = Forwarder(body)
        waiting = {header: _label(flow, header) for header in flow.loops if _label(flow, header) in counts}
        edits: dict[int, list[Statement]] = {}
        for header, label in waiting.items():
            if len(waiting.keys() & flow.loops[header]) == 1:
                _peel(flow, header, counts.pop(label), edits)
        if not edits:
            break
        last = edits.get(len(body.code), [])
        body.code = [new for at, old in enumerate(body.code) for new in (*edits.get(at, ()), old)] + last
    if not done:
        return effects, 0, reasons
    clean_up(body)
    return Effects(program, body, effects.consulted), done, reasons


def _name_values(flow: Forwarder) -> None:
    """Give a counter's first value a register of its own, so that the counter can be followed from there."""
    body = flow.body
    counters = {
        str(i.operands[0])
        for i in body.instructions()
        if i.opcode == "add" and i.operands[0] in i.operands[1:]
    }
    edits: dict[int, list[Statement]] = {}
    for at, instruction in body.numbered():
        if isa.computes(instruction) and not instruction.guard and instruction.opcode != "mov":
            target, *sources = instruction.operands
            if str(target) in counters and target not in sources:
                counter = flow.registers[str(target)]
                value = Name(emit.register(body, counter.type))
                move = emit.op(f"mov.b{8 * counter.size}", target, value)
                edits[at] = [replace(instruction, operands=(value, *sources)), move]
    body.edit(edits)


def _plan(body: Body, places: set[int]) -> tuple[dict[str, int], list[str]]:
    """The rounds to peel off each loop around one of `places`, by its label, and why not off the others."""
    flow = Forwarder(body)
    wanted = {
        n for n, block in enumerate(flow.blocks) if not places.isdisjoint(range(block.start, block.stop))
    }
    loops = {header: members for header, members in flow.loops.items() if members & wanted}
    if loops:
        flow.run()
    counts: dict[int, int] = {}
    reasons, room = [], MOST_GROWTH
    for header, members in loops.items():
        if header in counts:
            continue
        nest = {h: rounds for h, rounds in Rounds(flow, header).counts.items() if h in loops}
        size = sum(
            len(flow.blocks[number].instructions) * prod(r for h, r in nest.items() if number in loops[h])
            for number in members
        )
        if not can_repeat(flow, members):
            reasons.append("it has a nounroll pragma, or an indirect call or branch")
        elif header not in nest:
            reasons.append(f"it is not known to end within {MOST_ROUNDS} rounds")
        elif size > room:
            reasons.append(_TOO_LONG)
        else:
            room -= size
            counts |= nest
    return {_label(flow, header): rounds for header, rounds in counts.items()}, reasons


def _label(flow: Forwarder, header: int) -> str:
    """A header has two ways in, so it has a label."""
    block = flow.blocks[header]
    return next(s.name for s in flow.body.code[block.start : block.stop] if isinstance(s, Label))


def _peel(flow: Forwarder, header: int, rounds: int, edits: dict[int, list[Statement]]) -> None:
    """Put copies of a loop before its header, under the header's labels. `edits` go before a statement."""
    body, blocks, members = flow.body, flow.blocks, flow.loops[header]
    order = [header, *sorted(members - {header})]
    spans = {n: body.code[blocks[n].start : blocks[n].stop] for n in order}
    heads = [s.name for s in spans[header] if isinstance(s, Label)]
    inside = [s.name for n in order[1:] for s in spans[n] if isinstance(s, Label)]
    own = _own_variables(flow, members)
    ways_on: dict[int, str] = {}  # a label for each block that one of the loop's runs on into
    for number in order:
        if number + 1 in blocks[number].successors and number + 1 not in ways_on:
            ways_on[number + 1] = body.fresh("$L_next")
    code: list[Statement] = []
    for _ in range(rounds):
        following = body.fresh("$L_round")
        names = dict.fromkeys([*heads, ways_on.get(header, "")], following)
        names |= {
            name: body.fresh(name) for name in (*inside, *(ways_on[n] for n in order[1:] if n in ways_on))
        }
        names |= {name: body.declare(body.variables[name]) for name in own}
        for number in order:
            code += [Label(names[ways_on[number]])] if number != header and number in ways_on else []
            code += [renamed(s, names) for s in spans[number] if number != header or not isinstance(s, Label)]
            if number + 1 in blocks[number].successors:
                code.append(emit.op("bra", names.get(ways_on[number + 1], ways_on[number + 1])))
        code.append(Label(following))
    # What is left of the loop goes round by the last label, not through the copies again.
    again = dict.fromkeys(heads, following)
    for number in order:
        for at in range(blocks[number].start, blocks[number].stop):
            if is_branch(statement := body.code[at]):
                body.code[at] = renamed(statement, again)
    if header - 1 in members and header in blocks[header - 1].successors:
        edits.setdefault(blocks[header].start, []).insert(0, emit.op("bra", following))
    for number in ways_on.keys() - members:
        edits.setdefault(blocks[number].start, []).append(Label(ways_on[number]))
    first = next(
        at
        for at in range(blocks[header].start, blocks[header].stop)
        if isinstance(body.code[at], Instruction)
    )
    edits.setdefault(first, []).extend(code)


def _own_variables(flow: Forwarder, members: set[int]) -> list[str]:
    """What each copy of a loop gets afresh: its calls' variables, and registers that live within a round."""
    mentioned = {name for n in members for i in flow.blocks[n].instructions for name in isa.mentions(i)}
    variables, written = flow.body.variables, flow.written_in(members)
    return sorted(
        name
        for name in mentioned & variables.keys()
        if (variables[name].space == "param" or (name in flow.stable and name in written))
        and flow.users[name] <= members
    )
