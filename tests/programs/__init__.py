"""Seeded random C programs, with the host compiler's results as what they must compute.

`write(seed, parent)` makes a benchmark folder. `program(seed)` and `host_results` are its two halves.
"""

import random
import subprocess
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from tests.programs import disguises, shapes
from tests.programs.bodies import RECURSION, Body, Callee, Formal, Place
from tests.programs.shapes import FLOATS, I32, INTEGERS, U32, U64, Array, Record

# Launches as (threads, block): one thread, a few that diverge, several blocks.
_LAUNCHES = [(1, 1), (3, 3), (4, 2), (6, 3)]
_LINKAGES = ["static NOINLINE", "static NOINLINE", "NOINLINE", "static", "INLINE"]
_TRAP_UNDEFINED = ["-fsanitize=undefined", "-fsanitize-undefined-trap-on-error"]

_HOST_HEADER = """#include <stdint.h>
#include <stdio.h>
#include <string.h>
#define KERNEL
#define NOINLINE __attribute__((noinline))
#define INLINE static
static int host_thread;
static int global_id(void) { return host_thread; }
"""


@dataclass(frozen=True)
class Program:
    """The kernel `generated` takes the `formals`, and then `out` with `outputs` words for each thread."""

    seed: int
    source: str
    formals: tuple
    values: dict
    threads: int
    block: int
    outputs: int


class _Generator:
    def __init__(self, seed, hollow):
        self.rng = rng = random.Random(seed)
        self.threads, self.block = rng.choice(_LAUNCHES)
        self.records, self.callees, self.globals = shapes.records(rng, hollow), [], []
        self.parts = ["#include <ptxlab.h>", *(record.definition() for record in self.records)]
        self.parts.append(f"const void *volatile escaped[{self.threads}];")
        # Half of the programs have none, since one address that escapes changes what is known of all.
        self.disguises = rng.sample(list(disguises.DISGUISES), rng.choice([0, 0, 1, 2]))
        self.parts.append(disguises.PRELUDE)
        self.parts += [disguises.definition(name, rng.choice(_LINKAGES)) for name in self.disguises]
        for number, qualifier in enumerate(rng.sample(["static const ", "const ", "", "static "], 2)):
            type = rng.choice([*self.records, Array(rng.choice(INTEGERS + FLOATS), 5)])
            self.parts.append(f"{qualifier}{type.declare(f'g{number}')} = {type.spell(type.value(rng))};")
            self.globals.append(Place(f"g{number}", type, writable=False))
        self.parts.append(f"uint32_t state[{self.threads}];")
        self.globals.append(Place("state[global_id()]", U32))

    def _body(self, places):
        body = Body(self.rng, self.records, self.callees, [*places, *places, *self.globals], self.disguises)
        body.lines.append(f"uint64_t h = {self.rng.randrange(100)};")
        return body

    def _formal(self, name):
        if self.rng.random() < 0.3:
            return Formal(name, self.rng.choice(INTEGERS + FLOATS))
        passing = self.rng.choice(["value", "value", "const", "reader", "reader", "writer"])
        return Formal(name, self.rng.choice(self.records), passing)

    def _define(self, name, callee):
        """Add a function, and give the work of a call."""
        rng, result = self.rng, callee.result
        body = self._body([formal.place() for formal in callee.formals])
        body.block(rng.randint(1, 4), depth=1)
        if callee.recursive:
            body.lines.append("if (depth > 0) {")
            places = list(body.places)
            body.call(callee, "depth - 1")
            body.places = places
            body.lines.append("}")
        if isinstance(result, Record):
            body.lines.append("state[global_id()] ^= (uint32_t)h;")
            value = body.object(result).text
        else:
            value = f"({result.name})(h ^ h >> 29)"
        body.lines.append(f"return {value};")
        linkage = rng.choice(_LINKAGES[: -1 if callee.recursive or callee.table else None])
        self.parts.append(body.text(f"{linkage} {result.name} {name}({_listed(callee)})"))
        return (body.work + 2) * (RECURSION if callee.recursive else 1)

    def function(self, number):
        rng, kind = self.rng, self.rng.random()
        formals = tuple(self._formal(f"a{index}") for index in range(rng.randint(1, 3)))
        result = rng.choice(self.records if rng.random() < 0.4 else INTEGERS)
        callee = Callee((f"f{number}",), formals, result, recursive=kind < 0.2)
        if kind > 0.75:
            callee = replace(callee, names=(f"f{number}", f"f{number}b"), table=f"table{number}")
        self.callees.append(replace(callee, work=max(self._define(name, callee) for name in callee.names)))
        if callee.table:
            table = f"(*{rng.choice(['const ', ''])}{callee.table}[2])({_listed(callee)})"
            self.parts.append(f"{result.name} {table} = {{{', '.join(callee.names)}}};")

    def kernel(self):
        """An aggregate parameter is declared const, or merely never written, or free to be written."""
        rng, formals, places = self.rng, [], [Place("id", I32, writable=False, addressable=False)]
        types = rng.choices(self.records, k=rng.randint(1, 3)) + rng.choices(INTEGERS + FLOATS, k=2)
        for index, type in enumerate(rng.sample(types, len(types))):
            use = rng.choice(["const", "read", "read", "write"]) if isinstance(type, Record) else "write"
            formals.append(Formal(f"a{index}", type, "const" if use == "const" else "value"))
            places.append(Place(f"a{index}", type, writable=use == "write"))
        body = self._body(places)
        body.lines += ["int id = global_id();", "state[id] = 2654435761u * (id + 1);"]
        if rng.random() < 0.3:
            body.embed(rng.choice([place for place in places if isinstance(place.type, Record)]))
        for _ in self.disguises:
            body.disguise()
        stages = rng.randint(2, 3)
        for stage in range(stages + 1):
            if stage < stages:
                body.work = 0
                body.call(self.callees[-1 - stage % len(self.callees)])
                for _ in range(rng.randint(1, 3)):
                    body.statement()
            else:
                for place in [*rng.sample(places, 2), self.globals[-1]]:
                    body.observe(place)
            body.lines.append(f"out[id * {stages + 1} + {stage}] = h;")
        listed = ", ".join([*(formal.declare() for formal in formals), U64.declare("*out")])
        self.parts.append(body.text(f"KERNEL void generated({listed})"))
        return tuple(formals), stages + 1


def _listed(callee):
    listed = ", ".join(formal.declare() for formal in callee.formals)
    return f"int depth, {listed}" if callee.recursive else listed


def program(seed, hollow=False):
    generator = _Generator(seed, hollow)
    for number in range(generator.rng.randint(1, 4)):
        generator.function(number)
    formals, outputs = generator.kernel()
    values = {formal.name: formal.type.value(generator.rng) for formal in formals}
    source = "\n".join(generator.parts) + "\n"
    return Program(seed, source, formals, values, generator.threads, generator.block, outputs)


def host_results(program):
    """What the host's `cc` computes, thread after thread, and the bytes that it gives each argument."""
    names, words = [formal.name for formal in program.formals], program.threads * program.outputs
    values = (
        f"static {f.type.declare(f.name)} = {f.type.spell(program.values[f.name])};" for f in program.formals
    )
    main = f"""
static void show(const void *data, size_t size) {{
  for (size_t i = 0; i < size; i++) printf("%02x", ((const unsigned char *)data)[i]);
  puts("");
}}
int main(void) {{
  static uint64_t out[{words}];
  {" ".join(values)}
  for (; host_thread < {program.threads}; host_thread++) generated({", ".join(names)}, out);
  {" ".join(f"show(&{name}, sizeof {name});" for name in ["out", *names])}
}}"""
    text = program.source.replace("#include <ptxlab.h>", _HOST_HEADER) + main
    with tempfile.TemporaryDirectory() as scratch:
        command = ["cc", "-w", *_TRAP_UNDEFINED, "-xc", "-", "-o", f"{scratch}/host"]
        subprocess.run(command, input=text, text=True, check=True)
        out, *arguments = map(bytes.fromhex, subprocess.check_output(command[-1:], text=True).split())
    results = [int.from_bytes(out[start : start + 8], "little") for start in range(0, len(out), 8)]
    return results, dict(zip(names, arguments, strict=True))


def write(seed, parent, hollow=False):
    """Make the benchmark `parent/program<seed>`. Every third one gives its aggregates as the host's bytes."""
    made = program(seed, hollow)
    results, raw = host_results(made)
    as_bytes = [f.name for f in made.formals if isinstance(f.type, Record) and seed % 3 == 0]
    arguments = made.values | {name: raw[name] for name in as_bytes}
    folder = Path(parent) / f"program{seed}"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "kernel.c").write_text(made.source)
    (folder / "case.py").write_text(f'''"""Generated program {seed}."""
import numpy as np
from ptxlab import Case


def case(n, rng):
    expected = np.array({results}, np.uint64)
    args = dict({arguments}, out=np.empty_like(expected))
    return Case(threads={made.threads}, block={made.block}, args=args, expect=dict(out=expected))
''')
    return folder
