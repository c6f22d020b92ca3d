"""From a file's PTX, or a back end's PTX for its IR, to a row's code."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from ptxlab import ptx
from ptxlab.display.producer import producer
from ptxlab.errors import CompileError, Unsupported, UsageError
from ptxlab.modes import Aggregates, Level
from ptxlab.ptx import Module
from ptxlab.toolchains import targets
from ptxlab.toolchains.base import Code, Description, Output, Source, Toolchain, Unit
from ptxlab.toolchains.files.entries import counterparts, fitted, nameless
from ptxlab.toolchains.link import libm
from ptxlab.toolchains.link.library import declarations, definitions
from ptxlab.toolchains.link.linker import SYSTEM_CALLS, link
from ptxlab.toolchains.modes import Modes
from ptxlab.toolchains.names import renamed


@dataclass(frozen=True)
class File:
    name: str
    text: str

    @classmethod
    def read(cls, path: Path) -> "File":
        try:
            return cls(path.name, path.read_text(encoding="utf-8-sig", errors="replace"))
        except OSError as error:
            raise UsageError(f"cannot read {path}: {error.strerror}") from None


@dataclass(frozen=True)
class Made:
    """PTX, and who made it and how."""

    text: str
    compiler: str = ""
    commands: tuple[str, ...] = ()
    warnings: str = ""


# Makes PTX of a file of IR, at a level, with a unit that runs its commands.
BackEnd = Callable[[Unit, File, Level], Made]


class FileUnit(Unit):
    """`original` describes the source that the file stands beside, if it is not the benchmark itself."""

    known_limits = {}  # noqa: RUF012

    def __init__(
        self,
        toolchain: Toolchain,
        source: Source,
        scratch: Path,
        file: File,
        back_end: BackEnd | None = None,
        original: Unit | None = None,
    ) -> None:
        super().__init__(toolchain, source, scratch)
        self._file, self._back_end, self._original = file, back_end, original
        self._made, self._parsed = cache(self._make), cache(self._parse)

    def describe(self, epilogue: str = "") -> Description:
        if self._original:
            return self._original.describe(epilogue)
        kernels = {
            kernel.name: nameless(kernel) for kernel in self._parsed(self._made(Level.O2).text).kernels
        }
        return Description(kernels, tuple(kernels), frozenset())

    def preprocess(self) -> str:
        return self._file.text

    def intermediate(self, opt: Level, aggregates: Aggregates) -> str:
        if self._back_end is None:
            raise Unsupported(f"{self._file.name} came as PTX, with nothing before it")
        return self._file.text

    def translate(self, opt: Level) -> Output:
        made = self._made(opt)
        entries = [kernel.name for kernel in self._parsed(made.text).kernels]
        if not entries:
            raise CompileError(f"{self._file.name} has no kernel")
        new_names = counterparts([kernel.name for kernel in self.kernels], entries, self._file.name)
        module = self._parsed(renamed(made.text, new_names))
        kernels = [fitted(module.function(kernel.name), kernel, self._file.name) for kernel in self.kernels]
        return Output(module.replacing(kernels), made.commands, made.warnings)

    def build(self, opt: Level, aggregates: Aggregates) -> tuple[Output, Modes]:
        """The PTX stays as it is, unless it has kernels beyond the source's or needs a library."""
        output = self.translate(opt)
        module = output.module
        by_value = any(p.type.is_aggregate for kernel in self.kernels for p in kernel.parameters)
        if aggregates != Aggregates.DEFAULT and (
            by_value or any(p.shape for k in module.kernels for p in k.params)
        ):
            raise Unsupported(f"{self._file.name} has no {aggregates}: it passes aggregates as it is written")
        wanted = {item.name for item in declarations(module)} - {item.name for item in definitions(module)}
        is_gcc = producer(module).family == "gcc"  # which leaves it to its assembler to order declarations
        if wanted - SYSTEM_CALLS or len(module.kernels) > len(self.kernels) or is_gcc:
            libdevice = {f"__nv_{name}": f"libm_{name}" for name in libm.functions()}
            output = link(self, replace(output, module=self._parsed(renamed(str(module), libdevice))))
        if self._complaint(str(output.module)):
            raise CompileError(self._complaint(self._made(opt).text) or self._complaint(str(output.module)))
        is_idle = self._back_end is None and opt != Level.O2
        return output, Modes(
            {}, aggregates, f"{self._file.name} is the same at every level" if is_idle else ""
        )

    def compile(self, opt: str, aggregates: str) -> Code:
        output, modes = self.build(Level(opt), Aggregates(aggregates))
        named = producer(output.module).named or "anonymous"
        compiler = self._made(Level(opt)).compiler or f"{named} PTX file"
        return Code(
            output.module, tuple(kernel.name for kernel in self.kernels), {k.name: k for k in self.kernels},
            modes.effective, modes.detail, output.commands, output.libraries,
            warnings=output.warnings.strip(), compiler=compiler,
        )  # fmt: skip

    def _make(self, opt: Level) -> Made:
        if self._back_end:
            return self._back_end(self, self._file, opt)
        return Made(self._file.text, commands=(f"# the PTX is {self._file.name}",))

    def _parse(self, text: str) -> Module:
        try:
            return ptx.parse(text)
        except ptx.ParseError as error:
            raise CompileError(self._complaint(text) or f"{self._file.name}: {error}") from None

    def _complaint(self, text: str) -> str:
        """What ptxas has against a text, with the cure where the file is too new."""
        name = "kernel.ptx" if self._back_end else self._file.name
        said = targets.syntax_errors(text, self.source.arch).replace("kernel.ptx", name)
        target = re.search(r"^\s*\.target\s+(sm_\w+)", text, re.MULTILINE)
        first, _, rest = said.partition("\n")
        if "Unsupported .version" in first:
            first += ": install a later ptxas, or lower the file's .version"
        elif target and re.search(r"SM version|cannot be compiled (?:for|to)", first):
            first += f": build with --arch {target[1]}"
        return f"{first}\n{rest}".strip()
