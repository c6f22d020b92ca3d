"""The `.target` and `.version` that a row's PTX declares.

A row declares the oldest that will do, so that one text serves many cards and drivers.
"""

import re

from ptxlab.errors import Unsupported
from ptxlab.ptx import Directive, Module, parameter_offsets
from ptxlab.toolchains import tools

OLDEST_ARCH = "sm_75"  # the oldest that CUDA 13's ptxas and NVRTC know
_USUAL = "sm_80"  # the newest that every supported compiler knows
# Every row declares at least this, so that the same inline PTX assembles whichever compiler passed it on.
_VERSION = (7, 8)
_LATER_VERSIONS = (*((8, minor) for minor in range(9)), *((9, minor) for minor in range(10)))
# Kernel parameters beyond 4 KB came with PTX 8.1.
_SMALL_PARAMS_BYTES, _LARGE_PARAMS_VERSION = 4096, (8, 1)


def number(arch: str) -> int:
    """90 for sm_90 and sm_90a."""
    return int(re.sub(r"\D", "", arch))


def target(arch: str) -> str:
    """What compilers are told to write for, when their code will be assembled for `arch`."""
    return _USUAL if number(arch) >= number(_USUAL) else OLDEST_ARCH


def versioned(module: Module) -> Module:
    largest = max(parameter_offsets(kernel.params)[1] for kernel in module.kernels)
    return module.requiring(_LARGE_PARAMS_VERSION if largest > _SMALL_PARAMS_BYTES else _VERSION)


def admitting_inline_ptx(module: Module, arch: str) -> Module:
    """The module with as late a version and target, up to `arch`, as ptxas asks for.

    Compilers pass inline PTX on unread, so only ptxas knows what it needs.
    """
    versions = (version for version in _LATER_VERSIONS if version > module.version)
    raised = module
    while complaint := _complaint(raised, arch):
        if ".version" in complaint and "Unsupported" not in complaint and (version := next(versions, None)):
            raised = raised.requiring(version)
        elif ".target" not in complaint:
            return module  # the assembler will report it
        elif raised.directive(".target") == arch:
            raise Unsupported(f"{arch} lacks what the inline PTX uses: {complaint.partition(': ')[2]}")
        else:
            old, new = Directive(".target", raised.directive(".target") or ""), Directive(".target", arch)
            raised = Module([new if item == old else item for item in raised.items])
    return raised


def _complaint(module: Module, arch: str) -> str:
    """ptxas's first error about a version or a target."""
    said = syntax_errors(str(module), arch)
    return next(iter(re.findall(r"(?:error|fatal) +: .*\.(?:version|target).*", said)), "")


def syntax_errors(text: str, arch: str) -> str:
    """ptxas's errors about `text` as kernel.ptx. Given a virtual architecture, it only parses."""
    with tools.scratch() as folder:
        (folder / "kernel.ptx").write_text(text, encoding="ascii", errors="replace")
        virtual = arch.replace("sm", "compute")
        done = tools.run([tools.find("ptxas"), f"-arch={virtual}", "kernel.ptx"], folder, check=False)
    errors = [line for line in done.stderr.splitlines() if not re.search(r"(?:warning|info) +:", line)]
    return "\n".join(errors) if done.returncode else ""
