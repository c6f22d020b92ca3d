"""The binary of a CUDA program. It holds no device code, so it is built once for all toolchains.

clang compiles it, since it reads `<<<...>>>` and registers each kernel and variable under its device's name.
"""

from __future__ import annotations

import platform
import re
from dataclasses import dataclass
from pathlib import Path

from ptxlab import paths
from ptxlab.errors import CompileError
from ptxlab.files import digest, stamp
from ptxlab.toolchains import targets, tools
from ptxlab.toolchains.cuda_programs import limits
from ptxlab.toolchains.cuda_programs.flags import Flags
from ptxlab.toolchains.cxx import headers
from ptxlab.toolchains.languages import Language
from ptxlab.toolchains.offload.base import BINARY, Built, Job, Session

# Benchmarks are often older than today's rules: they leave out a `return`, a prototype or an `extern`.
_EVERY_FILE = (
    "--no-default-config", f"--target={platform.machine()}-linux-gnu", "-O1", "-fPIE", "-Wno-everything",
    "-fno-strict-aliasing", "-fwrapv", "-MD",
)  # fmt: skip
_CXX = (headers.STANDARD, "-fno-strict-return", "-fclang-abi-compat=17")
# With no toolkit in sight, clang launches through cudaSetupArgument, which tells each argument's size.
_CUDA = ("--cuda-host-only", "-nocudainc", "-nocudalib", "--cuda-path=/nonexistent", "-fuse-cuid=none")
_LIBRARIES = ("-lcudart", "-l:libgomp.a", "-lm", "-pthread", "-ldl")


@dataclass(frozen=True)
class HostProgram:
    """`with_kernels` has the places, among the job's units, of the files that define a kernel."""

    built: Built
    with_kernels: tuple[int, ...]


def fingerprint() -> str:
    """Changes when one of the host's compilers does."""
    return digest(stamp(_clang()), stamp(headers.host_compiler()))


def build(job: Job, runtime: Path) -> HostProgram:
    """`runtime` is the folder of the library to link against. The same job gives the same bytes."""
    session, flags = Session(job), Flags.sort(job.flags)
    objects = [f"ptxlab-{number}.o" for number in range(len(job.units))]
    # <omp.h> is among GCC's built-in headers.
    gcc_headers = tools.run([headers.host_compiler(), "-print-file-name=include"]).stdout.strip()
    of_host = ["-nostdlibinc", *headers.of_host(for_nvptx=False), "-idirafter", gcc_headers]
    common: tools.Command = [_clang(), *_EVERY_FILE, *of_host]
    output = ["-s", "-Wl,--build-id=none", "-o", BINARY]
    linking: tools.Command = [*objects, *flags.linker, "-L", runtime, *_LIBRARIES, *output]
    try:
        for number, unit in enumerate(job.units):
            reading = _reading(unit.language, job, f"ptxlab-{number}.number")
            (job.folder / f"ptxlab-{number}.number").write_text(f"{number}\0")
            session.run(
                [*common, *reading, *flags.for_host(unit.language), "-c", unit.path, "-o", objects[number]]
            )
        session.run([headers.host_compiler(), *linking])
    except CompileError as error:
        # The linker's last line says only that it has failed.
        causes = re.findall(r"(?:undefined reference to|multiple definition of|cannot find) .*", str(error))
        named = CompileError("\n".join([*causes[:1], str(error)]))
        limits.check(named)
        raise named from None
    registering = (b"__cudaRegisterFunction" in (job.folder / name).read_bytes() for name in objects)
    with_kernels = tuple(number for number, has_kernels in enumerate(registering) if has_kernels)
    return HostProgram(session.built((job.folder / BINARY).read_bytes(), "", {}), with_kernels)


def _clang() -> Path:
    return tools.find(
        "clang", "it compiles a CUDA program's host code for every toolchain, so run `make env`"
    )


def _reading(language: Language, job: Job, device_code: str) -> list[str | Path]:
    """The flags for one language. The runtime is handed the file `device_code` when the program starts."""
    if language is Language.C:
        return ["-x", "c", "-std=gnu17", "-fcommon", "-isystem", headers.CUDA]
    if language is not Language.CUDA:
        return ["-x", "c++", *_CXX, "-isystem", headers.CUDA]
    own = [*headers.own(language, targets.target(job.arch)), "-U__CUDA_ARCH__"]
    embedded = ["-Xclang", "-fcuda-include-gpubinary", "-Xclang", device_code]
    return ["-x", "cuda", *_CUDA, *_CXX, *own, "-include", paths.INCLUDE / "cuda/ptxlab/host.h", *embedded]
