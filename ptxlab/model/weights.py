"""How often each machine instruction is issued, from how often each line of PTX ran.

ptxas removes, moves, merges and copies instructions, so no single one can be trusted to run as often as its
line. The counts are therefore the flow of threads through the machine code's own control-flow graph that
disagrees least with those of the lines, where the copies of a line add up to its count. That is a linear
programme, and since it minimises absolute differences, a few moved instructions are simply outvoted.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import permutations
from statistics import median_low
from typing import NamedTuple

from ptxlab.model.flows import Programme
from ptxlab.model.machine import Function, Instruction
from ptxlab.ptx.flow.blocks import reverse_postorder
from ptxlab.ptx.flow.loops import loop_bodies

# How far to trust that an opcode stands for exactly one PTX instruction, and has stayed in its block.
_TRUSTED = {
    4.0: "LD LDG LDS ST STG STS ATOM ATOMG ATOMS RED REDG SHFL VOTE BAR CALL",
    2.0: "FADD FMUL FFMA DADD DMUL DFMA MUFU FSETP DSETP BRA BRX EXIT RET",
    0.25: "LDC ULDC LDCU MOV UMOV S2R S2UR BSSY BSYNC",  # ptxas makes these again wherever it needs them
}
_TRUST = {opcode: trust for trust, opcodes in _TRUSTED.items() for opcode in opcodes.split()}
_USUAL_TRUST = 1.0
# A guarded instruction is issued even where the branch that it replaces would have skipped it.
_GUARDED_TRUST = 0.02
_JUMPS = ("BRA", "EXIT", "RET")
# Of flows that agree equally well, the one with the fewest instructions wins: an unrolled loop, and not its
# remainder. This price of an instruction is too low to outweigh a vote.
_TIE_BREAK = 1e-4
_UNLIKELY = 1e4


class Ran(NamedTuple):
    """How many threads came to a line, and in how many warps."""

    threads: float
    issues: float


@dataclass(eq=False)
class _Block:
    code: list[Instruction]
    threads: int  # the variable for its count
    copies: Counter[int] = field(default_factory=Counter)  # of each line


def issued(functions: Sequence[Function], lines: Mapping[int, Ran], launched: Ran) -> list[list[float]]:
    """For each block of each function, how often a warp issues it. The `launched` start in the first."""
    programme = Programme()
    graphs = {
        function.name: _flow(programme, function, None if place else launched.threads)
        for place, function in enumerate(functions)
        if not function.is_own_routine
    }
    blocks = [block for graph in graphs.values() for block in graph.values()]
    prologues = {function.code[0].line for function in functions if not function.is_own_routine}
    trust = _choose_voters(blocks, prologues - lines.keys())
    for function in functions:
        if function.name in graphs:
            _unroll(function, graphs[function.name])
    homes: defaultdict[int, dict[int, float]] = defaultdict(dict)
    for block in blocks:
        for line, copies in block.copies.items():
            homes[line][block.threads] = copies
    for line, terms in homes.items():
        # Many integer instructions on one line are as likely to be its expansion as its copies.
        most = max(terms.values())
        weight = trust[line] if trust[line] > _USUAL_TRUST else trust[line] / most
        programme.prefer(terms, lines[line].threads if line in lines else 0, weight)
    threads = programme.solve()

    agreement = {
        line: (
            round(abs(sum(threads[v] * n for v, n in terms.items()) / lines[line].threads - 1), 2),
            -trust[line],
        )
        for line, terms in homes.items()
        if line in lines
    }
    counts = {}
    for block in blocks:
        # The line that agrees best with the flow tells how full the block's warps are.
        witness = min(agreement.keys() & block.copies, key=agreement.__getitem__, default=None)
        ran = launched if witness is None else lines[witness]
        counts[block] = threads[block.threads] * ran.issues / ran.threads
    return [_of_function(function, graphs.get(function.name), counts) for function in functions]


def _of_function(
    function: Function, graph: Mapping[int, _Block] | None, counts: Mapping[_Block, float]
) -> list[float]:
    numbers = range(len(function.blocks))
    if graph is not None:
        return [counts[graph[number]] if number in graph else 0.0 for number in numbers]
    # Nothing tells which path a routine of ptxas's takes, so a call pays for all of them once.
    calls = sum(
        count for block, count in counts.items() if count for i in block.code if i.callee == function.name
    )
    reachable = set(reverse_postorder(function.blocks))
    return [calls if number in reachable else 0.0 for number in numbers]


def _flow(programme: Programme, function: Function, entering: float | None) -> dict[int, _Block]:
    """The reachable blocks by their numbers. As many threads leave each as enter it."""
    graph: dict[int, _Block] = {}
    inflows: defaultdict[int, dict[int, float]] = defaultdict(dict)
    for number in reverse_postorder(function.blocks):
        basic = function.blocks[number]
        code = function.instructions(basic)
        price = _UNLIKELY if _is_rare(function, number) else _TIE_BREAK * len(code)
        graph[number] = block = _Block(code, programme.variable(price))
        may_end = not basic.successors or any(i.opcode in ("EXIT", "RET") for i in code[-1:])
        outflow = {programme.variable(0 if may_end else _UNLIKELY): 1.0}
        for successor in basic.successors:
            edge = programme.variable(0)
            outflow[edge] = inflows[successor][edge] = 1.0
        programme.require({**outflow, block.threads: -1.0}, 0)
    for number, inflow in inflows.items():
        programme.require({**inflow, graph[number].threads: -1.0}, 0)
    if entering is not None:
        programme.require({graph[0].threads: 1.0}, entering)
    return graph


def _is_rare(function: Function, number: int) -> bool:
    """Whether ptxas made a block for unusual operands of a division or a root, or for a divided warp."""
    block = function.blocks[number]
    sources = [function.blocks[p] for p in block.predecessors if p]
    if not sources or any(len(source.successors) < 2 for source in sources):
        return False
    return any(i.callee.endswith(("slowpath", "_full")) for i in function.instructions(block)) or all(
        source.stop != block.start and "DIV" in function.code[source.stop - 1].modifiers for source in sources
    )


def _choose_voters(blocks: list[_Block], silent: set[int]) -> dict[int, float]:
    """Let the rarest of its most trusted opcodes stand for each line, and give the trust in each line."""
    found = Counter((i.line, i.opcode) for block in blocks for i in block.code)
    ranked = sorted(found, key=lambda own: (_TRUST.get(own[1], _USUAL_TRUST), -found[own]))
    voters = {line: opcode for line, opcode in ranked if line and line not in silent}
    trust = dict.fromkeys(voters, _GUARDED_TRUST)
    for block in blocks:
        for instruction in block.code:
            if voters.get(instruction.line) == instruction.opcode:
                block.copies[instruction.line] += 1
                if not instruction.guarded or instruction.opcode in _JUMPS:
                    trust[instruction.line] = _TRUST.get(instruction.opcode, _USUAL_TRUST)
    return trust


def _unroll(function: Function, graph: Mapping[int, _Block]) -> None:
    """Let the one counter and branch of an unrolled loop stand for those of all the laps in it.

    The loop that ptxas leaves for the remainder shows how many laps those are.
    """
    bodies = list(loop_bodies(function.blocks).values())
    loops = [(body, sum((graph[number].copies for number in body), Counter[int]())) for body in bodies]
    for (body, unrolled), (other, plain) in permutations(loops, 2):
        if body.isdisjoint(other) and (common := unrolled.keys() & plain.keys()):
            factors = [unrolled[line] // plain[line] for line in common]
            laps = median_low([factor for factor in factors if factor > 1] or [1])
            for line in common:
                if unrolled[line] == plain[line] and laps > 1:
                    unrolled[line] *= laps
                    for number in body:
                        if line in graph[number].copies:
                            graph[number].copies[line] *= laps
