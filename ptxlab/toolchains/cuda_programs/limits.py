"""What ptxlab's CUDA lacks, as a compiler's complaint shows it, with the cure."""

import re
from difflib import get_close_matches

from ptxlab.errors import CompileError, Unsupported
from ptxlab.toolchains import limits
from ptxlab.toolchains.cxx import headers

_UNKNOWN = (
    r"(?:undeclared identifier|unknown type name|no template named|undefined reference to|incomplete type"
    r"|undeclared function) ['`](?:struct )?"
)
_LIBRARIES = {
    "cublas": "cuBLAS", "cufft": "cuFFT", "curand": "cuRAND", "cusparse": "cuSPARSE", "cusolver": "cuSOLVER",
    "cudnn": "cuDNN", "nccl": "NCCL", "npp": "NPP", "thrust/": "Thrust", "cub/": "CUB", "cuda/": "libcu++",
}  # fmt: skip
_TEXTURES = r"texture|surface|(?:tex|surf)\dD\w*|cuda\w*(?:Texture|Surface|Array|Channel|Resource)\w*"
_LACKING = {
    **{
        rf"'({start}[\w/.]*)' file not found": (
            rf"ptxlab has no {library} (\1): write that step as a kernel, or leave it out with a -D flag"
        )
        for start, library in _LIBRARIES.items()
    },
    r"'((?:nvToolsExt|nvtx3/|cupti)[\w/.]*)' file not found": (
        r"ptxlab has none of NVIDIA's profiling libraries (\1): leave their calls out with a -D flag"
    ),
    r"'((?:helper_\w+|cutil\w*)\.h)' file not found": (
        r"\1 comes with NVIDIA's samples, not with CUDA: give its folder with -I in --flags"
    ),
    rf"{_UNKNOWN}({_TEXTURES})'": (
        r"ptxlab has no textures, surfaces or CUDA arrays (\1): read plain device memory, as __ldg does"
    ),
    r"kernel launch from __device__|reference to __global__ function '\w+' in __(?:global|device)__": (
        "ptxlab has no dynamic parallelism: launch every kernel from the host"
    ),
    rf"{_UNKNOWN}(cuda\w*(?:Graph|Capture)\w*)'": (
        r"ptxlab has no CUDA graphs (\1): make the launches one by one"
    ),
    rf"{_UNKNOWN}(cudaLaunchCooperative\w*)'": (
        r"ptxlab has no cooperative launches (\1): split the kernel where the whole grid waits"
    ),
    rf"{_UNKNOWN}(cu[A-Z]\w+|CU[a-z]\w+)'": (
        r"a CUDA program gets the runtime API alone, and \1 is the driver's: use its cuda... twin"
    ),
}
_RUNTIME_NAME = re.compile(rf"{_UNKNOWN}((?:cuda|nvml)[A-Z]\w*)'")
_PLACE = re.compile(r"[^\s:]+:\d+(?=:)")


def check(error: CompileError) -> None:
    """Raise Unsupported, in one line, if the first complaint is of something that ptxlab lacks."""
    first = str(error).partition("\n")[0]
    where = f"{place[0]}: " if (place := _PLACE.match(first)) else ""
    for pattern, cure in _LACKING.items():
        if found := re.search(pattern, first):
            raise Unsupported(where + found.expand(cure)) from None
    limits.check(first, limits.EVERYWHERE)
    if found := _RUNTIME_NAME.search(first):
        declared = re.findall(r"\bcuda[A-Z]\w*", (headers.CUDA / "cuda_runtime_api.h").read_text())
        nearest = get_close_matches(found[1], declared, n=1, cutoff=0.8)
        cure = f"use {nearest[0]} if it will do, or " if nearest and nearest[0] != found[1] else ""
        raise Unsupported(
            f"{where}ptxlab's CUDA runtime has no {found[1]}: {cure}see docs/cuda-programs.md for what it has"
        ) from None
