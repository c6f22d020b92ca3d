"""Where each 64-bit register of one function may point.

The analysis ignores the order of instructions: a register's value is the join of all that is assigned to it.
That loses little on compilers' output, where few registers are assigned twice. Arguments and results that
travel in `.param` variables are followed as *slots* of eight bytes, named `variable@offset`.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

from ptxlab.passes.analyses import soft_stack, transfer, values
from ptxlab.passes.analyses.values import FIRST_OBJECT, GLOBAL, LARGE, LOADED, NUMBER, SPACE_BITS, Value
from ptxlab.passes.driver.program import CLONE_MARK, Program
from ptxlab.ptx import Address, Body, Instruction, Name, Number, Operand, Operation, Variable, isa
from ptxlab.ptx.syntax.operands import constant, names
from ptxlab.ptx.types import POINTER_BYTES

Slot = tuple[int, int]  # a parameter's or a result's position, and an offset in it
Rule = Callable[[], "Value | None"]

MEMORY_ROUTINES = ("memcpy", "memmove", "memset")


@dataclass(frozen=True)
class Object:
    """A variable, or what an argument points to: then the name starts with `*` and the space is not known.

    Nor is that of a frame on the soft stack, which is local within a simd loop and global elsewhere.
    """

    name: str
    space: str
    alignment: int


@dataclass(frozen=True)
class Returned:
    """A result in terms that a caller understands: `value`, where it may also be one of `arguments`."""

    value: Value
    arguments: frozenset[Slot] = frozenset()


_RETURNS_FIRST_ARGUMENT = {(0, 0): Returned(Value(0, 0, 0), frozenset({(0, 0)}))}


def memory_routine(call: isa.Call) -> str | None:
    """C reserves these names, and compilers call them unasked, so their meaning is known."""
    name = call.target.partition(CLONE_MARK)[0]
    return name if name in MEMORY_ROUTINES and len(call.arguments) == 3 else None


class Pointers:
    """`arguments` gives parameters' values. Without it, each one of a `.func` is an object of its own.

    `results` tells what a callee returns, or None where it is unknown. `sealed` promises that only global
    addresses are ever in memory. `own` names kernel parameters to follow as objects too.
    """

    def __init__(
        self,
        program: Program,
        body: Body,
        results: Callable[[isa.Call], Mapping[Slot, Returned] | None],
        arguments: Mapping[Slot, Value] | None = None,
        sealed: bool = False,
        own: frozenset[int] = frozenset(),
    ) -> None:
        header = body.header
        self.body = body
        self.declared = body.declared()
        self.wide = {
            n for n, v in self.declared.items() if (v.space, v.size, v.vector) == ("reg", POINTER_BYTES, 1)
        }
        self.values: dict[str, Value] = {}
        self.objects: dict[int, Object] = {}
        self.named: dict[str, int] = {}  # the origin of each variable whose address is used
        self.soft_frames: dict[soft_stack.Frame, int] = {}  # and of each frame on GCC's soft stack
        self.pointees: dict[int, Slot] = {}  # the origins that stand for what an argument points to
        self.dismantled = 0  # the origins of the addresses that go into arithmetic which is not followed
        self._sealed = sealed
        self._outer, self._results, self._arguments, self._own = program.variables, results, arguments, own
        self._loaded = Value(GLOBAL if sealed else LOADED)
        self._positions = {v.name: position for position, v in enumerate(header.params)}
        self._rules: list[tuple[str, Rule]] = []
        self._users: dict[str, list[int]] = defaultdict(list)
        self._narrow: dict[str, Instruction | None] = {}  # a narrow register's only definition
        for parameter in header.params:
            if parameter.name in self.wide:
                self._receive(parameter.name, parameter.name, 0)
        calls = program.calls(body)
        prologues = self._soft_frames() if soft_stack.POINTERS in program.variables else set()
        for at, instruction in body.numbered():
            if at in calls:
                self._call(calls[at])
            elif at not in prologues:
                self._instruction(instruction)
        self._solve()
        self._rules.clear()  # they refer back to this object, which could then only go in a collection

    def value(self, operand: Operand) -> Value | None:
        """None while nothing is known to reach a register."""
        if isinstance(operand, Name):
            name = operand.name
            if name in self.wide:
                return self.values.get(name)
            variable = self.declared.get(name) or self._outer.get(name)
            if variable is None:  # a special register, or a function
                return Value(NUMBER)
            return self._narrow_value(name) if variable.space == "reg" else self._symbol(variable)
        if isinstance(operand, Address):
            base = self.value(operand.base) if operand.base else self._loaded
            return base and base.shifted(operand.offset)
        if isinstance(number := constant(operand), int):
            return values.literal(number)
        if isinstance(operand, Number):
            return Value(NUMBER)
        if isinstance(operand, Operation) and operand.operator == "+" and len(operand.items) == 2:
            left, right = map(self.value, operand.items)
            return left and right and values.add(left, right)
        return self._lose(Instruction("", (), (Name("_"), *names(operand))))

    def of(self, operand: Operand) -> Value:
        return self.value(operand) or Value(NUMBER)

    def slots(self, operand: Operand) -> dict[int, str]:
        """What holds each eight bytes of an argument or a result, by offset."""
        variable = self.declared.get(str(operand))
        if variable and variable.space == "param":
            return {at: self._slot(variable.name, at) for at in range(0, variable.size - 7, POINTER_BYTES)}
        return {0: str(operand)} if str(operand) in self.wide else {}

    def passed(self, call: isa.Call) -> dict[Slot, Value]:
        """The value in each slot of a call's arguments."""
        passed = {}
        for position, argument in enumerate(call.arguments):
            for at, holder in self.slots(argument).items():
                passed[position, at] = self.values.get(holder, Value(NUMBER))
            if str(argument) not in self.declared:
                passed[position, 0] = self.of(argument)
        return passed

    def slot_lanes(self, access: Instruction) -> Iterator[tuple[str, Operand, bool]] | None:
        """For an access to a `.param` variable by name: each lane's slot and operand, and if it fills it."""
        address = isa.address(access)
        variable = self.declared.get(address.base.name) if address and address.base else None
        if not (address and variable and variable.space == "param" and access.opcode in ("ld", "st")):
            return None
        name, data = variable.name, isa.lanes(access)[1]
        size = isa.width(access) // len(data)
        return (
            (self._slot(name, at - at % POINTER_BYTES), operand, size == POINTER_BYTES)
            for lane, operand in enumerate(data)
            for at in range(address.offset + lane * size, address.offset + (lane + 1) * size, POINTER_BYTES)
        )

    def is_incoming(self, found: Object) -> bool:
        """Whether an object is a parameter or what one points to, and not a frame or a call's result."""
        return found.name.lstrip("*") in self._positions

    def alignment(self, value: Value) -> int:
        return min([value.alignment, *(self.objects[bit].alignment for bit in self.followed(value))])

    def followed(self, value: Value) -> Iterator[int]:
        """The origins of a value that are `objects`."""
        return values.each_origin(value.origins & -FIRST_OBJECT)

    def blurred(self, value: Value) -> Value:
        """A value with its objects replaced by their spaces, which other functions understand too."""
        origins, step = value.origins % FIRST_OBJECT, value.step
        for bit in self.followed(value):
            origins |= SPACE_BITS.get(self.objects[bit].space, LOADED)
            step |= self.objects[bit].alignment
        return values.make(origins, value.offset, step, value.bits)

    def space(self, value: Value) -> str | None:
        """The one state space that an address is in. A small number among its origins is a null pointer."""
        origins = self.blurred(value).origins
        if self._sealed and not (origins & NUMBER and value.addresses):  # a large number is a global address
            origins &= ~LARGE
        origins &= ~NUMBER
        return (
            "global" if origins == GLOBAL else next((s for s, b in SPACE_BITS.items() if b == origins), None)
        )

    def _object(self, described: Object) -> int:
        bit = FIRST_OBJECT << len(self.objects)
        self.objects[bit] = described
        return bit

    def _soft_frames(self) -> set[int]:
        """Make an object of each, and return the places of their prologues. The new top lies outside."""
        for frame in soft_stack.intact_frames(self.body):
            origin = self.soft_frames[frame] = self._object(Object(frame.register, "", soft_stack.ALIGNMENT))
            self._rule(frame.register, [], partial(Value, origin, 0, 0))
            if (last := self.body.instruction(frame.steps[-1])).opcode == "sub" and frame.steps[1:]:
                self._assign(str(last.operands[0]), None)
        return {at for frame in self.soft_frames for at in frame.steps}

    def _symbol(self, variable: Variable) -> Value:
        if variable.space not in ("local", "param") or variable.name not in self.declared:
            return values.make(SPACE_BITS.get(variable.space, GLOBAL), 0, variable.alignment)
        if variable.name not in self.named:
            # Taking the address of a .func's parameter moves it to the stack.
            space = variable.space if self.body.header.is_kernel else "local"
            self.named[variable.name] = self._object(Object(variable.name, space, variable.alignment))
        return Value(self.named[variable.name], 0, 0)

    def _narrow_value(self, name: str) -> Value:
        """A narrow register holds no address. Scaling by a literal still shows in its low bits."""
        if self.declared[name].size > POINTER_BYTES:  # a vector, in which a whole address may hide
            return self._loaded
        source = self._narrow.get(name)
        factor = constant(source.operands[-1]) if source else None
        if source and isinstance(factor, int) and "hi" not in source.modifiers:
            if source.opcode == "mov" and 0 <= factor < 1 << 7:  # the same under any extension
                return values.literal(factor)
            if source.opcode in ("shl", "mul"):
                return values.make(NUMBER, 0, 1 << factor % 64 if source.opcode == "shl" else abs(factor))
        return Value(NUMBER)

    def _slot(self, variable: str, offset: int) -> str:
        holder = f"{variable}@{offset}"
        if variable in self._positions and holder not in self.values:
            self._receive(holder, variable, offset)
        return holder

    def _receive(self, holder: str, parameter: str, offset: int) -> None:
        slot, kernel = (self._positions[parameter], offset), self.body.header.is_kernel
        if self.declared[parameter].size < offset + POINTER_BYTES:
            self.values[holder] = Value(NUMBER)
        elif slot[0] in self._own or (self._arguments is None and not kernel):
            origin = self._object(Object(f"*{parameter}", "", 1))
            self.values[holder], self.pointees[origin] = Value(origin, 0, 0), slot
        else:  # the host has only global addresses to give to a kernel
            self.values[holder] = (self._arguments or {}).get(slot, Value(GLOBAL) if kernel else self._loaded)

    def _rule(self, target: str, sources: list[str], rule: Rule) -> None:
        for source in sources:
            self._users[source].append(len(self._rules))
        self._rules.append((target, rule))

    def _instruction(self, instruction: Instruction) -> None:
        lanes = self.slot_lanes(instruction) if "param" in instruction.mnemonic else None
        for slot, operand, whole in lanes or ():
            if instruction.opcode == "st":
                self._assign(slot, operand if whole else None)
            elif str(operand) in self.wide:
                self._assign(str(operand), slot if whole else Number("0.0"))
        for name in isa.writes(instruction):
            if name not in self.wide:
                self._narrow[name] = None if name in self._narrow or name in self._positions else instruction
            elif lanes is None:
                self._rule(name, isa.reads(instruction), lambda: self._transfer(instruction))

    def _assign(self, target: str, source: Operand | str | None) -> None:
        """`source` is an operand, a slot, or None for one of several pieces."""
        if source is None:
            self._rule(target, [], lambda: self._loaded)
        elif isinstance(source, str):
            self._rule(target, [source], lambda: self.values.get(source))
        else:
            self._rule(target, [str(source)], lambda: self.value(source))

    def _call(self, call: isa.Call) -> None:
        holders = {
            (position, at): holder
            for position, argument in enumerate(call.arguments)
            for at, holder in self.slots(argument).items()
        }
        known = _RETURNS_FIRST_ARGUMENT if memory_routine(call) else self._results(call)
        for position, result in enumerate(call.results):
            self._narrow[str(result)] = None
            for at, holder in self.slots(result).items():
                returned = Returned(Value(LOADED)) if known is None else known.get((position, at))
                if returned:
                    self._return(holder, returned, [holders.get(slot, "") for slot in returned.arguments])

    def _return(self, target: str, returned: Returned, sources: list[str]) -> None:
        origins, offset, step, bits = returned.value
        if origins & LOADED:
            origins = origins & ~LOADED | self._loaded.origins
        if origins:
            self._rule(target, [], lambda: Value(origins, offset, step, bits))
        added = values.make(NUMBER | origins & LARGE, offset, step, values.INDEX_BITS)

        def moved(source: str) -> Value | None:
            value = self.values.get(source) if source else self._loaded
            return value and values.add(value, added)

        for source in sources:
            self._rule(target, [source], partial(moved, source))

    def _solve(self) -> None:
        self._propagate(deque(range(len(self._rules))))
        if not self.body.header.is_kernel:  # a parameter whose address is taken may be assigned through it
            first = len(self._rules)
            for name in [name for name in self.named if name in self._positions]:
                for holder in self.slots(Name(name)).values():
                    self._assign(holder, None)
            self._propagate(deque(range(first, len(self._rules))))
        # What nothing reaches is undefined, yet may be mixed with an address later.
        unset = [n for n in self._users if n not in self.values and (n in self.wide or "@" in n)]
        self.values |= dict.fromkeys(unset, Value(NUMBER))
        self._propagate(deque({user for name in unset for user in self._users[name]}))

    def _propagate(self, pending: deque[int]) -> None:
        queued, known = set(pending), self.values
        while pending:
            queued.remove(number := pending.popleft())
            target, rule = self._rules[number]
            new, old = rule(), known.get(target)
            if new and new != old and (old is None or (new := values.join(old, new)) != old):
                known[target] = new
                for user in self._users.get(target, ()):
                    if user not in queued:
                        queued.add(user)
                        pending.append(user)

    def _transfer(self, instruction: Instruction) -> Value | None:
        opcode, sources = instruction.opcode, instruction.operands[1:]
        if opcode == "alloca":
            return Value(SPACE_BITS["local"])
        if not isa.computes(instruction):
            narrow = opcode == "ld" and isa.width(instruction) < POINTER_BYTES
            host = self.body.header.is_kernel and isa.space(instruction) == "param"
            return Value(NUMBER) if narrow else Value(GLOBAL) if host else self._loaded
        known = [value for source in sources if (value := self.value(source))]
        if len(known) < len(sources):
            return None
        if opcode == "mov":
            return known[0]
        if opcode in ("selp", "slct"):
            return values.join(known[0], known[1])
        if opcode == "cvta":
            return transfer.converted(instruction, known[0])
        return transfer.integer(instruction, known, self.alignment(known[0])) or self._lose(instruction)

    def _lose(self, instruction: Instruction) -> Value | None:
        """The result of arithmetic that no address can be followed through."""
        known = [value for source in instruction.operands[1:] if (value := self.value(source))]
        for value in known:
            self.dismantled |= value.addresses
        waiting = len(known) < len(instruction.operands) - 1
        return None if waiting else transfer.other(instruction, known, self._loaded)
