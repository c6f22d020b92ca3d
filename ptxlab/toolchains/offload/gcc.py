"""OpenMP and OpenACC programs through a GCC's own drivers, with libgomp."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from ptxlab.errors import UsageError
from ptxlab.files import digest, stamp
from ptxlab.toolchains import targets, tools
from ptxlab.toolchains.base import Identity
from ptxlab.toolchains.gcc.offload import OffloadGcc
from ptxlab.toolchains.languages import Language
from ptxlab.toolchains.offload import regions
from ptxlab.toolchains.offload.base import Built, Job, Runtime, Session
from ptxlab.toolchains.offload.image import DeviceImage
from ptxlab.toolchains.offload.languages import Model
from ptxlab.toolchains.offload.regions import Region

_DRIVERS = {Language.C: "gcc", Language.CXX: "g++", Language.FORTRAN: "gfortran"}
_MODEL_FLAGS = {Model.OPENMP: "-fopenmp", Model.OPENACC: "-fopenacc"}
_LIBGOMP = ("libgomp.so.1", "libgomp-plugin-nvptx.so.1")
_QUADMATH = "libquadmath.so.0"  # which libgfortran needs on some processors
# -fcallgraph-info writes such a line for each function, and an outlined one lies at its directive.
_OUTLINED = re.compile(r'title: "(?:[^"]*:)?([^":]*\._omp_fn\.\d+)" label: "[^"]*\\n([^"]*):(\d+):\d+"')


@dataclass(frozen=True)
class GccBuilder:
    toolchain: OffloadGcc
    languages: frozenset[Language]

    @cached_property
    def identity(self) -> Identity:
        own = self.toolchain.identity
        stamps = [stamp(path) for path in (*self._drivers.values(), *self.runtime.libraries.values())]
        return Identity(own.label, digest(own.fingerprint, stamps))

    @cached_property
    def runtime(self) -> Runtime:
        found = {name: self._library(name) for name in _LIBGOMP}
        if missing := [name for name, path in found.items() if not path.is_absolute()]:
            raise tools.MissingTool(
                f"{self.toolchain.host} has no {missing[0]}: install libgomp-plugin-nvptx1"
            )
        if Language.FORTRAN in self.languages:
            found[_QUADMATH] = self._library(_QUADMATH)
        return Runtime({name: path for name, path in found.items() if path.is_absolute()})

    def _library(self, name: str) -> Path:
        return Path(tools.run([self.toolchain.host, f"-print-file-name={name}"]).stdout.strip())

    @cached_property
    def _drivers(self) -> dict[Language, Path]:
        host, found = self.toolchain.host, {}
        for language in sorted(self.languages):
            found[language] = host.with_name(_DRIVERS[language].join(host.name.rsplit("gcc", 1)))
            if not found[language].exists():
                name = found[language].name
                raise tools.MissingTool(
                    f"{name} was not found: install the package {name}, or run `make env`"
                )
        return found

    def build(self, job: Job) -> Built:
        session = Session(job := self._with_own_flags(job))
        device = [
            f"-misa={targets.target(job.arch)}",
            *(f for f in self.toolchain.flags if f.startswith("-m")),
        ]
        # -g1 puts source lines into the PTX, and changes no instruction.
        options = [*self._options(job), "-g1", "-fcallgraph-info"]
        options += ["-foffload=nvptx-none", _for_device(*device, "-Wa,--no-verify")]
        libraries = ["-lm", "-latomic"]
        if Language.FORTRAN in job.languages:
            libraries.insert(0, "-lgfortran")
        binary = session.compile_and_link(
            self._drivers, options, [_for_device(*libraries), *self._static(job)]
        )
        try:
            image = DeviceImage.from_binary(binary)
        except UsageError:  # it has no region
            return session.built(binary, "", {})
        return session.built(binary, image.text, regions.named(_regions(image, job.folder)))

    def build_for_host(self, job: Job) -> Built:
        job = self._with_own_flags(job)
        flags = (*(flag for flag in job.flags if not flag.startswith("-foffload")), "-foffload=disable")
        session = Session(replace(job, flags=flags))
        return session.built(
            session.compile_and_link(self._drivers, self._options(job), self._static(job)), "", {}
        )

    def _with_own_flags(self, job: Job) -> Job:
        """As for kernels, a toolchain's -m flags are for the offload compiler."""
        return replace(job, flags=(*job.flags, *(f for f in self.toolchain.flags if not f.startswith("-m"))))

    def _options(self, job: Job) -> list[str]:
        options = [f"-{job.opt}", _MODEL_FLAGS[job.model], "-no-pie", "-fno-pie"]
        # OpenACC in C++ is mostly written for NVIDIA's compilers, which know C's `restrict` there.
        is_defined = any(flag.startswith(("-Drestrict", "-Urestrict")) for flag in job.flags)
        if job.model is Model.OPENACC and Language.CXX in job.languages and not is_defined:
            options.append("-Drestrict=__restrict")
        return options

    def _static(self, job: Job) -> list[str]:
        """The machine that times the binary need not have Fortran's library."""
        return ["-static-libgfortran"] if Language.FORTRAN in job.languages else []


def _for_device(*options: str) -> str:
    return f"-foffload-options=nvptx-none={' '.join(options)}"


def _regions(image: DeviceImage, folder: Path) -> dict[str, Region]:
    places: dict[str, list[tuple[str, int]]] = defaultdict(list)
    for listing in sorted(folder.glob("ptxlab-*.ci")):
        for symbol, file, line in _OUTLINED.findall(listing.read_text(errors="replace")):
            places[symbol.replace(".", "$")].append((Path(file).name, int(line)))
    found = {}
    for entry in image.kernels:
        symbol = entry.partition("$lto_priv")[0]
        # Static functions of one name in two files have the same symbol there.
        candidates = places[symbol] or [("", 0)]
        own = _source_file(image, entry) if len(candidates) > 1 else ""
        file, line = next((place for place in candidates if _plain(place[0]) == _plain(own)), candidates[0])
        function = symbol.partition("$")[0]
        is_fortran = Path(file).suffix.lower().startswith(".f")
        found[entry] = Region(
            regions.fortran_name(function) if is_fortran else regions.function_name(function), line
        )
    return found


def _plain(file: str) -> str:
    """Without the characters beyond ASCII, which PTX spells in octal."""
    return re.sub(r"\\+\d{3}|[^ -~]", "", file)


def _source_file(image: DeviceImage, entry: str) -> str:
    """The file of the first statement in a kernel, or in the function that holds its body."""
    start = re.search(rf"(?m)^[^/\n]*\.entry {re.escape(entry)} [^;\n]*$", image.own)
    first = image.own.find(".loc ", start.end() if start else 0)
    return image.place(image.own.count("\n", 0, first) + 1).source.partition(":")[0]
