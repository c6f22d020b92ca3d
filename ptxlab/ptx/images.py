"""An offload program's device code: the modules in a file, and which functions are the runtime's.

GCC's image is one module compiled from all of the user's files, and then one for each member of its
libraries that the program needs. clang links before it writes PTX, so its image is a single module.
"""

import re
from collections.abc import Iterable
from dataclasses import replace

from ptxlab.ptx.flow import symbols
from ptxlab.ptx.syntax.tree import Comment, Directive, Function, Module, Statement, Variable

# The line that stands between two modules in the text that a results folder keeps.
SEPARATOR = "// ptxlab: the next module\n"
CLANG_KERNEL = "__omp_offloading_"
CLANG_RUNTIME = re.compile(r"__kmpc_|__llvm_|ompx?_|_ZNK?4ompx|_ZN\w*3rpc|__nv_|__internal_|__assert_fail")

_PREAMBLE = "// BEGIN PREAMBLE\n"
_KERNEL_MAP = "//:FUNC_MAP"  # GCC lists a program's kernels in such comments
_MERGED = "// ptxlab: merged in from the runtime:"
_BETWEEN_MODULES = re.compile(rf"\0+|^{re.escape(SEPARATOR)}", re.MULTILINE)
# For `declare target indirect`, GCC 14 adds a table of functions as a last module, on one line.
_TABLE = r"\.version \d+\.\d+\.target"
_EMBEDDED_MODULE = re.compile(rf"(?:{_PREAMBLE}\s*\.version|{_TABLE})[^\0]*".encode())
_KERNEL = re.compile(r"^[^/\n]*\.entry\s+([\w$%]+)", re.MULTILINE)


def split(text: str) -> tuple[str, ...]:
    """The modules of a file that GCC's mkoffload leaves, of a row's PTX, or of any other text."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n")
    if _KERNEL_MAP in text and "\0" not in text and SEPARATOR not in text:  # an editor has dropped the NULs
        before, first, rest = text.partition(_PREAMBLE)
        text = before + first + rest.replace(_PREAMBLE, f"\0{_PREAMBLE}")
    modules = [module for module in _BETWEEN_MODULES.split(text) if module.strip()] or [""]
    return tuple(module if module.endswith("\n") else module + "\n" for module in modules)


def is_image(text: str) -> bool:
    """Whether a text is several of GCC's modules. Other tools leave NULs within one module."""
    runtime = split(text)[1:] if text.count(".version") > 1 else ()
    return bool(runtime) and all(_PREAMBLE in module or re.match(_TABLE, module) for module in runtime)


def embedded(binary: bytes) -> list[str]:
    """The modules inside an executable or a shared library that GCC built, the user's first."""
    modules = [found.decode(errors="replace") for found in _EMBEDDED_MODULE.findall(binary)]
    # The host's compiler may lay the strings out backwards. The runtime's kernels have reserved names.
    if modules and any(not name.startswith("__") for name in kernel_names(modules[-1])):
        modules.reverse()
    return modules


def kernel_names(module: str) -> list[str]:
    return list(dict.fromkeys(_KERNEL.findall(module)))


def mark(names: Iterable[str]) -> Comment:
    """The comment by which a merged module tells the runtime's names, also once it has been a file."""
    return Comment(" ".join([_MERGED, *names]))


def merged_in(module: Module) -> frozenset[str]:
    """The functions and variables that came from GCC's libraries, if this module is a merged image."""
    comments = (item.text for item in module.items if isinstance(item, Comment))
    return frozenset(
        next((text[len(_MERGED) :] for text in comments if text.startswith(_MERGED)), "").split()
    )


def runtime_names(module: Module) -> frozenset[str]:
    """What a module defines that is not the user's. Empty unless it is an offload program's."""
    functions = module.functions
    if any(function.name.startswith(CLANG_KERNEL) for function in functions):
        return frozenset(function.name for function in functions if CLANG_RUNTIME.match(function.name))
    return merged_in(module)


def runtimes_differ(old: Module, new: Module) -> bool:
    """Whether a function of the runtime that both have is not the same in both."""
    common = runtime_names(old) & runtime_names(new)
    before, after = (
        {f.name: list(f.instructions()) for f in m.functions if f.name in common} for m in (old, new)
    )
    return before != after


def without_runtime(module: Module) -> Module:
    """The user's code, with declarations of what it takes from the runtime."""
    if not (runtime := runtime_names(module)):
        return module
    own = (i for i in module.items if isinstance(i, Function | Variable) and i.name not in runtime)
    wanted = set().union(*map(symbols.referenced, own))
    items: list[Statement] = []
    for item in module.items:
        if isinstance(item, Function | Variable) and item.name in runtime:
            items += [_declaration(item)] if item.name in wanted else []
            wanted.discard(item.name)
        elif not _is_about(item, runtime):
            items.append(item)
    return Module(items)


def _declaration(item: Function | Variable) -> Function | Variable:
    if isinstance(item, Function):
        return replace(item, linkage="extern", body=None)
    return replace(item, linkage="extern", initialiser=None)


def _is_about(item: Statement, runtime: frozenset[str]) -> bool:
    if isinstance(item, Directive) and item.name == ".alias":
        return not runtime.isdisjoint(symbols.aliases(Module([item])).values())
    return isinstance(item, Comment) and item.text.startswith(_MERGED)
