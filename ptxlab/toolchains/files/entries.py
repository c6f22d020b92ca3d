"""Matching the entries of a file to the kernels of the source that it stands beside."""

from collections.abc import Sequence
from dataclasses import replace

from ptxlab.errors import RowError
from ptxlab.ptx import Function, Instruction, Variable
from ptxlab.ptx.flow import symbols
from ptxlab.signature import CType, Parameter, Signature
from ptxlab.toolchains.modes import is_by_address
from ptxlab.toolchains.names import demangled, source_name

_WIDENED_BYTES = 4  # GCC passes `char` and `short` so


def nameless(kernel: Function) -> Signature:
    """All that PTX says of a kernel's parameters: their sizes."""
    return Signature(kernel.name, tuple(Parameter("", CType("opaque", p.size)) for p in kernel.params))


def counterparts(kernels: Sequence[str], entries: Sequence[str], file: str) -> dict[str, str]:
    """The kernel that each of a file's entries stands for. A lone entry may have any name."""
    if len(kernels) == len(entries) == 1:
        return {entries[0]: kernels[0]}
    found = {}
    for kernel in kernels:
        alike = ([e for e in entries if spelt(e) == spelt(kernel)] for spelt in (str, demangled, source_name))
        same = next((names for names in alike if len(names) == 1), None)
        if same is None:
            listed = ", ".join(map(source_name, entries))
            raise RowError(
                f"{file} has no entry for the benchmark's kernel {source_name(kernel)}; it has {listed}"
            )
        found[same[0]] = kernel
    return found


def fitted(kernel: Function, signature: Signature, file: str) -> Function:
    """The kernel without the unused parameters that Triton appends. It must take what the source's takes."""
    used = {name for s in kernel.statements() if isinstance(s, Instruction) for name in symbols.referenced(s)}
    count, name = len(signature.parameters), source_name(signature.name)
    if len(kernel.params) < count or any(extra.name in used for extra in kernel.params[count:]):
        raise RowError(f"{name} has {len(kernel.params)} parameters in {file}, and {count} in the benchmark")
    for position, (declared, parameter) in enumerate(zip(kernel.params, signature.parameters, strict=False)):
        if not _can_pass(declared, parameter.type):
            raise RowError(
                f"parameter {parameter.name or position} of {name} has {declared.size} bytes in {file}, "
                f"and {parameter.type.size} in the benchmark"
            )
    return replace(kernel, params=kernel.params[:count])


def _can_pass(declared: Variable, type: CType) -> bool:
    widened = type.kind in ("int", "uint", "bool") and type.size < declared.size == _WIDENED_BYTES
    return declared.size == type.size or is_by_address(type, declared) or widened
