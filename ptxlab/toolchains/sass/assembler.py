"""ptxas: from PTX to a kernel's machine code and the resources that it takes.

Every variant goes through plain ptxas. `ptxas -c` and nvJitLink make relocatable code, whose register
counts differ from those of the whole-program code that the driver's JIT makes.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache

from ptxlab.errors import CompileError
from ptxlab.figures import Resources
from ptxlab.files import digest
from ptxlab.ptx import Module
from ptxlab.toolchains import tools
from ptxlab.toolchains.base import Identity
from ptxlab.toolchains.sass import cubin, origins

DEFAULT_ARCH = "sm_90"

_TARGET = re.compile(r"sm_(\d{2,3})[af]?")
_SOURCE, _OUTPUT = "kernel.ptx", "kernel.cubin"
_ENTRY = re.compile(r"Compiling entry function '([^']*)'")
_PROPERTIES = re.compile(r"Function properties for (\S+)\s*\n([^\n]*)")
_USED = re.compile(r": (Used \d+ registers[^\n]*)")
_FIELD = re.compile(r"(\d+(?:\+\d+)*) ([A-Za-z][^,]*)")
_BLAMED = re.compile(r"\bline (\d+); (?:error|fatal)")
_WARNING = re.compile(r"^ptxas .*\b(?:warning +:|Potential Performance Loss).*", re.MULTILINE)
_RELEASE = re.compile(r"\bV(\d[\d.]*)")


@dataclass(frozen=True)
class Assembled:
    code: cubin.KernelCode
    resources: Resources
    command: str
    warnings: str = ""  # what ptxas said of the whole module, though it succeeded
    lines: tuple[int, ...] = field(default=(), compare=False)  # the PTX line of each instruction


def assemble(ptx_text: str, kernel: str, arch: str) -> Assembled:
    """One kernel of a module, assembled for `arch` whatever older `.target` the text names."""
    return assemble_kernels(ptx_text, [kernel], arch)[0]


def assemble_kernels(ptx_text: str, kernels: Iterable[str], arch: str) -> list[Assembled]:
    """Several kernels of a module, from one run of ptxas."""
    binary, log = run_ptxas(ptx_text, arch)
    figures, command, assembled = resources(log), " ".join(["ptxas", *_arguments(arch)]), []
    warnings = "\n".join(" ".join(line.split()) for line in _WARNING.findall(log))
    lines = origins.ptx_lines(binary)
    for kernel in kernels:
        if kernel not in figures:
            raise CompileError(f"the PTX has no kernel {kernel!r}; it has {', '.join(figures) or 'none'}")
        code = cubin.kernel_code(binary, kernel)
        needs = Resources(**figures[kernel], sass_hash=code.hash)
        assembled.append(Assembled(code, needs, command, warnings, lines[kernel]))
    return assembled


def run_ptxas(ptx_text: str, arch: str) -> tuple[bytes, str]:
    """The cubin of a whole module, and what `ptxas -v` said of it."""
    with tools.scratch() as folder:
        # ptxas refuses any character beyond ASCII, even in a comment.
        (folder / _SOURCE).write_text(ptx_text, encoding="ascii", errors="replace")
        try:
            done = tools.run([tools.find("ptxas"), *_arguments(arch)], folder)
        except CompileError as error:
            raise type(error)(_with_culprit(str(error), ptx_text)) from None
        return (folder / _OUTPUT).read_bytes(), done.stdout + done.stderr


def default_arch(*modules: Module) -> str:
    """`DEFAULT_ARCH`, unless a module's `.target` rules it out."""
    targets = [
        _TARGET.match(text) for text in (DEFAULT_ARCH, *(m.directive(".target") or "" for m in modules))
    ]
    return max((int(target[1]), target[0]) for target in targets if target)[1]


@cache
def identity() -> Identity:
    """The releases of ptxas and nvdisasm. Asked only for its version, nvdisasm skips its slow start."""
    banners = {name: tools.run([tools.find(name), "--version"]).stdout for name in ("ptxas", "nvdisasm")}
    label = ", ".join(f"{name} {''.join(_RELEASE.findall(banner))}" for name, banner in banners.items())
    # NVIDIA ships these as binaries only, and each banner names its build.
    return Identity(label, digest(banners))


def _arguments(arch: str) -> list[str]:
    return ["-v", "-lineinfo", f"-arch={arch}", _SOURCE, "-o", _OUTPUT]


def _with_culprit(message: str, ptx_text: str) -> str:
    """ptxas's complaint with the line that it points at, and without its progress report."""
    said = (
        re.sub(r" +:", " :", line, count=1)
        for line in message.splitlines()
        if not line.startswith("ptxas info")
    )
    headline, *rest = sorted(said, key=lambda line: not re.search(r"\b(?:error|fatal) :", line))
    blamed = [int(number) for number in _BLAMED.findall(message)[:1]]
    lines = ptx_text.split("\n")
    quoted = [f"line {n}: {' '.join(lines[n - 1].split())}" for n in blamed if 0 < n <= len(lines)]
    return "\n".join([headline, *quoted, *rest])


def resources(log: str) -> dict[str, dict[str, int]]:
    """Each kernel's figures in the output of `ptxas -v`.

    The stack is that of the deepest chain of calls, or the kernel's own frame where recursion leaves that
    unknown. Spills are the bytes stored by the kernel and its callees, whose reports follow its own.
    """
    found = {}
    _, *pieces = _ENTRY.split(log)
    for kernel, report in zip(pieces[::2], pieces[1::2], strict=True):
        frames = {name: fields(line) for name, line in _PROPERTIES.findall(report)}
        used = fields(next(iter(_USED.findall(report)), ""))
        if "registers" not in used:
            raise CompileError(f"ptxas -v gave no register count for {kernel}: {report.strip()}")
        own_frame = frames.get(kernel, {}).get("stack frame", 0)
        found[kernel] = {
            "registers": used["registers"],
            "stack_bytes": used.get("cumulative stack size", own_frame),
            "spill_bytes": sum(frame.get("spill stores", 0) for frame in frames.values()),
            "shared_bytes": used.get("smem", 0),
        }
    return found


def fields(line: str) -> dict[str, int]:
    """The figures on one line of `ptxas -v` by what follows each, in any order: releases keep adding some."""
    return {
        name.strip().removeprefix("bytes "): sum(map(int, number.split("+")))
        for number, name in _FIELD.findall(line)
    }
