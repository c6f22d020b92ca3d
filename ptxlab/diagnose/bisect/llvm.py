"""LLVM's passes as steps, within one release and from one release to another.

clang runs twice for a row: the optimiser makes IR, and the code generator PTX. -opt-bisect-limit counts the
optional passes of each, and cannot skip the others, such as nvptx-lower-args. To find one of those, one
release starts the compilation and hands its IR to a later one, which can read it.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from pathlib import Path

from ptxlab.diagnose.bisect.steps import UP_TO_THE_STEP, Line, Step
from ptxlab.diagnose.subject import Subject
from ptxlab.display.words import listed
from ptxlab.errors import UsageError
from ptxlab.toolchains import tools
from ptxlab.toolchains.base import Source, Toolchain, Unit
from ptxlab.toolchains.llvm.clang import Clang, ClangUnit

_LIMIT = "-opt-bisect-limit="
_ALL = -1
_RUNNING = re.compile(r"^BISECT: running pass \(\d+\) (.*)", re.MULTILINE)
_DUMPED = re.compile(r"^(?:; )?\*\*\* IR Dump After .*\(([\w-]+)\) \*\*\*", re.MULTILINE)
# -stop-after does not know this pass, which has nothing to do outside Objective-C.
_ADDED_BY_CLANG = "objc-arc-contract"
_NO_OPTIMISER = ["-Xclang", "-disable-llvm-passes"]


@dataclass(frozen=True)
class _Limited(Clang):
    """The limit in `flags` is the optimiser's."""

    generator_limit: int = _ALL

    def unit(self, source: Source, scratch: Path) -> Unit:
        return _LimitedUnit(self, source, scratch)


class _LimitedUnit(ClangUnit):
    toolchain: _Limited

    def generate(self, command: tools.Command, ir: str) -> tools.Finished:
        return self.run(_with_limit(command, self.toolchain.generator_limit), ir)


@dataclass(frozen=True)
class _Relay(Clang):
    """This release up to some point, and `successor` from there on.

    With `after`, which names one pass as each of the two counts it, that point is within the code generator.
    Else the successor runs `successor_limit` passes of its optimiser, and all of its code generator.
    """

    successor: Path = Path()
    successor_id: str = ""  # so that the cache tells one build of it from another
    successor_limit: int = 0
    after: tuple[str, str] | None = None

    def unit(self, source: Source, scratch: Path) -> Unit:
        return _RelayUnit(self, source, scratch)


class _RelayUnit(ClangUnit):
    toolchain: _Relay

    def generate(self, command: tools.Command, ir: str) -> tools.Finished:
        relay, first = self.toolchain, _with_limit(command, _ALL)
        second = [relay.successor, *first[1:]]
        if relay.after:
            stopped = self.run([*first, "-mllvm", f"-stop-after={relay.after[0]}"], ir).stdout
            # The IR is the first document of the YAML that a stopped code generator writes.
            ir = stopped.partition("--- |\n")[2].partition("\n...\n")[0]
            return self.run([*second, "-mllvm", f"-start-after={relay.after[1]}"], ir)
        if relay.successor_limit:
            at = second.index(_NO_OPTIMISER[1]) - 1
            optimiser = [*second[:at], *second[at + len(_NO_OPTIMISER) :], "-emit-llvm"]
            ir = self.run(_with_limit(optimiser, relay.successor_limit), ir).stdout
        return self.run(second, ir)


def passes(subject: Subject, clang: Clang) -> Line:
    """Each step lets one more pass run."""

    def limited(optimiser: int, generator: int) -> Clang:
        return _Limited(clang.name, clang.path, _flags(clang, optimiser), clang.release, generator)

    optimiser, generator, *_ = _passes_run(subject, limited(_ALL, _ALL))
    if not optimiser and not generator:
        raise UsageError(f"LLVM runs no optional pass for {subject.name}")
    steps = [Step("no optional pass", limited(0, 0))]
    for count, name in enumerate(optimiser, 1):
        steps.append(Step(name, limited(count, 0), how=f"the optimiser's {_LIMIT}{count}"))
    for count, name in enumerate(generator, 1):
        steps.append(Step(name, limited(_ALL, count), how=f"the code generator's {_LIMIT}{count}"))
    return Line("LLVM's passes", steps, UP_TO_THE_STEP)


def passes_of_one_run(subject: Subject, *prefix: str) -> Line:
    """For llc, and for clang on a file of IR. `prefix` leads to an option of LLVM's."""

    def limited(count: int) -> Toolchain:
        return subject.with_flags(*prefix, f"{_LIMIT}{count}")

    said = subject.evaluate(limited(_ALL), metric="status").warnings or subject.transcript(limited(_ALL)).said
    if not (names := _RUNNING.findall(said)):
        raise UsageError(f"LLVM runs no optional pass for {subject.name}")
    steps = [Step(name, limited(count), how=f"{_LIMIT}{count}") for count, name in enumerate(names, 1)]
    return Line("LLVM's passes", [Step("no optional pass", limited(0)), *steps], UP_TO_THE_STEP)


def relay(subject: Subject, old: Clang, new: Clang) -> Line:
    """From `old` alone to `new` alone. At each step, `new` takes over one pass earlier."""
    if old.major > new.major:
        raise UsageError(f"{new.identity.label} cannot read the IR of {old.identity.label}")
    start = _Relay(old.name, old.path, _flags(old, _ALL), old.release, new.program, new.identity.fingerprint)
    both = replace(start, successor_limit=_ALL)
    steps = [Step(f"{old.identity.label} alone", old)]
    name = "instruction selection or a later pass"
    for after, earlier in reversed(_meeting_points(subject, old, new)):
        how = f"-stop-after={after[0]}, then -start-after={after[1]}"
        steps.append(Step(name, replace(start, after=after), how=how))
        name = earlier
    steps.append(
        Step(
            name if len(steps) > 1 else "the code generator",
            start,
            how=f"{new.name} on the optimised IR of {old.name}",
        )
    )
    first, again, *_ = _passes_run(subject, both)
    for count, name in enumerate(again, 1):
        how = f"{new.name} with {_LIMIT}{count} on the optimised IR of {old.name}"
        steps.append(Step(f"{name}, as {new.name} runs it", replace(start, successor_limit=count), how=how))
    for count, name in reversed(list(enumerate(first))):
        how = f"{new.name} on the IR of {old.name} with {_LIMIT}{count}"
        steps.append(Step(f"{name}, as {old.name} ran it", replace(both, flags=_flags(old, count)), how=how))
    steps.append(Step(f"the front end ({new.identity.label} alone)", new))
    remark = f"{old.name} starts each build, and {new.name} takes over at the step's pass."
    return Line(f"the passes from {old.name} to {new.name}", steps, remark)


def _flags(clang: Clang, limit: int) -> tuple[str, ...]:
    return *clang.flags, "-mllvm", f"{_LIMIT}{limit}"


def _with_limit(command: tools.Command, limit: int) -> list[str | Path]:
    return [f"{_LIMIT}{limit}" if str(word).startswith(_LIMIT) else word for word in command]


def _passes_run(subject: Subject, clang: Clang) -> list[list[str]]:
    """The optional passes of each of clang's runs, and none for two more runs, in case one crashed."""
    runs = subject.transcript(clang).runs
    return [*(_RUNNING.findall(run.stderr) for run in runs), [], []]


def _meeting_points(subject: Subject, old: Clang, new: Clang) -> list[tuple[tuple[str, str], str]]:
    """Each pass on IR that both code generators have, as each counts it, and what led up to it."""
    olds, news = (_generator_passes(clang, subject.variant.opt) for clang in (old, new))
    points, at_old, at_new = [], 0, 0
    for block in SequenceMatcher(None, olds, news, autojunk=False).get_matching_blocks():
        for one, other in ((block.a + n, block.b + n) for n in range(block.size)):
            name = olds[one]
            after = f"{name},{olds[:one].count(name)}", f"{name},{news[:other].count(name)}"
            unshared = [*olds[at_old:one], *news[at_new:other]]
            also = f" (or {listed(unshared)}, which only one release runs there)" if unshared else ""
            points.append((after, name + also))
            at_old, at_new = one + 1, other + 1
    return points


def _generator_passes(clang: Clang, opt: str) -> list[str]:
    command: tools.Command = [
        clang.program, "--target=nvptx64-nvidia-cuda", "--cuda-path=/nonexistent", f"-{opt}", *_NO_OPTIMISER,
        "-mllvm", "-print-after-all", "-S", "-x", "ir", "-", "-o", "-",
    ]  # fmt: skip
    dumped = _DUMPED.findall(tools.run(command, stdin="define void @f() { ret void }").stderr)
    return [name for name in dumped if name != _ADDED_BY_CLANG]
