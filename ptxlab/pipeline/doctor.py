"""What is installed and works on this machine, and the cure for what does not."""

import platform
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from ptxlab import __version__, gpu, paths, toolchains
from ptxlab.errors import Error
from ptxlab.toolchains import conda, tools
from ptxlab.toolchains.languages import Language
from ptxlab.toolchains.llvm.clang import Clang
from ptxlab.toolchains.numba import functions as numba_functions
from ptxlab.toolchains.nvidia import libraries as nvidia
from ptxlab.toolchains.offload import builders, clang_runtime
from ptxlab.toolchains.offload.languages import Model

_DEFAULT_TOOLCHAINS = ("gcc", "clang")
_PROGRAM_LANGUAGES = (Language.C, Language.CXX, Language.FORTRAN)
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
        **{f"gcc programs, {each}": partial(_gcc_programs, each) for each in _PROGRAM_LANGUAGES},
        "clang programs": _clang_programs,
        "ptxas": partial(_nvidia_program, "ptxas"),
        "nvdisasm": partial(_nvidia_program, "nvdisasm"),
        "nvlink": partial(_nvidia_program, "nvlink"),
        "numba": _numba,
        "cvise": _cvise,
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


def _gcc_programs(language: Language) -> str:
    builder = builders.for_directives(toolchains.resolve("gcc"), Model.OPENMP, frozenset([language]))
    return f"{builder.identity.label}, for OpenMP and OpenACC"


def _clang_programs() -> str:
    """Asking the builder would install it."""
    if not clang_runtime.is_installed():
        tools.find("apt-get", clang_runtime.CURE)
        raise Error(f"the first such program fetches Debian's clang {clang_runtime.RELEASE} into the cache")
    builder = builders.for_directives(Clang("clang"), Model.OPENMP, frozenset([Language.C]))
    return f"{builder.identity.label}, for OpenMP, in {clang_runtime.prefix()}"


def _cvise() -> str:
    return f"{tools.find('cvise', 'install the package cvise for `ptxlab reduce`')}, for `ptxlab reduce`"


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
