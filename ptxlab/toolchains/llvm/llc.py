"""LLVM's llc as the back end: of a benchmark that is IR, or behind clang's front end."""

import re
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from ptxlab import ptx
from ptxlab.files import digest
from ptxlab.modes import Level
from ptxlab.toolchains import tools
from ptxlab.toolchains.base import Code, Identity, Output, Source, Toolchain, Unit
from ptxlab.toolchains.files.unit import File, FileUnit, Made
from ptxlab.toolchains.languages import Language
from ptxlab.toolchains.llvm import ir_files
from ptxlab.toolchains.llvm.clang import Clang, ClangUnit, llvm_stamps, ptx_feature

_NUMBERED = {Level.O0: "-O0", Level.O1: "-O1", Level.O3: "-O3"}  # size is an attribute in the IR


class Llc(Toolchain):
    """`path` is the program or a build tree, and `flags` are llc's own."""

    languages = Clang.languages

    @cached_property
    def program(self) -> Path:
        if self.path:
            return tools.inside(self.path, ["bin/llc", "llc"])
        return tools.find("llc", "install LLVM's tools, or use the toolchain clang")

    @cached_property
    def version(self) -> str:
        found = re.search(r"LLVM version (\d\S*)", tools.run([self.program, "--version"]).stdout)
        if not found:
            raise tools.MissingTool(f"{self.program} is not LLVM's llc")
        return found[1]

    @cached_property
    def front_end(self) -> Clang:
        beside = self.program.with_name("clang")
        return Clang("clang", beside if beside.exists() else None)

    def identify(self) -> Identity:
        clang = [self.front_end.identity.fingerprint] if tools.is_installed("clang") else []
        return Identity(f"llc {self.version}", digest(self.version, llvm_stamps(self.program), clang))

    def unit(self, source: Source, scratch: Path) -> Unit:
        if source.language == Language.IR:
            return FileUnit(self, source, scratch, File.read(source.path), self._of_file)
        return _BehindClang(self, source, scratch)

    def command(self, opt: Level, cpu: str, version: int = 0) -> tools.Command:
        feature = ptx_feature(int(self.version.partition(".")[0]), version)
        target = [f"-mtriple={ir_files.TRIPLE}", f"-mcpu={cpu}", f"-mattr={feature}"]
        usual = [*target, _NUMBERED.get(opt, "-O2"), "-fp-contract=fast"]
        # llc refuses an option that is given twice.
        replaced = {_option(flag) for flag in self.flags} - {"mattr"}
        return [
            self.program,
            *(flag for flag in usual if _option(flag) not in replaced),
            *self.flags,
            "-o",
            "-",
        ]

    def _of_file(self, unit: Unit, file: File, opt: Level) -> Made:
        command = self.command(opt, *ir_files.target_of(file, unit.source.arch))
        done = unit.run([*command, file.name])
        label = ir_files.labelled(self.identity.label, file)
        return Made(done.stdout, label, (unit.shown([*command, file.name]),), done.stderr)


def _option(flag: str) -> str:
    return re.sub(r"^O\d$", "O", flag.lstrip("-").partition("=")[0])


class _BehindClang(ClangUnit):
    def __init__(self, llc: Llc, source: Source, scratch: Path) -> None:
        super().__init__(llc.front_end, source, scratch)
        self._llc = llc

    def compile(self, opt: str, aggregates: str) -> Code:
        label = f"{self.toolchain.identity.label} with {self._llc.identity.label}"
        return replace(super().compile(opt, aggregates), compiler=label)

    def _back_end(self, opt: Level, ir: str) -> Output:
        command = self._llc.command(opt, self.target)
        done = self.run(command, ir)
        return Output(ptx.parse(done.stdout), (self.shown(command),), done.stderr)
