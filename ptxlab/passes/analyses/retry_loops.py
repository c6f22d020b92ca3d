"""Loops that do nothing but repeat a compare-and-swap until no other thread has come between.

    $L1: add.f64 %new, %old, %x;                      the attempt
         atom.cas.b64 %seen, [%a], %old, %new;
         setp.ne.u64 %failed, %old, %seen;            the verdict
         @!%failed bra $L2;
         mov.u64 %old, %seen;                         the way back
         bra $L1;

Each register is followed as a *term*: its name when the round began, a literal, or an instruction's result.
"""

from dataclasses import dataclass

from ptxlab.ptx import Body, Group, Instruction, Name, Operand, isa
from ptxlab.ptx.flow.blocks import BasicBlock
from ptxlab.ptx.syntax.operands import names

_NO_LOOP = "it is not in a loop that only retries it"
_SEEN = "what the compare-and-swap found"
_CLOCKS = ("%clock", "%globaltimer", "%pm")
_LONGEST_WAY_BACK = 3  # blocks


@dataclass(frozen=True)
class Result:
    at: int
    sources: tuple["Term", ...]


Term = str | Result


@dataclass(frozen=True)
class RetryLoop:
    """All but `old`, `operand` and `exit` are places in the code.

    `update` computes the new value from the register `old` and from `operand`, which is the same in every
    round. `shuffles` is how uniform SIMT hands the outcome to the other lanes. `exit` is a block.
    """

    attempt: list[int]
    update: int
    swap: int
    shuffles: list[int]
    verdict: list[int]
    branch: int
    way_back: list[int]
    old: str
    operand: Operand
    old_is_first: bool
    exit: int


def retry_loop(body: Body, blocks: list[BasicBlock], number: int, swap: int) -> RetryLoop | str:
    """The loop around the compare-and-swap at a place in a block, or why there is none."""
    block, cas = blocks[number], body.instruction(swap)
    *places, branch = (at for at, _ in body.numbered(block.start, block.stop))
    ways = {
        after: path for after in block.successors if (path := _way_back(blocks, after, number)) is not None
    }
    if body.instruction(branch).opcode != "bra" or len(block.successors) != 2 or len(ways) != 1:
        return _NO_LOOP
    ((again, path),) = ways.items()
    attempt, following = [at for at in places if at < swap], [at for at in places if at > swap]
    shuffles = _shuffles(body, cas, following) if cas.guard else []
    if cas.guard and not shuffles:
        return "it has a guard"
    verdict = following[len(shuffles) :]
    way_back = [at for n in path for at, _ in body.numbered(blocks[n].start, blocks[n].stop)]
    moves = [at for at in way_back if body.instruction(at).opcode != "bra"]
    if not all(_is_plain(body.instruction(at)) for at in (*attempt, *verdict, *moves)):
        return "its loop does more than retry it"

    seen, address, expected, desired = cas.operands[:4]
    terms = _Terms(body)
    terms.run(attempt)
    old, new = terms.of(expected), terms.of(desired)
    if not isinstance(old, str) or not isinstance(new, Result) or len(new.sources) != 2:
        return "no one atomic instruction computes its new value"
    others = [source for source in new.sources if source != old]
    fixed = [*others, *(terms.of(name) for name in names(address)), cas.guard or ""]
    if len(others) != 1 or any(_depends(term, old) for term in fixed):
        return "no one atomic instruction computes its new value"
    terms.known[str(seen)] = _SEEN
    terms.run(verdict)
    retries_if = (again == block.successors[0]) != body.instruction(branch).negated
    if not _tells_failure(body, terms.of(Name(str(body.instruction(branch).guard))), old, retries_if):
        return _NO_LOOP
    terms.run(moves)
    shuffled = {name for at in shuffles for name in isa.writes(body.instruction(at))}
    carried = terms.incoming & (terms.known.keys() | shuffled)
    leftovers = {name for at in moves for name in isa.writes(body.instruction(at))}
    if terms.known.get(old) != _SEEN or not carried | leftovers <= {old} or shuffled & set(map(str, fixed)):
        return "its loop does more than retry it"

    is_first = new.sources[0] == old
    operand = body.instruction(new.at).operands[2 if is_first else 1]
    (exit,) = set(block.successors) - {again}
    private = way_back if all(len(blocks[n].predecessors) == 1 for n in path) else []
    return RetryLoop(attempt, new.at, swap, shuffles, verdict, branch, private, old, operand, is_first, exit)


class _Terms:
    """`incoming` has the names that were read before anything here assigned them."""

    def __init__(self, body: Body) -> None:
        self._body = body
        self.known: dict[str, Term] = {}
        self.incoming: set[str] = set()

    def of(self, operand: Operand) -> Term:
        if (name := str(operand)) not in self.known:
            self.incoming.add(name)
        return self.known.get(name, name)

    def run(self, places: list[int]) -> None:
        for at in places:
            instruction = self._body.instruction(at)
            sources = tuple(map(self.of, instruction.operands[1:]))
            # A literal's meaning depends on its type, so only a register is copied.
            copies = instruction.opcode == "mov" and str(instruction.operands[1]) in self._body.variables
            self.known[str(instruction.operands[0])] = sources[0] if copies else Result(at, sources)


def _is_plain(instruction: Instruction) -> bool:
    simple = not any(isinstance(o, Group) or (isinstance(o, Name) and o.suffix) for o in instruction.operands)
    computes = isa.computes(instruction) and isa.is_pure(instruction) and not instruction.guard
    timed = any(name.startswith(_CLOCKS) for name in isa.reads(instruction))
    return computes and simple and not timed and isinstance(instruction.operands[0], Name)


def _depends(term: Term, name: str) -> bool:
    return term == name if isinstance(term, str) else any(_depends(source, name) for source in term.sources)


def _way_back(blocks: list[BasicBlock], start: int, header: int) -> list[int] | None:
    """The blocks that lead from one straight to the loop's header."""
    path: list[int] = []
    while start != header:
        if len(blocks[start].successors) != 1 or len(path) == _LONGEST_WAY_BACK:
            return None
        path.append(start)
        start = blocks[start].successors[0]
    return path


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
    if not isinstance(condition, Result) or set(condition.sources) != {old, _SEEN}:
        return False
    test = body.instruction(condition.at)
    relation = "ne" if retries_if else "eq"
    return test.opcode == "setp" and test.modifiers[0] == relation and test.modifiers[-1][0] in "bsu"
