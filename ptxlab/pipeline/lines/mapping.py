"""From a row's stored PTX to its source lines, by way of a second build with line information.

The second build never takes the place of the first. Its instructions are set against those of a plain build,
and the passes run on the plain one, so nothing that is stored or timed depends on line information.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import NamedTuple

from ptxlab import passes, ptx
from ptxlab.benchmarks.programs import Model
from ptxlab.display.align import common
from ptxlab.display.words import listed
from ptxlab.errors import Error, RowError
from ptxlab.passes.analyses.traffic import traffic
from ptxlab.passes.driver.program import CLONE_MARK
from ptxlab.pipeline.lines import locations
from ptxlab.pipeline.lines.locations import Place, Texts
from ptxlab.pipeline.lines.origin import Origin
from ptxlab.pipeline.programs import compiling as program_compiling
from ptxlab.pipeline.programs.cuda import compiling as cuda_compiling
from ptxlab.pipeline.stages import assembling, compiling
from ptxlab.ptx import Function, Instruction, Label, Module, images
from ptxlab.toolchains import Toolchain
from ptxlab.toolchains.cuda_programs.joining import SUFFIX
from ptxlab.toolchains.flags import flags_of
from ptxlab.toolchains.gcc.abi import Gcc
from ptxlab.toolchains.names import source_name

_NUMBERED_NAME = re.compile(r"(?<![\w.$%])[%$A-Za-z_][\w$]*\d(?![\w$])")
_JOINED = re.compile(rf"{re.escape(SUFFIX)}\d+")
_PTX_LINE = re.compile(r"PTX line (\d+), `[^`]*`(?! \([^()]*:\d+\))")


@dataclass(frozen=True)
class SourceMap:
    """`places` goes by the lines of the stored PTX. `lack` says why some or all of them have none."""

    places: Mapping[int, Place] = field(default_factory=dict)
    texts: Texts = field(default_factory=dict)
    lack: str = ""

    @classmethod
    def lacking(cls, row: str, reason: Error) -> SourceMap:
        return cls(lack=f"{row} has no source lines: {str(reason).splitlines()[0].removesuffix('.')}.")

    def text(self, place: Place) -> str:
        return self.texts[place.file][place.line - 1].strip()

    def annotated(self, message: str) -> str:
        """A hazard or a fault, with the source line after each instruction that it names."""

        def placed(found: re.Match[str]) -> str:
            return f"{found[0]} ({place})" if (place := self.places.get(int(found[1]))) else found[0]

        return _PTX_LINE.sub(placed, message)


class _Part(NamedTuple):
    """One run's output, the folder that it ran in, and the suffix that its names get where they clash."""

    text: str
    home: str
    suffix: str = ""


@dataclass(frozen=True)
class _Build:
    """A compiler's PTX before any pass. For an image of several modules, `text` is the user's."""

    text: str
    kernels: tuple[str, ...]
    context: passes.Context
    parts: Sequence[_Part]


def source_map(origin: Origin, stored: str) -> SourceMap:
    """This runs the row's compiler, and no code of the benchmark's."""
    texts = locations.texts_of(origin.benchmark.sources.files)
    try:
        found, doubtful = _places(origin, own_part(stored), texts)
    except Error as error:
        return SourceMap.lacking(origin.name, error)
    lack = ""
    if doubtful:
        names = listed(dict.fromkeys(map(source_name, doubtful)), 4)
        lack = f"{origin.name} has no source lines for {names}: line information changes the machine code."
    return SourceMap(found, {file: texts[file] for file in {place.file for place in found.values()}}, lack)


def own_part(text: str) -> str:
    return images.split(text)[0] if images.is_image(text) else text


def _places(origin: Origin, stored: str, texts: Texts) -> tuple[dict[int, Place], list[str]]:
    """The places, and the functions that get none since the two builds disagree on them."""
    benchmark, flags = origin.benchmark, flags_of(origin.toolchain).lines
    if not flags or benchmark.suffix in (".ll", ".ptx"):
        raise RowError("it was made from a file of PTX or IR, and not from a source.")
    plain = _build(origin, origin.toolchain)
    module = ptx.parse(plain.text)
    rewritten = passes.apply(module, origin.variant.passes, plain.context)
    if own_part(str(rewritten.module) if rewritten.reports else plain.text) != stored:
        raise RowError(
            f"{origin.toolchain.identity.label} and the passes now give other PTX than the folder holds, "
            f"which is from {origin.row.result.compiler}. Build the row again."
        )
    # GCC's programs are always built with line information.
    has_lines = is_offloaded(origin) and isinstance(origin.toolchain, Gcc)
    lined = plain if has_lines else _build(origin, origin.with_flags(*flags))
    twins: dict[str, tuple[Function, dict[int, Place]]] = {}
    for part in lined.parts:
        twin = ptx.parse(part.text)
        known = locations.places(twin, texts, part.home)
        for function in twin.functions:
            twins[function.name + (part.suffix if function.name in twins else "")] = function, known
    if not any(known for _, known in twins.values()):
        raise RowError(f"{origin.toolchain.identity.label} writes none with {' '.join(flags)}.")
    unlike = [
        f.name for f in module.functions if f.name not in twins or _shape(f) != _shape(twins[f.name][0])
    ]
    doubtful = [] if not unlike or _same_machine_code(plain, lined, origin.row.arch) else unlike
    found: dict[int, Place] = {}
    for function in module.functions:
        if function.name in twins and function.name not in doubtful:
            found |= _by_likeness(function, *twins[function.name])
    found |= _copies(module, found)
    if not rewritten.reports:
        return found, doubtful
    is_traced = not passes.user_passes(origin.variant.passes)
    return _through_passes(
        module, rewritten.module if is_traced else None, ptx.parse(stored), found
    ), doubtful


def is_offloaded(origin: Origin) -> bool:
    program = origin.benchmark.program
    return program is not None and program.model is not Model.CUDA


def _build(origin: Origin, toolchain: Toolchain) -> _Build:
    benchmark, variant, arch = origin.benchmark, origin.variant, origin.row.arch
    if benchmark.program and is_offloaded(origin):
        builder = program_compiling.builder_for(toolchain, benchmark.program)
        built = program_compiling.Compiler(benchmark, benchmark.program, toolchain, builder, arch).build(
            variant.opt
        )
        text = own_part(built.image)
        parts = [_Part(text, benchmark.program.folder)]
        return _Build(text, tuple(built.entries.values()), passes.Context(), parts)
    mode = variant.opt, variant.aggregates
    with ExitStack() as scratch:
        if benchmark.program:
            joiner = cuda_compiling.Compiler(benchmark, benchmark.program, toolchain, arch, scratch)
            compiled, units = joiner.compile(*mode), joiner.units
        else:
            units = {0: compiling.Compiler(benchmark, toolchain, arch, scratch)}
            compiled = units[0].compile(*mode)
        parts = [
            _Part(
                own.compile(*mode).text, posixpath.dirname(own.benchmark.sources.kernel), f"{SUFFIX}{number}"
            )
            for number, own in units.items()
        ]
    code = compiled.code
    return _Build(compiled.text, code.kernels, passes.Context(True, code.signatures, code.noinline), parts)


def _shape(function: Function) -> list[str]:
    """The instructions, with registers and labels numbered in order of appearance."""
    numbers: dict[str, str] = {}

    def renamed(name: re.Match[str]) -> str:
        return numbers.setdefault(name[0], f"#{len(numbers)}")

    texts = (_JOINED.sub("", str(instruction)) for instruction in function.instructions())
    return [_NUMBERED_NAME.sub(renamed, text) for text in texts]


def _same_machine_code(first: _Build, second: _Build, arch: str) -> bool:
    try:
        made = [assembling.assemble(build.text, first.kernels, arch) for build in (first, second)]
    except RowError:
        return False
    return all(a.resources.sass_hash == b.resources.sass_hash for a, b in zip(*made, strict=True))


def _by_likeness(function: Function, twin: Function, known: Mapping[int, Place]) -> dict[int, Place]:
    """Each instruction gets the place of the one that it lines up with."""
    ours, theirs = list(function.instructions()), list(twin.instructions())
    pairs = dict(common([i.mnemonic for i in ours], [i.mnemonic for i in theirs]))
    own = (known.get(theirs[pairs[n]].line) if n in pairs else None for n in range(len(ours)))
    return dict(_filled(function, ours, own, known.get(twin.line + 1)))


def _copies(module: Module, known: Mapping[int, Place]) -> dict[int, Place]:
    """A loop that starts a kernel by copying a parameter. clang gives it the line of the first statement."""
    found: dict[int, Place] = {}
    for name, own in traffic(module).items():
        function = module.function(name)
        if not (start := known.get(function.line + 1)):
            continue
        labels = [statement.line for statement in function.statements() if isinstance(statement, Label)]
        branches = [i.line for i in function.instructions() if i.opcode == "bra"]
        for copy in (copy for copy in own.copies if not copy.through_pointer):
            lines = {instruction.line for instruction in copy.instructions}
            if function.is_kernel and copy.in_loop and min(lines) < min(branches, default=0):
                top = max((line for line in labels if line < min(lines)), default=min(lines))
                lines.update(i.line for i in function.instructions() if top < i.line <= min(branches))
                found |= dict.fromkeys(lines, start)
    return found


def _through_passes(
    before: Module, traced: Module | None, stored: Module, known: Mapping[int, Place]
) -> dict[int, Place]:
    """`traced` is `stored` with the lines of `before` on its instructions, which a user's pass loses."""
    originals, found = {function.name: function for function in before.functions}, dict[int, Place]()
    for function in stored.functions:
        if not (original := originals.get(function.name.partition(CLONE_MARK)[0])):
            continue
        if traced:
            own = (known.get(i.line) for i in traced.function(function.name).instructions())
            found.update(_filled(function, list(function.instructions()), own, known.get(original.line + 1)))
        else:
            found |= _by_likeness(function, original, known)
    return found


def _filled(
    function: Function, instructions: Sequence[Instruction], own: Iterable[Place | None], start: Place | None
) -> Iterator[tuple[int, Place]]:
    """An instruction without a place gets that of the one before it. A library's function gets none."""
    if place := start:
        yield function.line + 1, place
        for instruction, found in zip(instructions, own, strict=True):
            place = found or place
            yield instruction.line, place
