"""Which builder a toolchain has for a program."""

from ptxlab.errors import Unsupported
from ptxlab.toolchains.base import Toolchain
from ptxlab.toolchains.gcc.offload import OffloadGcc
from ptxlab.toolchains.gcc.standalone import StandaloneGcc
from ptxlab.toolchains.languages import Language
from ptxlab.toolchains.llvm.clang import Clang
from ptxlab.toolchains.nvidia.nvrtc import Nvrtc
from ptxlab.toolchains.offload.base import Builder
from ptxlab.toolchains.offload.clang import ClangBuilder
from ptxlab.toolchains.offload.gcc import GccBuilder
from ptxlab.toolchains.offload.languages import Model

_NAMES = {Model.OPENMP: "OpenMP", Model.OPENACC: "OpenACC"}
_WITHOUT_HOST = {StandaloneGcc: "a standalone GCC", Nvrtc: "NVRTC"}


def for_directives(toolchain: Toolchain, model: Model, languages: frozenset[Language]) -> Builder:
    if isinstance(toolchain, OffloadGcc):
        return GccBuilder(toolchain, languages)
    if not isinstance(toolchain, Clang):
        what = _WITHOUT_HOST.get(type(toolchain), toolchain.name)
        raise Unsupported(f"{what} builds no {_NAMES[model]} programs, since it has no compiler for the host")
    if Language.FORTRAN in languages:
        raise Unsupported("clang does not compile Fortran")
    if model is Model.OPENACC:
        raise Unsupported("clang does not offload OpenACC")
    return ClangBuilder(toolchain)
