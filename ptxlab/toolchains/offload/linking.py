"""Linking an image as the driver does: each module is assembled alone, under the relocatable ABI."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ptxlab import paths
from ptxlab.errors import CompileError, Error
from ptxlab.files import digest, stamp, write_atomically
from ptxlab.toolchains import targets, tools
from ptxlab.toolchains.offload.image import DeviceImage

# Line information ties machine instructions to PTX lines, and changes none of them.
_FLAGS = ("-c", "-v", "-lineinfo")
_REPORT = re.compile(r"Function properties for '([^']*)':\s*\n[^\n]*?: (used [^\n]*)")
_FIGURE = re.compile(r"(\d+) (?:bytes )?(\w+)")
_SPILLS = re.compile(r"Function properties for (\S+)\s*\n[^\n]*?(\d+) bytes spill stores")
# For sm_90 alone, nvlink counts with a kernel's shared memory the part that the system keeps for itself.
_RESERVED_SHARED_BYTES, _RESERVING_ARCH = 1024, 90


@dataclass(frozen=True)
class Attributes:
    """What a kernel takes, with all that it can call. nvlink gives no stack where calls may recurse."""

    registers: int
    stack_bytes: int
    shared_bytes: int
    local_bytes: int


@dataclass(frozen=True)
class Linked:
    """`spills` has the bytes that each function stores. `objects` has each module's relocatable cubin."""

    cubin: bytes
    kernels: dict[str, Attributes]
    spills: dict[str, int]
    objects: tuple[bytes, ...]


def link(image: DeviceImage, arch: str) -> Linked:
    """A module that ptxas refuses, or a name that none defines, is a CompileError."""
    objects = [assembled(module, arch, number) for number, module in enumerate(image.modules)]
    with tools.scratch() as folder:
        files = [f"module{number}.o" for number in range(len(objects))]
        for file, (code, _) in zip(files, objects, strict=True):
            (folder / file).write_bytes(code)
        done = tools.run([tools.find("nvlink"), "-v", f"-arch={arch}", *files, "-o", "image.cubin"], folder)
        cubin = (folder / "image.cubin").read_bytes()
    kernels = {name: _attributes(line, arch) for name, line in _REPORT.findall(done.stdout + done.stderr)}
    spills = {name: int(size) for _, log in objects for name, size in _SPILLS.findall(log)}
    return Linked(cubin, kernels, spills, tuple(code for code, _ in objects))


def _attributes(line: str, arch: str) -> Attributes:
    figures = {name: int(number) for number, name in _FIGURE.findall(line)}
    shared = figures.get("smem", 0)
    if targets.number(arch) == _RESERVING_ARCH:
        shared = max(shared - _RESERVED_SHARED_BYTES, 0)
    return Attributes(figures["registers"], figures.get("stack", 0), shared, figures.get("lmem", 0))


def assembled(module: str, arch: str, number: int) -> tuple[bytes, str]:
    """A module's relocatable cubin and what ptxas said of it. A damaged entry of the cache is only a miss."""
    ptxas = tools.find("ptxas")
    path = paths.cache() / "modules" / digest(module, arch, _FLAGS, str(ptxas), stamp(ptxas))
    with suppress(OSError, ValueError):
        check, log, code = path.read_bytes().split(b"\0", 2)
        if check.decode() == digest(log, code):
            return code, log.decode()
    code, said = _run_ptxas(ptxas, module, arch, f"module{number}.ptx")
    with suppress(Error):  # a cache that cannot be written costs only time
        write_atomically(path, b"\0".join([digest(said, code).encode(), said.encode(), code]))
    return code, said


def _run_ptxas(ptxas: Path, module: str, arch: str, file: str) -> tuple[bytes, str]:
    with tools.scratch() as folder:
        (folder / file).write_text(module, encoding="ascii", errors="replace")
        try:
            done = tools.run([ptxas, *_FLAGS, f"-arch={arch}", file, "-o", "module.o"], folder)
        except CompileError as error:
            said = [line for line in str(error).splitlines() if not line.startswith("ptxas info")]
            raise CompileError("\n".join(said)) from None
        return (folder / "module.o").read_bytes(), done.stdout + done.stderr
