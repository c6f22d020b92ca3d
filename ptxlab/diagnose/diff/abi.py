"""Differences in how two modules' functions are called."""

from collections.abc import Iterator

from ptxlab.diagnose.diff.listing import pair_functions
from ptxlab.diagnose.offload import target_regions
from ptxlab.display.names import has_numba_name, source_name
from ptxlab.display.words import counted
from ptxlab.ptx import Function, Module, Variable, images, parameter_offsets
from ptxlab.ptx.types import POINTER_BYTES

_KINDS = {"entry": "a kernel", "func": "a device function"}


def differences(old: Module, new: Module) -> list[str]:
    """One sentence for each way in which a caller built for one side would not fit the other.

    Prototypes count, so a caller's declaration can be set against the callee's definition. `.b32`, `.u32`
    and `.f32` are passed alike and are no difference. GCC and clang each launch a region through their own
    runtime, so nothing has to fit between their kernels.
    """
    found = []
    modules = [images.without_runtime(module) for module in (old, new)]
    regions = [region for module in modules for region in target_regions(module)]
    is_mixed = len({region.from_gcc for region in regions}) > 1
    apart = {function.name for region in regions if is_mixed for function in region.body}
    sides = ([f for f in (*m.prototypes, *m.functions) if f.name not in apart] for m in modules)
    for before, after in pair_functions(*sides):
        if before and after:
            found += [f"{source_name(before.name)}: {change}" for change in _changes(before, after)]
    return found


def _changes(old: Function, new: Function) -> Iterator[str]:
    if old.kind != new.kind:
        yield f"{_KINDS[old.kind]} → {_KINDS[new.kind]}"
    if list(map(_layout, old.results)) != list(map(_layout, new.results)):
        yield f"result: {_listed(old.results)} → {_listed(new.results)}"
    if len(old.params) != len(new.params):
        causes = "; ".join(_causes(*sorted((old, new), key=lambda function: len(function.params))))
        yield f"takes {_count(old)} → {_count(new)}" + (f". Likely cause: {causes}" if causes else "")
        return
    for position, (a, b) in enumerate(zip(old.params, new.params, strict=True)):
        if _layout(a) != _layout(b):
            by_pointer = bool(a.shape) != bool(b.shape) and (b if a.shape else a).size == POINTER_BYTES
            cause = ". Likely cause: an aggregate passed by value on one side and by pointer on the other"
            yield f"parameter {position}: {_described(a)} → {_described(b)}{cause if by_pointer else ''}"
    if old.is_kernel and new.is_kernel:
        offsets = [parameter_offsets(function.params)[0] for function in (old, new)]
        if offsets[0] != offsets[1]:
            yield "offsets of the parameters: {} → {}".format(*(", ".join(map(str, o)) for o in offsets))


def _causes(fewer: Function, more: Function) -> Iterator[str]:
    """The usual reasons for the extra parameters of `more`, where they fit."""
    if has_numba_name(more.name) and not has_numba_name(fewer.name) and not more.is_kernel:
        yield "Numba's ABI returns a status, and the value through a hidden first pointer"
    elif fewer.results and not more.results and more.params[0].size == POINTER_BYTES:
        yield "a result that comes back through a hidden first pointer, as GCC returns aggregates"
    if sum(bool(p.shape) for p in fewer.params) > sum(bool(p.shape) for p in more.params) and (
        len(more.params) - len(fewer.params) > 1 or more.results or not fewer.results
    ):
        yield "an aggregate passed as bytes on one side and flattened into scalars on the other, as in Numba"


def _layout(variable: Variable) -> tuple[str, int, int, bool]:
    return variable.space, variable.size, variable.alignment, bool(variable.shape)


def _described(variable: Variable) -> str:
    if variable.shape:
        return f"{variable.size} bytes with .align {variable.alignment}"
    aligned = f" with .align {variable.align}" if variable.align else ""
    vector = f".v{variable.vector}" if variable.vector > 1 else ""
    return f"{vector}.{variable.type}{' register' if variable.space == 'reg' else ''}{aligned}"


def _listed(variables: list[Variable]) -> str:
    return "; ".join(map(_described, variables)) or "nothing"


def _count(function: Function) -> str:
    count = counted(len(function.params), "parameter")
    return f"{count} [{_listed(function.params)}]" if function.params else count
