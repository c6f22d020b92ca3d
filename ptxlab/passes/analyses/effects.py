"""What each function does with the memory that it can reach, callees included.

An address *escapes* when it goes where `Pointers` cannot follow: into memory, into a narrower register, into
arithmetic that does more than move it, into a comparison that tells where it is, or to code that is not in
the module. An object that has not escaped is touched by its listed accesses only.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from ptxlab.passes.analyses import values
from ptxlab.passes.analyses.pointers import Pointers, Returned, Slot, memory_routine
from ptxlab.passes.analyses.values import LARGE, LOADED, NUMBER, Value
from ptxlab.passes.driver.program import Program
from ptxlab.ptx import Address, Body, Instruction, Name, isa
from ptxlab.ptx.syntax.operands import names

_TAKEN_APART = "its address is taken apart by arithmetic"
_ROUNDS_BEFORE_WIDENING = 3  # a recursive function may move its pointer a little further each round


class Access(NamedTuple):
    """`size` bytes at `address`, or anywhere in its object if that is not exact."""

    at: int  # the place of the instruction in the code
    instruction: Instruction  # the access itself, or the call that leads to it
    address: Value
    size: int
    writer: str  # the function that stores, or empty for a read
    alignment: int  # what the widest instruction involved needs


@dataclass(frozen=True)
class Effect:
    """What a function does through one address. `extent` is None where the offsets are not known."""

    extent: tuple[int, int] | None = (0, 0)
    writer: str = ""
    escape: str = ""
    alignment: int = 1
    spaces: frozenset[str] = frozenset()  # the state spaces that the code takes the address to be in
    compared: frozenset[Slot] = frozenset()  # it escapes unless these arguments point into the same object


@dataclass(frozen=True)
class Summary:
    effects: Mapping[Slot, Effect] = field(default_factory=dict)
    results: Mapping[Slot, Returned] = field(default_factory=dict)


class Effects:
    """One function's accesses and escapes, given `summaries` of its callees. `own` is as for `Pointers`."""

    def __init__(
        self,
        program: Program,
        body: Body,
        summaries: Mapping[str, Summary],
        own: frozenset[int] = frozenset(),
    ) -> None:
        self.body, self.name = body, body.header.name
        calls = program.calls(body)
        self.consulted = {c.target: summaries[c.target] for c in calls.values() if program.callee(c)}
        self.pointers = Pointers(program, body, self.results, own=own)
        self._accesses: dict[int, list[Access]] = defaultdict(list)  # by origin
        self.escapes: dict[int, str] = {}  # by origin, with the reason
        self._spaces: dict[int, set[str]] = defaultdict(set)
        self._compared: dict[int, set[Slot]] = defaultdict(set)
        for at, instruction in body.numbered():
            (self._call if at in calls else self._instruction)(at, instruction)
        for name in self.pointers.named:
            if self.pointers.declared[name].space == "param" and not body.header.is_kernel:
                for holder in self.pointers.slots(Name(name)).values():
                    self._escape(self.pointers.values.get(holder), "its address is stored in memory")
        self._escape(Value(self.pointers.dismantled), _TAKEN_APART)
        self._confine()

    def results(self, call: isa.Call) -> Mapping[Slot, Returned] | None:
        return self.consulted[call.target].results if call.target in self.consulted else None

    def touching(self, origin: int) -> list[Access]:
        return self._accesses.get(origin, [])

    def effect(self, origin: int) -> Effect:
        accesses = self.touching(origin)
        spans = [(a.address.offset, a.address.offset + a.size) for a in accesses]
        extent = (min(low for low, _ in spans), max(high for _, high in spans)) if spans else (0, 0)
        return Effect(
            None if any(access.address.step for access in accesses) else extent,
            min((access.writer for access in accesses if access.writer), default=""),
            self.escapes.get(origin, ""),
            max((access.alignment for access in accesses), default=1),
            frozenset(self._spaces[origin]),
            frozenset(self._compared[origin]),
        )

    def summary(self) -> Summary:
        pointers, header = self.pointers, self.body.header
        slots, results = pointers.pointees, {}
        for position, result in enumerate(header.results):
            for at, holder in pointers.slots(Name(result.name)).items():
                value = Value(LOADED) if result.name in pointers.named else pointers.values.get(holder)
                if value:
                    arguments = [origin for origin in pointers.followed(value) if origin in slots]
                    rest = pointers.blurred(value._replace(origins=value.origins - sum(arguments)))
                    results[position, at] = Returned(rest, frozenset(slots[origin] for origin in arguments))
        return Summary({slot: self.effect(origin) for origin, slot in slots.items()}, results)

    def _escape(self, value: Value | None, reason: str) -> None:
        for origin in values.each_origin(value.addresses if value else 0):
            self.escapes.setdefault(origin, reason)

    def _compare(self, a: Value, b: Value) -> None:
        """Setting an address against anything outside its object tells where it is, if only bit by bit."""
        if not (a.addresses or b.addresses) or values.same_object(a, b):
            return
        left, right = (self.pointers.pointees.get(value.confined().origins) for value in (a, b))
        if left and right and not self.body.header.is_kernel:
            self._compared[a.addresses].add(right)  # only a caller can tell
        else:
            for value in (a, b):
                self._escape(value, "its address is compared with something outside it")

    def _confine(self) -> None:
        """Note that no index, however large, leads out of an object whose address has not escaped."""
        pointers = self.pointers
        callers_own = {} if self.body.header.is_kernel else pointers.pointees
        own = sum(pointers.objects.keys() - self.escapes.keys() - callers_own.keys())
        for name, value in pointers.values.items():
            if value.origins & LARGE and not value.addresses & ~own:
                pointers.values[name] = value.confined()

    def _touch(self, access: Access) -> None:
        for origin in self.pointers.followed(access.address):
            self._accesses[origin].append(access)

    def _tie(self, value: Value, spaces: Iterable[str]) -> None:
        for origin in self.pointers.followed(value):
            self._spaces[origin].update(spaces)

    def _escape_names(self, named: list[str], reason: str) -> None:
        pointers = self.pointers
        for name in named:
            variable = pointers.declared.get(name)
            if name in pointers.wide or variable is None or variable.space != "reg":
                self._escape(pointers.value(Name(name)), reason)

    def _instruction(self, at: int, instruction: Instruction) -> None:
        opcode, pointers = instruction.opcode, self.pointers
        if opcode in ("cvta", "isspacep"):
            self._tie(pointers.of(instruction.operands[-1]), [isa.space(instruction)])
        if opcode in isa.ACCESSES:
            self._access(at, instruction)
        elif not isa.computes(instruction):
            if opcode not in (*isa.BRANCHES, "prefetch"):
                self._escape_names(isa.reads(instruction), f"its address is an operand of {opcode}")
        elif opcode in ("setp", "set"):
            a, b = map(pointers.of, instruction.operands[1:3])
            if instruction.modifiers[0] not in ("eq", "ne"):
                self._compare(a, b)
            elif NUMBER not in (a.origins, b.origins):  # a test for null tells nothing
                self._compare(Value(a.addresses), Value(b.addresses))
        elif opcode != "isspacep":
            target = instruction.operands[0]
            whole = isinstance(target, Name) and target.name in pointers.wide
            if not whole or (opcode == "cvt" and not instruction.modifiers[-1].endswith("64")):
                self._escape_names(isa.reads(instruction), "its address is cut to 32 bits or fewer")
            elif opcode == "sub" and (subtrahend := pointers.of(instruction.operands[2])).addresses:
                self._compare(pointers.of(instruction.operands[1]), subtrahend)

    def _access(self, at: int, instruction: Instruction) -> None:
        pointers = self.pointers
        if (lanes := pointers.slot_lanes(instruction)) is not None:
            for slot, operand, whole in lanes:
                if not whole:
                    value = (
                        pointers.value(operand) if instruction.opcode == "st" else pointers.values.get(slot)
                    )
                    self._escape(value, "its address is cut to 32 bits or fewer")
            return
        writer, width = "" if instruction.opcode in ("ld", "ldu") else self.name, isa.width(instruction)
        for operand in instruction.operands[isa.has_result(instruction) :]:
            if isinstance(operand, Address):
                address = pointers.of(operand).confined()
                self._touch(Access(at, instruction, address, width, writer, width))
                self._tie(address, {isa.space(instruction)} - {"generic"})
            else:
                self._escape_names([name.name for name in names(operand)], "its address is stored in memory")

    def _call(self, at: int, instruction: Instruction) -> None:
        call = isa.Call.of(instruction)
        passed = self.pointers.passed(call)
        for slot, effect in self.callee_effects(call, passed).items():
            value = passed.get(slot, Value(LOADED)).confined()
            for other in effect.compared:
                self._compare(value, passed.get(other, Value(LOADED)))
            if value.addresses:
                self._tie(value, effect.spaces)
                if effect.escape:
                    self._escape(value, effect.escape)
                if effect.extent != (0, 0):
                    low, high = effect.extent or (0, 0)
                    address = value.shifted(low) if effect.extent else Value(value.origins)
                    self._touch(Access(at, instruction, address, high - low, effect.writer, effect.alignment))

    def callee_effects(self, call: isa.Call, passed: Mapping[Slot, Value]) -> Mapping[Slot, Effect]:
        known = self.consulted.get(call.target, Summary()).effects
        if routine := memory_routine(call):
            size = passed.get((2, 0), Value(NUMBER))
            extent = None if size.number is None else (0, size.number)
            self._escape(size, _TAKEN_APART)
            return {
                slot: Effect(extent, writer, spaces=known.get(slot, Effect()).spaces)
                for slot, writer in (((0, 0), routine), ((1, 0), ""))
            }
        if call.target in self.consulted:
            return known
        callee = "an indirect call" if call.prototype else f"{call.target}, which is not defined here"
        return dict.fromkeys(passed, Effect(escape=f"its address goes to {callee}"))


def analyse(program: Program) -> dict[str, Effects]:
    """The effects of every function. Recursive ones start from doing nothing and grow until they settle."""
    order = program.callees_first()
    summaries = {body.header.name: Summary() for body in order}
    found: dict[str, Effects] = {}
    rounds: Counter[str] = Counter()

    def is_current(effects: Effects | None) -> bool:
        return effects is not None and all(summaries.get(name) == s for name, s in effects.consulted.items())

    while stale := [body for body in order if not is_current(found.get(body.header.name))]:
        for body in stale:
            name = body.header.name
            found[name] = program.fact(
                body, "effects", partial(Effects, program, body, summaries), is_current
            )
            rounds[name] += 1
            summary = found[name].summary()
            widen = rounds[name] > _ROUNDS_BEFORE_WIDENING
            summaries[name] = _widened(summaries[name], summary) if widen else summary
    return found


def _widened(old: Summary, new: Summary) -> Summary:
    """A summary that covers both, and that can grow only a few more times."""
    effects, results = dict(old.effects), dict(old.results)
    for slot, effect in new.effects.items():
        before = effects.get(slot, effect)
        extent = effect.extent if effect.extent == before.extent else None
        writer, escape = before.writer or effect.writer, before.escape or effect.escape
        alignment = max(before.alignment, effect.alignment)
        spaces, compared = before.spaces | effect.spaces, before.compared | effect.compared
        effects[slot] = Effect(extent, writer, escape, alignment, spaces, compared)
    for slot, returned in new.results.items():
        earlier = results.get(slot, returned)
        value = values.join(earlier.value, returned.value)
        results[slot] = Returned(value, earlier.arguments | returned.arguments)
    return Summary(effects, results)
