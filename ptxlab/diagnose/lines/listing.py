"""A row's source, PTX and SASS, tied to one another. No code of the benchmark's runs for this."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest
from typing import NamedTuple

from ptxlab import ptx
from ptxlab.diagnose.subject import Location, Subject, row_of
from ptxlab.display.grid import Grid, Text
from ptxlab.errors import Error
from ptxlab.pipeline.lines.locations import Place, keyed
from ptxlab.pipeline.lines.mapping import SourceMap, is_offloaded, own_part, source_map
from ptxlab.pipeline.progress import progress
from ptxlab.pipeline.stages import assembling, disassembling
from ptxlab.ptx.syntax import highlight
from ptxlab.results.folder import Folder
from ptxlab.results.records import Row
from ptxlab.runners import LocalRunner, in_this_process
from ptxlab.toolchains.names import source_name
from ptxlab.toolchains.offload import linking
from ptxlab.toolchains.sass import sections
from ptxlab.toolchains.sass.assembler import Assembled
from ptxlab.toolchains.sass.sections import OWN_ROUTINES


class Group(NamedTuple):
    """The code of one source line, or of one function that has no source."""

    ptx: list[str]
    sass: list[str]


@dataclass(frozen=True)
class Listing:
    """`sass` has the machine instructions that came from each line of the stored PTX."""

    text: str
    source: SourceMap
    sass: Mapping[int, Sequence[str]]

    def groups(self) -> dict[Place | str, Group]:
        """In the order of the source, and then the libraries' functions by name."""
        found: defaultdict[Place | str, Group] = defaultdict(lambda: Group([], []))
        for function in ptx.parse(own_part(self.text)).functions:
            name = source_name(function.name)
            for line, code in [(function.line + 1, ""), *((i.line, str(i)) for i in function.instructions())]:
                if code or line in self.sass:
                    group = found[self.source.places.get(line, name)]
                    group.ptx.extend(filter(None, [code]))
                    group.sass.extend(self.sass.get(line, ()))
        return {key: found[key] for key in in_order(found)}

    def title(self, key: Place | str) -> str:
        return f"{key}  {self.source.text(key)}" if isinstance(key, Place) else f"{key}, with no source"

    def grid(self) -> Grid:
        rows: list[list[Text]] = []
        for key, group in self.groups().items():
            rows.append([[(self.title(key), "strong")]])
            rows += [[highlight.spans(f"  {a}"), b] for a, b in zip_longest(*group, fillvalue="")]
        return Grid("<<", rows, ("  PTX", "SASS"), listing=True)


def in_order(keys: Mapping[Place | str, object]) -> list[Place | str]:
    return [
        *sorted(key for key in keys if isinstance(key, Place)),
        *sorted(k for k in keys if isinstance(k, str)),
    ]


def of_row(folder: Folder, row: str | int, study: Location | None = None) -> Listing:
    found = row_of(folder, row)
    return _listings(folder, study, [folder.rows.index(found)])[0]


def of_rows(folder: Folder, study: Location | None = None) -> dict[int, Listing]:
    """For each row that has PTX, by its position."""
    alike: defaultdict[str, list[int]] = defaultdict(list)
    for index, row in enumerate(folder.rows):
        if row.ptx_file:
            alike[row.benchmark].append(index)
    parts, found = list(alike.values()), dict[int, Listing]()
    with progress("Finding lines", sum(map(len, parts))) as advance:
        for number, made in LocalRunner()(partial(_listings, folder, study), parts):
            if not isinstance(made, Error):
                found.update(zip(parts[number], made, strict=True))
            advance(len(parts[number]), folder.rows[parts[number][0]].benchmark)
    return found


def _listings(folder: Folder, study: Location | None, indices: list[int]) -> list[Listing]:
    """What cannot be had, for want of a compiler or of a toolchain's definition, is said in `source.lack`."""
    with suppress(Error):  # one run of nvdisasm serves them all; each row meets any error again
        name = folder.rows[indices[0]].benchmark
        rows = [
            folder.rows[n]
            for n in indices
            if folder.rows[n].sass_file and not folder.benchmarks[name].program
        ]
        kernels = [kernel for row in rows for kernel in _assembled(row, folder.ptx(row))]
        disassembling.disassemble(kernels, folder.rows[indices[0]].arch, in_this_process)

    def one(index: int) -> Listing:
        try:
            return listing(Subject.of(folder, index, study=study), folder.ptx(folder.rows[index]))
        except Error as error:
            return Listing("", SourceMap.lacking(folder.rows[index].name, error), {})

    return list(map(one, indices))


def listing(subject: Subject, text: str, source: SourceMap | None = None) -> Listing:
    sass: defaultdict[int, list[str]] = defaultdict(list)
    key = keyed(ptx.parse(own_part(text)))
    for code, lines in _machine_code(subject, text) if subject.row.sass_file else ():
        for line, instruction in _instructions(code, lines):
            sass[key(line)].append(instruction)
    return Listing(text, source or source_map(subject, text), dict(sass))


def _machine_code(subject: Subject, text: str) -> Iterator[tuple[str, Sequence[int]]]:
    """Listings, each with the PTX line of every instruction."""
    arch = subject.row.arch
    if is_offloaded(subject):
        own = own_part(text)
        binary, _ = linking.assembled(own, arch, 0)
        for section in sections.executed([(binary, 1)], range(1, own.count("\n") + 2), arch):
            if not section.name.startswith(OWN_ROUTINES):
                yield section.listing, section.lines
        return
    kernels = _assembled(subject.row, text)
    listings = disassembling.disassemble(kernels, arch, in_this_process)
    for kernel in kernels:
        if isinstance(listed := listings[kernel.code], Error):
            raise listed
        yield listed.text, kernel.lines


def _assembled(row: Row, text: str) -> list[Assembled]:
    entries = tuple(row.result.entries.get(name, name) for name in row.result.kernels)
    return assembling.assemble(text, entries, row.arch)


def _instructions(code: str, lines: Sequence[int]) -> Iterator[tuple[int, str]]:
    """Without the routines that ptxas adds, such as division: the calls of them are shown."""
    numbers, is_added = iter(lines), False
    for text in code.splitlines():
        if text.startswith("\t"):
            line = next(numbers)
            if not is_added:
                yield line, text.strip()
        elif not text.startswith("."):
            is_added = text.startswith(OWN_ROUTINES)
