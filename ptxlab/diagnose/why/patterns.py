"""What the slower row does that the faster does not, from the machine instructions that each issues."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum

from ptxlab.diagnose.lines.spending import Operation, Spending, Spent
from ptxlab.diagnose.why.gap import Gap
from ptxlab.display.words import listed
from ptxlab.hosting.cards import WARP
from ptxlab.passes.analyses.traffic import traffic
from ptxlab.pipeline.lines.locations import Place
from ptxlab.ptx import Instruction, Label, isa
from ptxlab.toolchains.names import source_name

_MOST_PATTERNS = 3
# A pattern is named where the slower row has this many times as much of it, for this share of the gap.
_FACTOR, _SHARE = 1.5, 0.02
_ACCESSES = frozenset({"LD", "ST", "LDG", "STG", "LDL", "STL", "LDS", "STS", "LDC"})
_SCATTERED_SECTORS = 16  # in one request; 32 lanes of consecutive doubles take 8


class Pattern(Enum):
    """Each has its sentence, and the name of what is counted."""

    COPY = "Every thread copies a parameter to local memory", "instructions"
    SPILLS = "ptxas runs out of registers, or saves them around calls, in local memory", "accesses"
    LOCAL = "Values stay in local memory and not in registers", "accesses"
    LIBRARY = "The work is done in library code", "instructions"
    CALLS = "Calls are not inlined", "calls"
    LOOP = "The compiler leaves a loop that the other row unrolls or does without", "rounds"
    BRANCHES = "The code branches more", "branches"
    DIVISION = "Division is done in full, not by a multiplication", "instructions"
    RETRIES = "An atomic update is a loop of compare-and-swap", "attempts"
    ATOMICS = "More updates are atomic", "atomics"
    BYTES = "Memory is accessed a byte at a time", "accesses"
    GENERIC = "Accesses go through generic addresses, whose space is found at run time", "accesses"
    GLOBAL = "Global memory is accessed more often: again, or in narrower pieces", "accesses"
    ONE_SECTOR = "All lanes of a warp access one sector, as they do outside a simd loop", "accesses"
    SCATTERED = "The lanes of a warp access global memory far apart", "accesses"
    CONFLICTS = "Accesses to shared memory have bank conflicts", "accesses"
    CONSTANT = "Parameters or constants are loaded one by one, and not used as operands", "loads"
    REPLAYS = "Lanes read a parameter or constant at different addresses, and are served in turn", "loads"
    WIDE = "Addresses or counters take 64-bit arithmetic", "instructions"
    DOUBLES = "More arithmetic is in double precision", "instructions"
    WAITS = "Threads synchronise or exchange values more often", "barriers and shuffles"


@dataclass
class _Amount:
    count: float = 0
    cost: float = 0
    places: defaultdict[Place | None, float] = field(default_factory=lambda: defaultdict(float))
    functions: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))


def patterns(gap: Gap) -> list[str]:
    """Sentences, with the pattern that costs most first, and then what holds for the rows as wholes."""
    slow, fast = _amounts(gap.slow), _amounts(gap.fast)

    def extra_cost(pattern: Pattern) -> float:
        """The cost of its lines, for the part of the pattern that the faster row does without."""
        return slow[pattern].cost * (1 - fast[pattern].count / slow[pattern].count)

    more = [pattern for pattern, own in slow.items() if own.count > _FACTOR * fast[pattern].count]
    named = sorted((p for p in more if extra_cost(p) > _SHARE * gap.excess), key=extra_cost, reverse=True)
    return [*(_sentence(gap, p, slow[p], fast[p]) for p in named[:_MOST_PATTERNS]), *_wholes(gap)]


def _unit(row: Spending) -> int:
    """A program's compiler chooses how many warps do the work, so its counts are for the whole run."""
    return 1 if row.subject.benchmark.program else row.warps


def _against(gap: Gap, slow: float, fast: float, noun: str) -> str:
    scope = "in all warps" if gap.slow.subject.benchmark.program else "a warp"
    digits = 1 if slow < 10 else 0
    return f"{slow:,.{digits}f} {noun} {scope} against {fast:,.{digits}f}"


def _sentence(gap: Gap, pattern: Pattern, slow: _Amount, fast: _Amount) -> str:
    text, noun = pattern.value
    if pattern is Pattern.LIBRARY:
        busiest = sorted(slow.functions, key=lambda name: -slow.functions[name])[:2]
        text += f", chiefly {listed(map(source_name, busiest))}"
    place = max(slow.places, key=lambda place: slow.places[place] - fast.places[place])
    return f"{text}: {_against(gap, slow.count, fast.count, noun)}{f', most at {place}' if place else ''}."


def _wholes(gap: Gap) -> Iterator[str]:
    slow, fast = gap.slow, gap.fast
    issued = [sum(sum(own.issued.values()) for own in row.spent) / _unit(row) for row in (slow, fast)]
    yield f"It issues {_against(gap, issued[0], issued[1], 'machine instructions')}."
    needs = [row.subject.row.result.figures.resources for row in (slow, fast)]
    if needs[0] and needs[1] and slow.resident < fast.resident and next(iter(slow.limits)) == "latency":
        yield (
            f"A multiprocessor holds {slow.resident} of its warps against {fast.resident}, with "
            f"{needs[0].registers} registers a thread against {needs[1].registers}."
        )
    if slow.warps > _FACTOR * fast.warps or fast.warps > _FACTOR * slow.warps:
        yield f"It launches {slow.warps:,} warps against {fast.warps:,}."


def _amounts(row: Spending) -> defaultdict[Pattern, _Amount]:
    amounts: defaultdict[Pattern, _Amount] = defaultdict(_Amount)
    facts = _Facts(row)
    for own in row.spent:
        counts: defaultdict[Pattern, float] = defaultdict(float)
        for operation, times in own.issued.items():
            for pattern in facts.patterns(own, operation):
                counts[pattern] += times / _unit(row)
        # ptxas may unroll a loop in part, and what it then spends on the count is the loop's doing too.
        if own.line in facts.backward and own.reached:
            counts[Pattern.LOOP] = own.reached / _unit(row)
        for pattern, count in counts.items():
            amount = amounts[pattern]
            amount.count += count
            amount.cost += facts.loop_cost(own) if pattern is Pattern.LOOP else own.cost
            amount.functions[own.function] += count
            for place, share in own.payers.items():
                amount.places[place] += count * share
    return amounts


class _Facts:
    """What a row's PTX tells of its lines."""

    def __init__(self, row: Spending) -> None:
        self._copies: set[int] = set()
        for own in traffic(row.module).values():
            for copy in own.copies:
                self._copies.update(i.line for i in copy.instructions if not copy.through_pointer)
        self._row = row
        self.backward: dict[int, int] = {}  # the line of the label that each such branch leads to
        for function in row.module.functions:
            passed: dict[str, int] = {}
            for statement in function.statements():
                if isinstance(statement, Label):
                    passed[statement.name] = statement.line
                elif isinstance(statement, Instruction) and statement.opcode == "bra":
                    target = passed.get(str(statement.operands[0]))
                    self.backward |= {statement.line: target} if target else {}
        # Without source lines, the user's functions cannot be told from a library's.
        is_known = row.source.places and not row.source.lack
        self._libraries = {
            f.name for f in row.module.functions if is_known and f.line + 1 not in row.source.places
        }

    def loop_cost(self, branch: Spent) -> float:
        """Of the lines that a backward branch repeats, apart from the loops within them."""
        start = self.backward[branch.line]
        inner = [
            range(top, end + 1) for end, top in self.backward.items() if start <= top and end < branch.line
        ]
        within = (
            own for own in self._row.spent if own.kernel == branch.kernel and start <= own.line <= branch.line
        )
        return sum(own.cost for own in within if not any(own.line in loop for loop in inner))

    def patterns(self, own: Spent, operation: Operation) -> Iterator[Pattern]:
        opcode, modifiers, is_added = operation
        if own.function in self._libraries:
            yield Pattern.LIBRARY
        if opcode in _ACCESSES and {"U8", "S8"} & set(modifiers):
            yield Pattern.BYTES
        if own.line in self._copies:
            yield Pattern.COPY
        elif opcode in _ACCESSES:
            yield from _of_access(own, operation)
        if opcode == "CALL" and own.instruction and own.instruction.opcode == "call":
            yield Pattern.CALLS
        if opcode == "BRA" and not is_added and own.line not in self.backward:
            yield Pattern.BRANCHES
        if opcode.startswith(("ATOM", "RED")) and opcode != "REDUX":
            yield Pattern.RETRIES if {"CAS", "CAST"} & set(modifiers) else Pattern.ATOMICS
        if opcode in ("DADD", "DMUL", "DFMA"):
            yield Pattern.DOUBLES
        if opcode in ("BAR", "SHFL", "MEMBAR", "WARPSYNC"):
            yield Pattern.WAITS
        if instruction := own.instruction:
            if instruction.opcode in ("div", "rem"):
                yield Pattern.DIVISION
            elif isa.computes(instruction) and any(
                re.fullmatch("[sub]64", t) for t in isa.types(instruction)
            ):
                yield Pattern.WIDE


def _of_access(own: Spent, operation: Operation) -> Iterator[Pattern]:
    opcode, tallies = operation.opcode, own.tallies
    if opcode == "LDC":
        is_replayed = tallies["const_addresses"] > _FACTOR * tallies["const_requests"]
        yield Pattern.REPLAYS if is_replayed else Pattern.CONSTANT
    elif tallies["local_requests"]:
        yield Pattern.LOCAL
    elif opcode in ("LDL", "STL"):
        yield Pattern.SPILLS
    elif requests := tallies["global_requests"]:
        yield Pattern.GLOBAL
        if tallies["global_sectors"] >= _SCATTERED_SECTORS * requests:
            yield Pattern.SCATTERED
        is_whole_warp = tallies["threads"] > WARP / 2 * tallies["issues"]
        if tallies["global_sectors"] == requests and is_whole_warp and "_omp_fn" in own.function:
            yield Pattern.ONE_SECTOR
    elif tallies["shared_requests"]:
        if opcode in ("LD", "ST"):
            yield Pattern.GENERIC
        if tallies["shared_wavefronts"] > _FACTOR * tallies["shared_requests"]:
            yield Pattern.CONFLICTS
