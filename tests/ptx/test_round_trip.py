import random

import pytest

from ptxlab import ptx
from ptxlab.ptx import (
    Address,
    Apply,
    Block,
    Comment,
    Directive,
    Function,
    Group,
    Instruction,
    Label,
    Module,
    Name,
    Number,
    Operation,
    Targets,
    Variable,
)  # fmt: skip
from tests.ptx.reassembly import outcome
from tests.ptx.sampled import NAMES, sample


def test_all_of_gccs_libraries_parse_and_reprint_stably(gcc_library):
    assert len(gcc_library) > 800
    for path in gcc_library:
        module = ptx.read(path)
        assert ptx.parse(str(module)) == module, path


def test_a_sample_of_gccs_libraries_assembles_to_the_same_machine_code(gcc_library):
    small = [path for path in gcc_library if 2000 < path.stat().st_size < 20000]
    assert {outcome(path) for path in random.Random(1).sample(small, 30)} == {"same"}


@pytest.mark.parametrize("name", sorted(set(NAMES) - {"isa1"}))  # ptxas 13 takes no 32-bit PTX
def test_each_producers_code_assembles_to_the_same_machine_code(name):
    assert outcome(sample(name)) == "same"


class Trees(random.Random):
    def name(self):
        return self.choice(["%r", "%rd", "$L__", "_", "x", "ld", "f$isra$"]) + str(self.randrange(12))

    def some(self, make, least, most):
        return tuple(make() for _ in range(self.randint(least, most)))

    def atom(self):
        numbers = ["0", "7", "-12", "0x1F", "017", "3U", "0f3F800000", "0dFFF0000000000000", "1.5e-3"]
        named = Name(self.name(), self.choice(["", "", "", ".x", ".b0"]))
        return named if self.random() < 0.6 else Number(self.choice(numbers))

    def operand(self):
        return self.choice([
            self.atom,
            self.atom,
            lambda: Address(self.choice([None, Name(self.name())]), self.choice([0, 4, -8, 2**40])),
            lambda: Group(self.choice("{("), self.some(self.atom, 1, 4)),
            lambda: Group("[", (Name(self.name()), Group("{", self.some(self.atom, 1, 2)))),
            lambda: Operation("!", (Name(self.name()),)),
            lambda: Operation(self.choice("|+"), (Name(self.name()), self.atom())),
            lambda: Apply(Name("generic"), Group("(", (Name(self.name()),))),
        ])()  # fmt: skip

    def variable(self, *spaces):
        space = self.choice(spaces)
        initialised = space in ("global", "const") and self.random() < 0.5
        return Variable(
            space, self.choice(["b8", "u32", "f64", "pred"]), self.name(),
            count=self.choice([None, 5]) if space == "reg" else None,
            shape=() if space == "reg" else self.choice([(), (4,), (None, 2)]),
            align=self.choice([None, 16]), vector=self.choice([1, 1, 4]),
            initialiser=self.operand() if initialised else None,
        )  # fmt: skip

    def instruction(self):
        guard = self.choice([None, None, self.name()])
        modifiers = self.some(lambda: self.choice(["u32", "L2::128B", "shared::cta", "2d", "v4"]), 0, 3)
        opcode, operands = self.choice(["add", "ld", "frob9"]), self.some(self.operand, 0, 4)
        return Instruction(opcode, modifiers, operands, guard, bool(guard) and self.random() < 0.5)

    def statement(self):
        return self.choice([
            *[self.instruction] * 6,
            lambda: self.variable("reg", "param", "local", "shared"),
            lambda: Label(self.name()),
            lambda: Block(list(self.some(self.statement, 0, 5))),
            lambda: Comment(self.choice(["// a; { b", "/* c: \n } */"])),
            lambda: self.choice([Directive(".loc", "1 2 3"), Directive(".pragma", '"a;b";')]),
            lambda: Targets("branchtargets", self.some(self.name, 1, 3)),
        ])()  # fmt: skip

    def function(self):
        params, results = (list(self.some(lambda: self.variable("param", "reg"), 0, n)) for n in (3, 1))
        body = self.choice([None, list(self.some(self.statement, 0, 20))])
        directives = self.choice([[], [Directive(".maxntid", "32, 1")]])
        linkage = self.choice([None, "visible", "weak"])
        return Function(
            self.choice(["entry", "func"]), self.name(), params, results, body, linkage, directives
        )

    def module(self):
        items = [*self.some(lambda: self.variable("global", "const"), 0, 3), *self.some(self.function, 1, 4)]
        return Module([Directive(".version", "8.0"), *items])


def test_random_trees_survive_printing_and_any_spacing():
    for seed in range(300):
        module = Trees(seed).module()
        text = str(module)
        assert ptx.parse(text) == module, seed
        assert ptx.parse(text.replace("\n\t", "\n    ").replace("[", "[ ").replace("]", " ]")) == module, seed
