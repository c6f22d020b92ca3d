"""Which compiler wrote a module, judged by its banner and its habits of naming."""

import re
from dataclasses import dataclass

from ptxlab.display.names import has_numba_name
from ptxlab.ptx import Comment, Module


@dataclass(frozen=True)
class Producer:
    """`family` is gcc, llvm, nvvm, numba, triton or unknown.

    `named` is the compiler that the file itself names, with its version, and is empty where it names none.
    """

    family: str
    description: str
    named: str = ""


def producer(module: Module) -> Producer:
    banner = "\n".join(item.text for item in module.items if isinstance(item, Comment))
    parameters = [parameter.name for function in module.functions for parameter in function.params]
    variables = [variable.name for variable in module.variables]
    release = re.search(r"release [\d.]+, V([\d.]+)", banner)
    cuda = f" of CUDA {release[1]}" if release else ""
    nvvm = ("NVVM" + (f" {release[1]}" if release else "")) if "NVVM" in banner else ""
    # GCC goes first: a module that ptxlab has linked may hold NVVM's or Numba's functions as well.
    if "BEGIN PREAMBLE" in banner or any(name.startswith("%in_ar") for name in parameters):
        return Producer("gcc", "GCC's nvptx back end", "GCC" if "BEGIN PREAMBLE" in banner else "")
    numba = [has_numba_name(function.name) for function in module.kernels or module.functions]
    if any(numba) or ("NVVM" in banner and any("NumbaEnv" in name for name in variables)):
        return Producer("numba", f"Numba, through the NVVM{cuda}", nvvm)
    if "NVVM Compiler" in banner:
        return Producer("nvvm", f"NVIDIA's NVVM{cuda}, which is behind nvcc, NVRTC and Numba's C ABI", nvvm)
    if "LLVM NVPTX" in banner and "global_smem" in variables:
        return Producer(
            "triton", "LLVM's NVPTX back end, probably for Triton, which declares global_smem", "LLVM"
        )
    if "LLVM NVPTX" in banner:
        return Producer("llvm", "LLVM's NVPTX back end, which is behind clang", "LLVM")
    if any(re.search(r"_param_\d+$", name) for name in parameters):
        return Producer("llvm", "a compiler built on LLVM, judging by the parameters' names")
    if any(name.startswith("__cudaparm") for name in parameters) or "nvopencc" in banner:
        return Producer("unknown", "nvopencc, the compiler behind early releases of nvcc")
    return Producer("unknown", "a person, or a compiler that ptxlab does not recognise")
