"""What is installed and works on this machine, and the cure for what does not."""

import platform
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from ptxlab import __version__, gpu, paths, toolchains
from ptxlab.errors import Error
from ptxlab.toolchains import conda, tools
from ptxlab.toolchains.numba import functions as numba_functions
from ptxlab.toolchains.nvidia import libraries as nvidia

_DEFAULT_TOOLCHAINS = ("gcc", "clang")
# NVRTC and NVVM write the PTX version of their own CUDA release, which an earlier driver refuses.
_NVIDIA_PTX_CUDA = 13
_KERNEL = "#include <ptxlab.h>\nKERNEL void probe(int *out) { out[global_id()] = 1; }\n"


@dataclass(frozen=True)
class Finding:
    """`text` is the version, or the cause and its cure. The default study uses what is `needed`."""

    name: str
    ok: bool
    text: str
    needed: bool


def findings() -> list[Finding]:
    installed = [name.replace("-", "@") for name in conda.installed() if name.startswith("clang-")]
    names = dict.fromkeys([*_DEFAULT_TOOLCHAINS, *toolchains.KINDS, *installed, *toolchains.configured()])
    checks: dict[str, Callable[[], str]] = {
        "ptxlab": lambda: f"{__version__} on Python {platform.python_version()}, cache in {paths.cache()}",
        **{name: partial(_compiler, name) for name in names},
        "ptxas": partial(_nvidia_program, "ptxas"),
        "nvdisasm": partial(_nvidia_program, "nvdisasm"),
        "numba": _numba,
        "conda": _conda,
        "GPU": _gpu,
    }
    with ThreadPoolExecutor() as pool:
        return list(pool.map(_finding, checks, checks.values()))


def _finding(name: str, check: Callable[[], str]) -> Finding:
    needed = name in (*_DEFAULT_TOOLCHAINS, "ptxas", "nvdisasm")
    try:
        return Finding(name, True, check(), needed)
    except Error as error:
        return Finding(name, False, str(error).partition("\n")[0], needed)


def _compiler(name: str) -> str:
    """A compiler that states its version may still lack the back end, so it has to compile a kernel."""
    toolchain = toolchains.resolve(name)
    label = toolchain.identity.label
    with tools.scratch() as folder:
        source = folder / "probe.c"
        source.write_text(_KERNEL)
        toolchain.compile(toolchains.Source(source))
    return label


def _nvidia_program(name: str) -> str:
    program = tools.find(name, "run `make env`, or install ptxlab with pip, which brings NVIDIA's wheels")
    return f"{nvidia.release(tools.run([program, '--version']).stdout)}, {program}"


def _numba() -> str:
    return f"numba-cuda {numba_functions.version()}, {nvidia.NVVM.find()}"


def _conda() -> str:
    return f"{conda.manager()}, for clang@N and `make gcc`"


def _gpu() -> str:
    try:
        card = gpu.card()
    except gpu.NoGpu as error:
        raise Error(
            f"{error}".partition("\n")[0].rstrip(".") + ". Everything but run times works without."
        ) from None
    found = f"{card.name}, {card.arch}, driver {card.driver or 'unknown'} for CUDA {card.cuda}"
    if int(card.cuda.partition(".")[0]) < _NVIDIA_PTX_CUDA:
        return f"{found}; nvrtc and numba rows need a driver for CUDA {_NVIDIA_PTX_CUDA}, 580 or later"
    return found
