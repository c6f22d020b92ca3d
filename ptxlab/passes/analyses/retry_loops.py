"""Loops that do nothing but repeat a compare-and-swap until no other thread has come between.

    $L1: add.f64 %new, %old, %x;                      the attempt
         atom.cas.b64 %seen, [%a], %old, %new;
         setp.ne.u64 %failed, %old, %seen;            the verdict
         @!%failed bra $L2;
         mov.u64 %old, %seen;                         the way back
         bra $L1;

Each register is followed as a *term*: its name when the round began, a literal, or an instruction's result.
"""

from collections.abc import Container
from dataclasses import dataclass

from ptxlab.passes.analyses import neutering
from ptxlab.ptx import Body, Group, Instruction, Name, Operand, isa
from ptxlab.ptx.flow.blocks import BasicBlock
from ptxlab.ptx.syntax.operands import names

NO_INSTRUCTION = "no one atomic instruction computes its new value"
_NO_LOOP = "it is not in a loop that only retries it"
_DOES_MORE = "its loop does more than retry it"
_SEEN = "what the compare-and-swap found"
_CLOCKS = ("%clock", "%globaltimer", "%pm")
_LONGEST_WAY = 12  # blocks


@dataclass(frozen=True)
class Result:
    at: int
    sources: tuple["Term", ...]


Term = str | Result


@dataclass(frozen=True)
class Round:
    """The places that one failed round goes through, and the block that follows a round that succeeds.

    `shuffles` is how uniform SIMT hands the outcome to the other lanes. In a round that `is_neutered`, other
    threads wait for the verdict at barriers.
    """

    attempt: list[int]
    swap: int
    shuffles: list[int]
    verdict: list[int]
    branch: int
    way_back: list[int]
    exit: int
    exit_is_taken: bool
    owns_way_back: bool
    is_neutered: bool


@dataclass(frozen=True)
class RetryLoop:
    """The instruction at `update` makes the new value of the register `old` and a fixed `operand`."""

    round: Round
    update: int
    old: str
    operand: Operand
    old_is_first: bool


def retry_loop(body: Body, blocks: list[BasicBlock], swap: int) -> RetryLoop | str:
    """The loop around the compare-and-swap at a place, or why there is none."""
    cas, round = body.instruction(swap), _round(body, blocks, swap)
    if round is None:
        return _NO_LOOP
    if cas.guard and not round.shuffles:
        return "it has a guard"
    seen, address, expected, desired = cas.operands[:4]
    terms = _Terms(body)
    if not terms.run(round.attempt):
        return _DOES_MORE
    old, new = terms.of(expected), terms.of(desired)
    if not isinstance(old, str) or not isinstance(new, Result) or len(new.sources) != 2:
        return NO_INSTRUCTION
    others = [source for source in new.sources if source != old]
    fixed = [*others, *map(terms.of, names(address))]
    if len(others) != 1 or any(_depends(term, old) for term in fixed):
        return NO_INSTRUCTION
    terms.known[str(seen)] = _SEEN
    if not terms.run(round.verdict, round.is_neutered):
        return _DOES_MORE
    branch = body.instruction(round.branch)
    if not _tells_failure(body, terms.of(str(branch.guard)), old, round.exit_is_taken == branch.negated):
        return _NO_LOOP
    leftovers = _written(body, round.way_back) - terms.known.keys()  # what the last round does not overwrite
    if not terms.run(round.way_back, round.is_neutered) or terms.known.get(old) != _SEEN:
        return _DOES_MORE
    carried = (terms.incoming | {cas.guard}) & (terms.known.keys() | _written(body, round.shuffles))
    if not carried | leftovers <= {old}:
        return _DOES_MORE
    is_first = new.sources[0] == old
    return RetryLoop(round, new.at, old, body.instruction(new.at).operands[2 if is_first else 1], is_first)


def _round(body: Body, blocks: list[BasicBlock], swap: int) -> Round | None:
    home = next(number for number, block in enumerate(blocks) if block.start <= swap < block.stop)
    idle = _idle_before(body, blocks, home)
    onwards = _straight(blocks, home, home, idle)
    last = blocks[onwards[-1]]
    if len(last.successors) != 2 or last.instructions[-1].opcode != "bra":
        return None
    ways = {after: [] if after == home else _straight(blocks, after, home, idle) for after in last.successors}
    ways = {after: way for after, way in ways.items() if not way or _next(blocks, way[-1], idle) == home}
    if len(ways) != 1:
        return None
    ((again, way),) = ways.items()
    if onwards[1:] and not idle:
        return None
    *places, branch = _places(body, blocks, onwards)
    cas, following = body.instruction(swap), places[places.index(swap) + 1 :]
    shuffles = _shuffles(body, cas, following) if cas.guard else []
    (exit,) = set(last.successors) - {again}
    return Round(
        places[: places.index(swap)], swap, shuffles, following[len(shuffles) :], branch,
        _places(body, blocks, way), exit, exit == last.successors[0],
        all(len(blocks[number].predecessors) == 1 for number in way), bool(onwards[1:]),
    )  # fmt: skip


def _idle_before(body: Body, blocks: list[BasicBlock], number: int) -> set[str]:
    """The neutering predicates that keep other threads out of a block."""
    known, found = neutering.idle_predicates(body), set[str]()
    while blocks[number].predecessors == [number - 1] and _next(blocks, number - 1, known) == number:
        if len(blocks[number := number - 1].successors) != 2:
            break
        found.add(str(blocks[number].instructions[-1].guard))
    return found


def _next(blocks: list[BasicBlock], number: int, idle: Container[str]) -> int | None:
    """The block that certainly follows one, for a thread in which the `idle` predicates are false."""
    block = blocks[number]
    if len(block.successors) == 2 and (last := block.instructions[-1]).opcode == "bra":
        return block.successors[1] if last.guard in idle and not last.negated else None
    return block.successors[0] if len(block.successors) == 1 else None


def _straight(blocks: list[BasicBlock], start: int, stop: int, idle: Container[str]) -> list[int]:
    way = [start]
    while (after := _next(blocks, way[-1], idle)) is not None and after != stop and len(way) < _LONGEST_WAY:
        way.append(after)
    return way


def _places(body: Body, blocks: list[BasicBlock], way: list[int]) -> list[int]:
    return [at for number in way for at, _ in body.numbered(blocks[number].start, blocks[number].stop)]


def _written(body: Body, places: list[int]) -> set[str]:
    return {name for at in places for name in isa.writes(body.instruction(at))}


class _Terms:
    """`incoming` has the names that were read before anything here assigned them."""

    def __init__(self, body: Body) -> None:
        self._body = body
        self.known: dict[str, Term] = {}
        self.incoming: set[str] = set()

    def of(self, operand: Operand | str) -> Term:
        if (name := str(operand)) not in self.known:
            self.incoming.add(name)
        return self.known.get(name, name)

    def run(self, places: list[int], broadcasts: bool = False) -> bool:
        """False if some instruction does more than compute. Branches are those that lead along `places`."""
        for at in places:
            instruction = self._body.instruction(at)
            if broadcasts and (copy := neutering.as_seen_by_the_first(instruction)):
                self.known |= {copy[0]: self.of(copy[1])} if copy[0] else {}
            elif _is_plain(instruction):
                sources = tuple(map(self.of, instruction.operands[1:]))
                # A literal's meaning depends on its type, so only a register is copied.
                copies = instruction.opcode == "mov" and str(instruction.operands[1]) in self._body.variables
                self.known[str(instruction.operands[0])] = sources[0] if copies else Result(at, sources)
            elif instruction.opcode != "bra":
                return False
        return True


def _is_plain(instruction: Instruction) -> bool:
    simple = not any(isinstance(o, Group) or (isinstance(o, Name) and o.suffix) for o in instruction.operands)
    computes = isa.computes(instruction) and isa.is_pure(instruction) and not instruction.guard
    timed = any(name.startswith(_CLOCKS) for name in isa.reads(instruction))
    return computes and simple and not timed and isinstance(instruction.operands[0], Name)


def _depends(term: Term, name: str) -> bool:
    return term == name if isinstance(term, str) else any(_depends(source, name) for source in term.sources)


def _shuffles(body: Body, cas: Instruction, following: list[int]) -> list[int]:
    """The guarded instructions that give every lane the master's result: one word, or two halves."""
    code, seen = [body.instruction(at) for at in following[:4]], cas.operands[0]
    if code and _shuffles_in_place(code[0], seen):
        return following[:1]
    if len(code) < 4 or len({(i.guard, i.negated) for i in code}) != 1:
        return []
    split, low, high, join = code
    halves = split.operands[0]
    if not (split.mnemonic == join.mnemonic == "mov.b64" and isinstance(halves, Group)):
        return []
    whole = split.operands == (halves, seen) and join.operands == (seen, halves) and len(halves.items) == 2
    return following[:4] if whole and all(map(_shuffles_in_place, (low, high), halves.items)) else []


def _shuffles_in_place(instruction: Instruction, register: Operand) -> bool:
    is_broadcast = instruction.opcode == "shfl" and "idx" in instruction.modifiers
    return is_broadcast and bool(instruction.guard) and instruction.operands[:2] == (register, register)


def _tells_failure(body: Body, condition: Term, old: str, retries_if: bool) -> bool:
    """Whether the loop goes round again exactly when memory did not hold the bits of the old value."""
    if not isinstance(condition, Result):
        return False
    test, word = body.instruction(condition.at), condition.sources[0]
    if test.mnemonic == "setp.ne.u32" and condition.sources[1] == "0" and isinstance(word, Result):
        # A predicate is broadcast as a word.
        is_predicate = body.instruction(word.at).opcode == "selp" and word.sources[:2] == ("1", "0")
        return is_predicate and _tells_failure(body, word.sources[2], old, retries_if)
    if set(condition.sources) != {old, _SEEN}:
        return False
    relation = "ne" if retries_if else "eq"
    return test.opcode == "setp" and test.modifiers[0] == relation and test.modifiers[-1][0] in "bsu"
