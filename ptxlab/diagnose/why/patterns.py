"""What the slower row does that the faster does not, from the machine instructions that each issues."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum

from ptxlab.diagnose.lines.spending import Operation, Spending, Spent
from ptxlab.diagnose.why.gap import Gap, is_gcc_openmp, is_libgomp, libgomp_cost
from ptxlab.display.words import listed
from ptxlab.hosting.cards import WARP
from ptxlab.passes.analyses.traffic import traffic
from ptxlab.passes.analyses.uniform import in_simd
from ptxlab.pipeline.lines.locations import Place
from ptxlab.ptx import Body, Instruction, Label, isa
from ptxlab.toolchains.names import source_name

_MOST_PATTERNS = 3
# A pattern is named where the slower row has this many times as much of it, for this share of its cost.
_FACTOR, _SHARE = 1.5, 0.02
_ACCESSES = frozenset({"LD", "ST", "LDG", "STG", "LDL", "STL", "LDS", "STS", "LDC"})
_SCATTERED_SECTORS = 16  # in one request; 32 lanes of consecutive doubles take 8
_NO_SIMD = "GCC has made no simd loop, so each iteration gets a whole warp: 32 lanes do the work of one."


class Pattern(Enum):
    """Each has its sentence, and the name of what is counted."""

    COPY = "Every thread copies a parameter to local memory", "instructions"
    SPILLS = "ptxas runs out of registers, or saves them around calls, in local memory", "accesses"
    LOCAL = "Values stay in local memory and not in registers", "accesses"
    RUNTIME = "GCC's runtime library does the work of starting teams and threads", "instructions"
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
    in_libraries: float = 0  # of the count
    places: defaultdict[Place | None, float] = field(default_factory=lambda: defaultdict(float))
    functions: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))


def patterns(gap: Gap) -> list[str]:
    """Sentences, with the pattern that costs most first, and then what holds for the rows as wholes."""
    slow, fast = _amounts(gap.slow), _amounts(gap.fast)

    def extra_cost(pattern: Pattern) -> float:
        """The cost of its lines, for the part of the pattern that the faster row does without."""
        return slow[pattern].cost * (1 - fast[pattern].count / slow[pattern].count)

    # A warp that does one iteration's work does more of everything, which is then no cause of its own.
    lone = [] if _lacks_simd(gap.fast) else _lacks_simd(gap.slow)
    factor = _FACTOR * WARP if lone else _FACTOR
    more = [pattern for pattern, own in slow.items() if own.count > factor * fast[pattern].count]
    named = sorted((p for p in more if extra_cost(p) > _SHARE * gap.slow.cost), key=extra_cost, reverse=True)
    found = [_sentence(gap, p, slow[p], fast[p]) for p in named[:_MOST_PATTERNS]]
    if lone:
        first = int(libgomp_cost(gap.slow) > sum(own.cost for own in lone))
        subject = gap.slow.subject
        has_collapse = any(b"collapse" in text.lower() for text in subject.benchmark.sources.files.values())
        is_ignored = has_collapse and subject.row.result.compiler.startswith("GCC 12")
        found.insert(first, _NO_SIMD + " GCC 12 ignores simd under collapse." * is_ignored)
    return [*found, *_wholes(gap)]


def _lacks_simd(row: Spending) -> list[Spent]:
    """The user's lines in a row's dearest kernel, if that is GCC's OpenMP code and has no simd loop."""
    if not is_gcc_openmp(row.subject):
        return []
    kernels: defaultdict[str, list[Spent]] = defaultdict(list)
    for own in row.spent:
        kernels[own.kernel].append(own)
    dearest = max(kernels.values(), key=lambda lines: sum(own.cost for own in lines))
    outlined = {own.function for own in dearest if "_omp_fn" in own.function and own.reached}
    if any(in_simd(Body.of(row.module.function(name))) for name in outlined if name != dearest[0].kernel):
        return []
    return [own for own in dearest if own.function and not is_libgomp(own.function)]


def _unit(row: Spending) -> int:
    """A program's compiler chooses how many warps do the work, so its counts are for the whole run."""
    return 1 if row.subject.benchmark.program else row.warps


def _against(gap: Gap, slow: float, fast: float, noun: str) -> str:
    scope = "in the whole run" if gap.slow.subject.benchmark.program else "per warp"
    return f"{_count(slow)} {noun} {scope} against {_count(fast)}"


def _count(value: float) -> str:
    if value >= 1e6:
        return f"{value / 1e6:,.{0 if value >= 1e8 else 1}f} million"
    return f"{value:,.{1 if 0 < value < 10 else 0}f}"


def _sentence(gap: Gap, pattern: Pattern, slow: _Amount, fast: _Amount) -> str:
    text, noun = pattern.value
    if pattern in (Pattern.LIBRARY, Pattern.RUNTIME):
        busiest = sorted(slow.functions, key=lambda name: -slow.functions[name])[:2]
        text += f", chiefly {listed(map(source_name, busiest))}"
    if pattern is Pattern.RUNTIME and not fast.count:  # clang's runtime is inlined, so it has no count
        return f"{text}: {_count(slow.count)} {noun}, and {slow.cost / gap.slow.cost:.0%} of the cost."
    place = max(slow.places, key=lambda place: slow.places[place] - fast.places[place])
    where = f", most at {place}" if place else ""
    if pattern not in (Pattern.LIBRARY, Pattern.RUNTIME) and slow.in_libraries > slow.count / 2:
        where = ", most in library code" + (f" that {place} calls" if place else "")
    return f"{text}: {_against(gap, slow.count, fast.count, noun)}{where}."


def _wholes(gap: Gap) -> Iterator[str]:
    slow, fast = gap.slow, gap.fast
    issued = [sum(sum(own.issued.values()) for own in row.spent) / _unit(row) for row in (slow, fast)]
    yield f"The slower row issues {_against(gap, issued[0], issued[1], 'machine instructions')}."
    needs = [row.subject.row.result.figures.resources for row in (slow, fast)]
    if needs[0] and needs[1] and slow.resident < fast.resident and next(iter(slow.limits)) == "latency":
        yield (
            f"A multiprocessor holds {slow.resident} of its warps against {fast.resident}, with "
            f"{needs[0].registers} registers a thread against {needs[1].registers}."
        )
    if slow.warps > _FACTOR * fast.warps or fast.warps > _FACTOR * slow.warps:
        yield f"The slower row launches {_count(slow.warps)} warps against {_count(fast.warps)}."


def _amounts(row: Spending) -> defaultdict[Pattern, _Amount]:
    amounts: defaultdict[Pattern, _Amount] = defaultdict(_Amount)
    facts = _Facts(row)
    for own in row.spent:
        counts: defaultdict[Pattern, float] = defaultdict(float)
        # A line's accesses share its cost, so that a rare spill on a hot line is not blamed for all of it.
        accesses = sum(times for operation, times in own.issued.items() if operation.opcode in _ACCESSES)
        shares: defaultdict[Pattern, float] = defaultdict(float)
        for operation, times in own.issued.items():
            for pattern in facts.patterns(own, operation):
                counts[pattern] += times / _unit(row)
                shares[pattern] += times / accesses if operation.opcode in _ACCESSES else 1
        # ptxas may unroll a loop in part, and what it then spends on the count is the loop's doing too.
        if own.line in facts.backward and own.reached and own.function not in facts.libraries:
            counts[Pattern.LOOP] = own.reached / _unit(row)
        for pattern, count in counts.items():
            amount = amounts[pattern]
            amount.count += count
            amount.in_libraries += count if own.function in facts.libraries else 0
            amount.cost += (
                facts.loop_cost(own) if pattern is Pattern.LOOP else own.cost * min(shares[pattern], 1)
            )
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
        self.libraries = {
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
        # What libgomp does inside is no separate cause, and nothing that the user's compilation could change.
        if self._row.subject.benchmark.program and is_libgomp(own.function):
            yield Pattern.RUNTIME
            return
        if own.function in self.libraries:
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
    if own.instruction and own.instruction.opcode in ("atom", "red") and opcode != "LDC":
        # ptxas gives an atomic on a generic address a path for each space, with loads and stores of its own.
        yield from [Pattern.GENERIC] if isa.space(own.instruction) == "generic" else []
    elif opcode == "LDC":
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
    elif tallies["shared_requests"]:
        if opcode in ("LD", "ST"):
            yield Pattern.GENERIC
        if tallies["shared_wavefronts"] > _FACTOR * tallies["shared_requests"]:
            yield Pattern.CONFLICTS
