"""What a route cannot do by design. A row that meets one of these is `unsupported`, and says which."""

import re
from collections.abc import Mapping

from ptxlab.errors import Unsupported

# From a pattern to the name of the limit that it shows, in which \1 is the pattern's group. The pattern is
# looked for in a failure's message followed by the source, since a crash seldom says what caused it.
Limits = Mapping[str, str]

# A warning that would leave the code wrong.
IGNORED: Limits = {r"'shared' attribute.* ignored": "this route ignores __attribute__((shared)): use SHARED"}
_NVIDIA_HEADER = (
    r"(?:mma|cuda_(?:fp8|pipeline)|cu(?:rand|blas|dnn|fft|sparse)\w*)\.h|(?:thrust|cub|cuda)/[\w/.]+"
)
# GCC and clang each have their own words for a name that is not declared.
_UNDECLARED = (
    r"error: (?:use of undeclared identifier |no member named |(?='\w+' (?:was not decl|is not a member)))"
)
_LACKING_IN_CUDA = (
    r"__v[a-z]+[24]|__dp2a_\w+|__u?rhadd|__fns|__match_all_sync|__is(?:Global|Shared|Constant|Local)"
    r"|this_grid|grid_group|coalesced_threads|coalesced_group"
)
EVERYWHERE: Limits = {
    rf"{_UNDECLARED}'(__shfl(?:_up|_down|_xor)?|__ballot|__any|__all)'": (
        r"CUDA has no \1 for the cards that ptxlab serves: use \1_sync"
    ),
    rf"{_UNDECLARED}'({_LACKING_IN_CUDA})'": r"ptxlab's CUDA headers have no \1",
    r"(?:unknown type name|error:) '?(_Float\d+x?|__bf16|__fp16)'?(?: is not supported|$)": (
        r"this compiler has no \1 for nvptx"
    ),
    r"(?:error|sorry).*(?:support .?alloca|variable length arrays are not supported|dynamic_stackalloc)": (
        "this compiler has no alloca or variable-length arrays for nvptx"
    ),
    rf"fatal error: '?({_NVIDIA_HEADER})": (
        r"\1 belongs to NVIDIA's libraries, which ptxlab's CUDA headers do not cover"
    ),
    r"error: (?:'texture' does not name|no template named 'texture'|.*'(?:tex|surf)[123]D|.*'cudaTexture)": (
        "ptxlab's CUDA headers have no textures or surfaces"
    ),
    r"\bcalls (__sync_\w+)": r"no library for nvptx has \1: use the __atomic built-ins",
}
VARIADIC: Limits = {
    r"(?s)(?:internal compiler error|frontend command failed).*va_start\b": (
        "this route cannot define a variadic function"
    )
}
LAYOUT_ASSERTION = "layout: "
HOST_LAYOUTS: Limits = {
    rf'error.*"{LAYOUT_ASSERTION}([^"]*)"': r"this compiler's layouts differ from the host's, where \1"
}
GCC_OFFLOAD: Limits = {
    **VARIADIC,
    r"error.*unsupported \(?mode '?(\w+)": r"GCC's offload route cannot take the host's mode \1 to nvptx",
    r"(?s)\Alto1: internal compiler error.*\b(_Float16|__bf16)\b": (
        r"GCC's offload route cannot take the host's \1 to nvptx"
    ),
    r"(?s)internal compiler error: [^\n]*internal-fn.*__builtin_(?:popcount|parity)": (
        "GCC's offload route lets the host choose a parity instruction, which nvptx lacks"
    ),
    r"error: variable '(\S+)' has been referenced in offloaded code but": (
        r"GCC's offload route makes the local constant \1 static and leaves it on the host: declare it static"
    ),
}
GCC_CXX: Limits = {
    r"sorry, unimplemented: target cannot support nonlocal goto": (
        "GCC has no exceptions for nvptx, and a destructor here waits on a call that might throw: "
        "declare the callee noexcept"
    ),
    r"error: '(__nv\w+|__builtin_nv\w+)' was not declared": r"GCC has no \1",
}
GCC_OFFLOAD_CXX: Limits = {
    **GCC_OFFLOAD,
    **GCC_CXX,
    r"error: '(.+)' referenced in target region does not have a mappable type": (
        r"this GCC offloads no class with virtual functions or static members other than integers, as \1 has"
    ),
}
CLANG: Limits = {
    r"error in backend: (?:Undefined external symbol|unsupported library call)|\bcalls __atomic_": (
        "clang has no compiler-rt or libatomic for nvptx, and this code needs one of their routines"
    ),
    r"cannot lower memory intrinsic in address space": "this clang has no memcpy for local or shared memory",
}
NVRTC: Limits = {
    **HOST_LAYOUTS,
    r"error.*NVRTC_has_no_vector_types": "NVRTC has no vector types",
    r"error: cannot open source file (.*)": r"NVRTC has no header \1",
    # The source has been described, so it is sound C. An error at one of its lines is C++'s.
    r"\A(?!ptxlab\(|stdin\.cu\()(.*\(\d+\): error.*)": r"NVRTC compiles C++, which this C is not: \1",
}
NVRTC_CXX: Limits = {
    r"error.*NVRTC_has_no_vector_types": "NVRTC has no vector types",
    r'error: namespace "std" has no member (?:class )?"(\w+)"': (
        r"NVRTC cannot read the standard headers, and ptxlab's stand-in has no std::\1"
    ),
}
_PRAGMA = re.compile(r"^\s*#\s*pragma\s+(omp|acc)\b.*", re.MULTILINE)
_MODELS = {"omp": ("OpenMP", "-fopenmp"), "acc": ("OpenACC", "-fopenacc")}


def check(output: str, limits: Limits) -> None:
    """Raise Unsupported if what a compiler said shows one of the `limits`."""
    for pattern, name in limits.items():
        if found := re.search(pattern, output, re.MULTILINE):
            raise Unsupported(found.expand(name)) from None


def may_hold_pragmas(text: str) -> bool:
    """Whether source text is worth preprocessing for `check_pragmas`."""
    return "pragma" in text.lower() and bool(re.search(r"\b(?:omp|acc)\b", text))


def check_pragmas(preprocessed: str, flags: tuple[str, ...]) -> None:
    """Compilers skip these pragmas without a word, unless a toolchain's own `flags` turn them on."""
    for pragma in _PRAGMA.finditer(preprocessed):
        model, flag = _MODELS[pragma[1]]
        if flag not in flags:
            raise Unsupported(f"kernels are compiled without {model}, and this one has `{pragma[0].strip()}`")
