"""The folder that a compiler's maintainer gets."""

from __future__ import annotations

import platform
import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from ptxlab import __version__
from ptxlab.benchmarks.benchmark import Benchmark
from ptxlab.diagnose.reduce import evidence
from ptxlab.diagnose.reduce.candidates import Ran, Route, code_of
from ptxlab.diagnose.reduce.commands import SUPPORT, Script
from ptxlab.diagnose.reduce.goals import Worse
from ptxlab.diagnose.reduce.judge import Judge, Verdict, other_compilers
from ptxlab.diagnose.subject import shown
from ptxlab.display.words import listed
from ptxlab.results.records import Variant

README, SCRIPT, VALUES = "README.md", "reproduce.sh", "values.txt"
_VALUES_SHOWN, _MESSAGE_SHOWN = 24, 16  # lines
_SMALL_SIZES = (1, 2, 4, 8, 32, 64)


class Report:
    """What the compilers do with the `reduced` benchmark. `files` is the whole folder."""

    def __init__(self, judge: Judge, reduced: Benchmark) -> None:
        self._judge, self._goal, self._reduced = judge, judge.goal, reduced
        self._example = self._smallest_case()
        self._own = self._goal.route.run(self._example, assemble=True)
        self._other = self._goal.other.run(self._example, assemble=True)
        self._transcript = self._goal.route.transcript(reduced)
        self.title = f"{self._own.result.compiler} {self._goal.title(self._example, self._own, self._other)}"
        self._script, self._beside = Script(), dict[str, str]()

    def files(self, origin: str) -> dict[str, bytes]:
        """`origin` says what was reduced, and how far."""
        readme = "\n\n".join(self._sections(origin)) + "\n"
        made = {name: text.encode() for name, text in self._beside.items()} | self._script.files
        home, own = PurePosixPath(self._reduced.sources.kernel).parent, dict(self._reduced.sources.files)
        if (case := self._reduced.sources.case) and self._example is not self._reduced:
            own[case] += (
                f"\n\nCHECK_SIZE = {self._example.check_size}  # the smallest that shows the bug\n".encode()
            )
        return {str(home / name): text for name, text in made.items()} | own | {README: readme.encode()}

    def _smallest_case(self) -> Benchmark:
        """Few values are easier to read. A figure stays as it is at the benchmark's own size."""
        whole = self._reduced
        if isinstance(self._goal, Worse) or not self._judge.panel:
            return whole
        smaller = (replace(whole, check_size=size) for size in _SMALL_SIZES if size < whole.check_size)
        return next((each for each in smaller if self._judge.verdict(each) is Verdict.KEPT), whole)

    def _sections(self, origin: str) -> Iterator[str]:
        yield f"# {self.title}"
        for name, text in code_of(self._reduced).items():
            if text.strip():
                yield f"`{name}`:\n\n{_fenced(text.decode(errors='replace'), 'c')}"
        yield from self._symptom()
        yield from self._commands()
        yield from self._code()
        yield from self._checks(origin)

    def _symptom(self) -> Iterator[str]:
        own, other, goal = self._own, self._other, self._goal
        yield "## Expected and actual"
        if isinstance(goal, Worse):
            worse, good = (shown(value or 0) for value in goal.figures(self._example, own, other))
            yield (
                f"`{goal.metric}` is {worse} for {_label(goal.route, own)}, and {good} for "
                f"{_label(goal.other, other)}. That figure comes from the code, and is no measured time."
            )
        elif own.output and other.output:
            yield f"`{own.output.difference(other.output)}`, by the output of {other.result.compiler}."
        else:
            failed = self._transcript.failed
            said = failed.stderr if failed else own.result.detail.partition("\ncommand: ")[0]
            runs = ", and its code runs" if other.output else ""
            ending = f"ends with status {failed.status}" if failed and failed.status else "gives"
            yield f"{other.result.compiler} compiles it{runs}. {own.result.compiler} {ending}:"
            yield _fenced("\n".join(_without_crash_files(said)[:_MESSAGE_SHOWN]))
        if own.result.was_run or own.output:
            cases = self._example.cases(self._example.check_size, goal.route.settings.seed)
            text = evidence.values(cases, own.output, other.output)
            if text.count("\n") < _VALUES_SHOWN:
                yield _fenced(text)
            else:
                self._beside[VALUES] = text + "\n"
                yield f"`{VALUES}` has the launch and the values."

    def _commands(self) -> Iterator[str]:
        goal, script = self._goal, self._script
        same_name = goal.other.name == goal.route.name
        script.add(
            f"{goal.other.name}-other" if same_name else goal.other.name,
            _label(goal.other, self._other),
            goal.other.transcript(self._reduced),
        )
        script.add(goal.route.name, _label(goal.route, self._own), self._transcript)
        if self._reduced.suffix != ".c":  # not every compiler lists the headers that it reads for CUDA
            script.add_all_headers()
        lines = "\n".join(script.lines)
        self._beside[SCRIPT] = f'#!/bin/sh\nset -e\ncd "$(dirname "$0")"\n{lines}\n'
        yield "## Commands"
        yield f"`sh {SCRIPT}` runs these beside the source. `{SUPPORT}/` has the headers that it includes."
        yield _fenced(lines, "sh")
        if fed := [f"`{name}`" for name in script.files if name.endswith(".input")]:
            yield f"The source is in {listed(fed)} as ptxlab handed it over, so edit it there."
        if edits := [line[2:] for line in self._own.result.commands.splitlines() if line.startswith("# ")]:
            yield f"The PTX that was run has more than these commands make: {'; '.join(edits)}."
        yield "## Versions"
        tools = self._other.result.assembler or self._own.result.assembler
        versions = [
            self._own.result.compiler,
            self._other.result.compiler,
            f"{tools}, for {goal.route.settings.arch}",
        ]
        yield "\n".join(
            f"- {line}"
            for line in dict.fromkeys([*versions, f"ptxlab {__version__} on {platform.machine()}"])
        )

    def _code(self) -> Iterator[str]:
        if self._own.result.ptx:
            self._beside |= {"actual.ptx": self._own.result.ptx, "expected.ptx": self._other.result.ptx}
            yield "## The PTX"
            yield (
                f"`actual.ptx` is the whole module of {self._own.result.compiler}, linked and ready to load, "
                f"and `expected.ptx` that of {self._other.result.compiler}. From `actual.ptx`:"
            )
            yield _fenced(evidence.ptx_that_matters(self._own.result, isinstance(self._goal, Worse)))

    def _checks(self, origin: str) -> Iterator[str]:
        judge, goal = self._judge, self._goal
        said = [origin]
        if judge.screen:
            said.append("clang's front end has no warning of a kind that the original lacked.")
        if judge.panel:
            said.append(
                f"At -O0, the sanitisers of {listed(judge.panel.sanitisers)} find no undefined behaviour, "
                "and no uninitialised variable has any effect. The code ran in ptxlab's executor on a CPU, "
                "which checks bounds and races, and not on a GPU."
            )
        else:
            said.append("Nothing was run, so only warnings speak against undefined behaviour.")
        agreeing = [goal.other]
        if self._other.output:
            for route in other_compilers(goal.route, self._own):
                ran = route.run(self._example)
                if (
                    route.variant != goal.other.variant
                    and ran.output
                    and not ran.output.difference(self._other.output)
                ):
                    agreeing.append(route)
                    said.append(f"{_label(route, ran)} gives the expected output too.")
        yield "## How it was checked"
        yield " ".join(said)
        yield "With ptxlab, this builds it again:"
        yield _fenced(self._build_command([goal.route, *agreeing]), "sh")

    def _build_command(self, routes: list[Route]) -> str:
        words = ["ptxlab", "build", self._reduced.sources.kernel]
        for axis, values in zip(
            Variant._fields, zip(*(route.variant for route in routes), strict=True), strict=True
        ):
            if axis == "aggregates" or set(values) != {Variant._field_defaults.get(axis)}:
                words += [f"--{axis}", ",".join(dict.fromkeys(values))]
        return shlex.join(
            [*words, f"--flags={shlex.join(self._reduced.flags)}"] if self._reduced.flags else words
        )


def _label(route: Route, ran: Ran) -> str:
    variant = route.variant
    details = [f"-{variant.opt}", *route.toolchain.flags]
    if variant.aggregates != Variant._field_defaults["aggregates"]:
        details.append(f"in ptxlab's mode {variant.aggregates}")
    if variant.passes != "none":
        details.append(f"with ptxlab's passes {variant.passes}")
    return f"{ran.result.compiler} {' '.join(details)}"


def _without_crash_files(said: str) -> list[str]:
    """clang goes on to tell of its installation and of temporary files."""
    return (
        re.split(r"^(?:clang version|PLEASE submit)", said, flags=re.MULTILINE)[0].splitlines()
        or said.splitlines()
    )


def _fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`+", text))])
    return f"{fence}{language}\n{text.strip(chr(10))}\n{fence}"
