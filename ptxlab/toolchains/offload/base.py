"""The protocol behind which a toolchain builds a whole program."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from ptxlab.files import stamp
from ptxlab.toolchains import tools
from ptxlab.toolchains.base import Identity
from ptxlab.toolchains.languages import Language
from ptxlab.toolchains.offload.languages import Model, TranslationUnit

BINARY = "ptxlab-program"
_ABSOLUTE_PATH = re.compile(r"(?<=\s)/(?:\\ |\S)+")
_LINKED_SUFFIXES = (".o", ".a", ".so")
_STANDARDS = {Language.CXX: ("c++", "gnu++"), Language.FORTRAN: ("f", "legacy")}


@dataclass(frozen=True)
class Job:
    """A fresh copy of a program's files below `root`. The build may leave anything in `folder`."""

    root: Path
    folder: Path
    units: tuple[TranslationUnit, ...]
    model: Model
    flags: tuple[str, ...]
    opt: str
    arch: str

    @property
    def languages(self) -> set[Language]:
        return {unit.language for unit in self.units}


@dataclass(frozen=True)
class Runtime:
    """What a binary needs to run. `libraries` travel with its row, and `folders` are too large to."""

    libraries: Mapping[str, Path] = field(default_factory=dict)
    folders: tuple[Path, ...] = ()


@dataclass(frozen=True)
class Built:
    """`image` is the text of a DeviceImage. `entries` has each kernel's entry, by the name in a row.

    `outside` holds the stamp of each header that was read from outside the program's files.
    """

    binary: bytes
    image: str
    entries: dict[str, str]
    commands: tuple[str, ...]
    warnings: str = ""
    outside: dict[str, tuple[int, ...]] = field(default_factory=dict)

    @property
    def is_current(self) -> bool:
        return all(stamp(path) == known for path, known in self.outside.items())


class Builder(Protocol):
    """One toolchain's way with programs. What it cannot build, it refuses with Unsupported."""

    @property
    def identity(self) -> Identity:
        """Of the compiler that really builds them."""

    @property
    def runtime(self) -> Runtime: ...

    def build(self, job: Job) -> Built:
        """The same job must give the same bytes, since times are kept under a hash of them."""

    def build_for_host(self, job: Job) -> Built:
        """The reference, which has no image."""


class Session:
    """The commands of one build, run in its folder."""

    def __init__(self, job: Job, environment: Mapping[str, str] | None = None) -> None:
        self._job = job
        self.commands: list[str] = []
        self.warnings: list[str] = []
        # A conda environment has a linker of its own, which does not suit the system's compilers.
        path = os.pathsep.join([os.defpath, os.environ.get("PATH", "")])
        self._environment = {"PATH": path, "SOURCE_DATE_EPOCH": "0", **(environment or {})}

    def run(self, command: tools.Command) -> None:
        settings = (f"{name}={value}" for name, value in self._environment.items())
        said = tools.run(["env", *settings, *command], self._job.folder).stderr
        self.commands.append(tools.shown(command))
        self.warnings += re.sub(r"(?m)^/\S*/(?=[\w+-]+: )", "", tools.without_scratch(said)).splitlines()

    def compile_and_link(
        self, drivers: Mapping[Language, Path], options: Sequence[str | Path], libraries: Sequence[str | Path]
    ) -> bytes:
        """As a makefile would: each unit by its language's driver, with the job's flags last."""
        job, objects = self._job, []
        for_linker = [flag for flag in job.flags if flag.startswith(("-l", "-Wl,")) or _is_linked(flag)]
        flags = [flag for flag in job.flags if flag not in for_linker]
        for number, unit in enumerate(job.units):
            objects.append(f"ptxlab-{number}.o")
            language = [] if unit.language is Language.FORTRAN else ["-MD", "-x", unit.language.lower()]
            own = [flag for flag in flags if _suits(flag, unit.language)]
            self.run([drivers[unit.language], *options, *own, *language, "-c", unit.path, "-o", objects[-1]])
        last = next(each for each in (Language.FORTRAN, Language.CXX, Language.C) if each in job.languages)
        mixed = ["-lstdc++"] if last is Language.FORTRAN and Language.CXX in job.languages else []
        own = [flag for flag in flags if not flag.startswith("-std=")]
        stripped = ["-s", "-Wl,--build-id=none", "-o", BINARY]
        self.run([drivers[last], *options, *own, *objects, *for_linker, *libraries, *mixed, "-lm", *stripped])
        return (job.folder / BINARY).read_bytes()

    def built(self, binary: bytes, image: str, entries: dict[str, str]) -> Built:
        listings = (os.fsdecode(path.read_bytes()) for path in self._job.folder.glob("ptxlab-*.d"))
        read = {name.replace("\\ ", " ") for text in listings for name in _ABSOLUTE_PATH.findall(text)}
        outside = {name: stamp(name) for name in read if not Path(name).is_relative_to(self._job.root)}
        return Built(binary, image, entries, tuple(self.commands), "\n".join(self.warnings).strip(), outside)


def _is_linked(flag: str) -> bool:
    return not flag.startswith("-") and flag.endswith(_LINKED_SUFFIXES)


def _suits(flag: str, language: Language) -> bool:
    """A program in two languages has one list of flags, where a -std= is for one of them."""
    option, _, standard = flag.partition("=")
    meant = next((each for each, starts in _STANDARDS.items() if standard.startswith(starts)), Language.C)
    return option != "-std" or meant is language
