"""Random function bodies without undefined behaviour.

Expressions have no side effects, so their order cannot matter. Arithmetic that could overflow is unsigned,
shift counts and indices are reduced, and divisors are never 0 or -1. Each body folds what it sees into `h`.
"""

from dataclasses import dataclass, replace

from tests.programs.shapes import FLOATS, INTEGERS, Array, Record, Scalar

# The most statements that one call of a function may execute, by a static estimate.
MOST_WORK = 150
RECURSION = 3


@dataclass(frozen=True)
class Place:
    """An lvalue. Nothing inside a union has its address taken, which keeps to C's rules on aliasing."""

    text: str
    type: object
    writable: bool = True
    addressable: bool = True


@dataclass(frozen=True)
class Formal:
    """`passing` is value, const (by value), reader or writer (by pointer)."""

    name: str
    type: object
    passing: str = "value"

    @property
    def is_pointer(self):
        return self.passing in ("reader", "writer")

    @property
    def is_const(self):
        return self.passing in ("const", "reader")

    def declare(self):
        declared = self.type.declare(f"*{self.name}" if self.is_pointer else self.name)
        return f"const {declared}" if self.is_const else declared

    def place(self):
        return Place(f"(*{self.name})" if self.is_pointer else self.name, self.type, not self.is_const)


@dataclass(frozen=True)
class Callee:
    """With several `names`, they have one signature, and `table` holds their addresses."""

    names: tuple
    formals: tuple
    result: object
    work: int = 0
    recursive: bool = False
    table: str = ""


class Body:
    def __init__(self, rng, records, callees, places, disguises):
        self.rng, self.records, self.callees, self.places = rng, records, callees, list(places)
        self.disguises = disguises
        self.lines, self.work, self.repeats, self.serial = [], 0, 1, 0

    def fresh(self, stem):
        self.serial += 1
        return f"{stem}{self.serial}"

    def inside(self, place, depth, writing):
        """A member or an element of an aggregate."""
        type = place.type
        if isinstance(type, Array):
            dynamic = depth > 0 and self.rng.random() < 0.6
            index = f"(uint32_t){self.expression(depth - 1)} % {type.count}" if dynamic else None
            return replace(
                place, text=f"{place.text}[{index or self.rng.randrange(type.count)}]", type=type.element
            )
        name, member = self.rng.choice(type.stored if writing else type.members)
        addressable = place.addressable and not type.is_union and not getattr(member, "field", 0)
        return Place(f"{place.text}.{name}", member, place.writable, addressable)

    def scalar(self, depth=1, writing=False, within=None):
        place = within or self.rng.choice([p for p in self.places if p.writable or not writing])
        while not isinstance(place.type, Scalar):
            place = self.inside(place, depth, writing)
        return place

    def existing(self, type, writing=False):
        """An object of this type, if a few tries find one."""
        for place in self.rng.sample(self.places, len(self.places)):
            while place.type != type and not isinstance(place.type, Scalar):
                place = self.inside(place, 1, writing)
            if place.type == type and place.addressable and (place.writable or not writing):
                return place
        return None

    def object(self, type, writing=False):
        return self.existing(type, writing) or self.local(type)

    def local(self, type, initial=None):
        name = self.fresh("v")
        self.lines.append(f"{type.declare(name)} = {initial or type.spell(type.value(self.rng))};")
        self.places.append(place := Place(name, type))
        return place

    @staticmethod
    def read(place):
        return f"(int32_t)({place.text} * 4)" if place.type.is_float else f"({place.type.name}){place.text}"

    def converted(self, type, depth=2):
        """An expression that fits a scalar type."""
        value = self.expression(depth)
        return f"({type.name})(int16_t){value} / 4" if type.is_float else f"({type.name}){value}"

    def expression(self, depth=2):
        rng = self.rng
        type = rng.choice(INTEGERS)
        if depth <= 0 or rng.random() < 0.2:
            constant = f"({type.name}){type.spell(type.value(rng))}"
            return constant if rng.random() < 0.15 else self.read(self.scalar(depth))
        t, bits, f = type.name, max(type.bits, 32), rng.choice(FLOATS).name
        u = f"uint{bits}_t"
        form = rng.choice(
            [
                *(f"({u}){{a}} {operator} ({u}){{b}}" for operator in "+-*&|^"),
                f"({u}){{a}} {rng.choice('+-')} ({u}){{b}} + ({u}){{c}}",
                f"({u}){{a}} << ({{b}} & {bits - 1})",
                f"({t}){{a}} >> ({{b}} & {bits - 1})",
                f"({t}){{a}} {rng.choice('/%')} {rng.choice(['((int)({b} & 63) + 1)', '7', '-3', '16'])}",
                f"({t}){{a}} {rng.choice(['<', '<=', '==', '!=', '>'])} ({t}){{b}}",
                f"({{a}} & 1) ? ({t}){{b}} : ({t}){{c}}",
                f"({{a}} & 2) {rng.choice(['&&', '||'])} !({{b}} & 1)",
                f"{rng.choice('~-')}({u}){{a}}",
                "(int64_t)(int32_t){a} * (int32_t){b} >> 17",
                rng.choice(["__builtin_popcountll({a})", "__builtin_clz((uint32_t){a} | 1)"]),
                f"(int64_t)(({f})(int8_t){{a}} * (uint8_t){{b}} + (int16_t){{c}})",
                f"(int64_t)(({f})((int64_t){{a}} >> 2) / 7)",
            ]
        )
        return f"({t})({form.format(**{k: self.expression(depth - 1) for k in 'abc' if f'{{{k}}}' in form})})"

    def block(self, count, depth, repeats=1):
        places, self.repeats = list(self.places), self.repeats * repeats
        for _ in range(count):
            self.statement(depth)
        self.places, self.repeats = places, self.repeats // repeats

    def statement(self, depth=2):
        kinds = [self.mix] * 3 + [self.assign] * 3 + [self.call] * 4 + [self.copy, self.point, self.declare]
        kinds.append(self.disguise if self.disguises else self.embed)
        if depth and self.work < MOST_WORK:
            kinds += [lambda: self.choose(depth), lambda: self.loop(depth), lambda: self.switch(depth)]
        self.work += self.repeats
        self.rng.choice(kinds)()

    def mix(self, value=None):
        self.lines.append(f"h = h * 1000003 + (uint64_t){value or self.expression()};")

    def observe(self, place):
        """Fold every scalar of an object into `h`."""
        type = place.type
        if isinstance(type, Scalar):
            self.mix(self.read(place))
        elif isinstance(type, Array):
            index = self.fresh("k")
            self.lines.append(f"for (int {index} = 0; {index} < {type.count}; {index}++) {{")
            self.observe(Place(f"{place.text}[{index}]", type.element))
            self.lines.append("}")
        else:
            for name, member in type.stored:
                self.observe(Place(f"{place.text}.{name}", member))

    def assign(self, within=None):
        place = self.scalar(writing=True, within=within)
        self.lines.append(f"{place.text} = {self.converted(place.type)};")

    def declare(self):
        type, name = self.rng.choice(INTEGERS + FLOATS), self.fresh("v")
        volatile = self.rng.random() < 0.3
        self.lines.append(f"{'volatile ' if volatile else ''}{type.declare(name)} = {self.converted(type)};")
        self.places.append(Place(name, type, addressable=not volatile))

    def some_record(self):
        """Mostly a type that is in scope."""
        types = [place.type for place in self.places if isinstance(place.type, Record)]
        return self.rng.choice(types * 2 + self.records)

    def copy(self):
        type = self.some_record()
        source, target = self.object(type), self.existing(type, writing=True)
        if target and target.text != source.text and self.rng.random() < 0.7:
            by_call = self.rng.random() < 0.2
            copying = f"memmove(&{target.text}, &{source.text}, sizeof({type.name}))"
            self.lines.append(f"{copying if by_call else f'{target.text} = {source.text}'};")
        else:
            self.local(type, source.text)

    def embed(self, source=None):
        """Copy an object, or its first member, to the start or the middle of something longer."""
        rng, name = self.rng, self.fresh("e")
        source = source or self.object(self.some_record())
        type, count = source.type, rng.randint(2, 3)
        chosen = rng.randrange(count)
        self.lines.append(f"{type.declare(f'{name}[{count}]')};")
        for at in rng.sample(range(count), count):
            part = type.stored[0][0] if at == chosen and rng.random() < 0.3 else ""
            if at != chosen or part:
                self.lines.append(
                    f"{{ {type.declare('s')} = {type.spell(type.value(rng))}; {name}[{at}] = s; }}"
                )
            if at == chosen:
                whole = not part or getattr(type.stored[0][1], "field", 0)
                size = type.name if whole else f"{source.text}.{part}"
                self.lines.append(f"memcpy(&{name}[{at}], &{source.text}, sizeof({size}));")
        self.places.append(place := Place(name, Array(type, count)))
        self.mix(self.read(self.scalar(within=place)))

    def disguise(self):
        """Use an object through an address that has been taken apart, and then by its name."""
        rng, type, name = self.rng, self.some_record(), self.fresh("p")
        writing = rng.random() < 0.7
        target = self.object(type, writing)
        pointer = f"{type.name} *" if writing else f"const {type.name} *"
        number = f"({self.expression(1)} & 255) + (1u << 20)"
        rebuilt = f"({pointer}){rng.choice(self.disguises)}((uint64_t){name}, {number})"
        self.lines.append(
            f"{pointer}{name} = &{target.text}; expose({name}); {name} = {rebuilt}; expose({name});"
        )
        self.places.append(place := Place(f"(*{name})", type, writing))
        if writing:
            self.assign(place)
        self.mix(self.read(self.scalar(within=place)))
        self.observe(target)

    def point(self):
        """A pointer that comes from a choice, an array, a volatile variable, a global or an integer."""
        rng, type, name = self.rng, self.some_record(), self.fresh("p")
        writing = rng.random() < 0.4
        a, b = (f"&{self.object(type, writing).text}" for _ in "ab")
        b = f"&{self.local(type).text}" if a == b and rng.random() < 0.5 else b
        pointer, which = f"{'' if writing else 'const '}{type.name} *", f"{self.expression(1)} & 1"
        before, value = rng.choice(
            [
                ("", f"({which}) ? {a} : {b}"),
                (f"{pointer}{name}s[2] = {{{a}, {b}}};", f"{name}s[{which}]"),
                (f"{pointer}volatile {name}v = {a};", f"{name}v"),
                (f"escaped[global_id()] = {a};", f"({pointer})escaped[global_id()]"),
                (f"volatile uintptr_t {name}i = (uintptr_t){a};", f"({pointer}){name}i"),
            ]
        )
        self.lines.append(f"{before} {pointer}{name} = {value};".strip())
        self.places.append(place := Place(f"(*{name})", type, writing))
        if writing:
            self.assign(place)
        self.mix(self.read(self.scalar(within=place)))

    def call(self, callee=None, depth=None):
        affordable = [c for c in self.callees if self.work + c.work * self.repeats <= MOST_WORK]
        if not callee and not affordable:
            return self.mix()
        callee = callee or self.rng.choice(affordable)
        self.work += callee.work * self.repeats
        arguments = []
        if callee.recursive:
            arguments.append(depth or f"(int)((uint32_t){self.expression(1)} % {RECURSION})")
        for formal in callee.formals:
            if formal.is_pointer:
                arguments.append("&" + self.object(formal.type, formal.passing == "writer").text)
            else:
                scalar = isinstance(formal.type, Scalar)
                arguments.append(self.converted(formal.type, 1) if scalar else self.object(formal.type).text)
        target = callee.names[0]
        if callee.table:
            which = f"{self.expression(1)} & 1"
            choices = [f"{callee.table}[{which}]", f"(({which}) ? {' : '.join(callee.names)})", target]
            target = self.rng.choice(choices)
        result = self.local(callee.result, f"{target}({', '.join(arguments)})")
        return self.mix(self.read(self.scalar(within=result)))

    def choose(self, depth):
        self.lines.append(f"if ({self.expression()} & 1) {{")
        self.block(self.rng.randint(1, 3), depth - 1)
        self.lines.append("} else {")
        self.block(self.rng.randint(0, 2), depth - 1)
        self.lines.append("}")

    def loop(self, depth):
        index, bound = self.fresh("k"), self.rng.choice(["3", f"(int)({self.expression(1)} & 3)"])
        self.lines.append(f"for (int {index} = 0, {index}n = {bound}; {index} < {index}n; {index}++) {{")
        self.places.append(counter := Place(index, INTEGERS[5], writable=False, addressable=False))
        self.block(self.rng.randint(1, 2), depth - 1, repeats=3)
        if self.rng.random() < 0.4:
            self.lines.append(
                f"if (({self.expression(1)} & 3) == 1) {self.rng.choice(['break', 'continue'])};"
            )
            self.block(1, depth - 1, repeats=3)
        self.places.remove(counter)
        self.lines.append("}")

    def switch(self, depth):
        self.lines.append(f"switch ({self.expression(1)} & 7) {{")
        for label in [*(f"case {n}" for n in self.rng.sample(range(8), self.rng.randint(2, 5))), "default"]:
            self.lines.append(f"{label}: {{")
            self.block(1, 0)
            self.lines.append("} break;" if self.rng.random() < 0.8 else "}")
        self.lines.append("}")

    def text(self, head):
        lines, level = [head + " {"], 1
        for line in self.lines:
            level -= line.startswith("}")
            lines.append("  " * level + line)
            level += line.endswith("{")
        return "\n".join([*lines, "}"])
