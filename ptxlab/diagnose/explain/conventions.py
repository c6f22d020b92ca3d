"""How a function is called: what each parameter and result is for."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ptxlab.display.names import has_numba_name
from ptxlab.display.words import counted
from ptxlab.passes.analyses.traffic import Traffic
from ptxlab.ptx import Function, Variable, parameter_offsets
from ptxlab.ptx.types import POINTER_BYTES

NUMBA_FUNCTION = (
    "Numba's calling convention: the result is a status (0 for success, another value for an exception or "
    "None), and the Python return value is stored through a pointer that comes before the arguments."
)
NUMBA_KERNEL = (
    "Numba flattens tuples and arrays into scalars. An array becomes two unused words, the number of items, "
    "the item size, the data pointer, and then the shape and the strides."
)
GCC_FUNCTION = (
    "GCC's calling convention: a struct or union argument is a pointer to a copy that the caller makes and "
    "the callee may write, and an aggregate result goes through a hidden first pointer. f(struct S) and "
    "f(struct S *) give the same PTX, so only the source tells them apart."
)
GCC_KERNEL = (
    "GCC's calling convention, which holds for kernels too: a struct or union argument is a pointer to a "
    "copy in device memory. All threads share that copy, so a kernel that writes to it has a data race."
)
STANDARD = (
    "The standard CUDA calling convention: scalars are .param variables, and a struct or union is passed by "
    "value as an array of bytes with its alignment."
)
GCC_OPENMP_KERNEL = (
    "GCC's kernel for an OpenMP region is only a stub. It gives each warp its soft stack and calls libgomp, "
    "which runs the region's body: the function of the same name with $impl."
)
GCC_OUTLINED = (
    "GCC makes a function of each target, parallel and task construct. Its one argument points to a record "
    "of the variables that the construct uses."
)
_STUB_ROLES = ("a pointer to the record of the region's variables", "the soft stacks", "the size of each")
_NUMBA_ARRAY = re.compile(r"5ArrayI\w+?Li(\d)E")
_ARRAY_FIELDS = ("unused (meminfo)", "unused (parent)", "number of items", "item size", "data pointer")


@dataclass(frozen=True)
class Convention:
    """`roles` says what each result and parameter is, by name."""

    summary: str
    roles: Mapping[str, str]


def convention(function: Function, traffic: Traffic, family: str, handed_local: bool) -> Convention:
    """`handed_local` is whether some caller passes the address of its own local memory as first argument."""
    gcc = family == "gcc" and not any(re.search(r"_param_\d+$", p.name) for p in function.params)
    roles = {result.name: f"the result: {_value(result)}" for result in function.results}
    roles |= {parameter.name: _parameter(parameter, traffic, gcc) for parameter in function.params}
    first = function.params[0] if function.params and function.params[0].size == POINTER_BYTES else None
    summary = STANDARD
    if has_numba_name(function.name) and function.is_kernel:
        summary = NUMBA_KERNEL
        roles |= dict(_array_fields(function, traffic))
    elif has_numba_name(function.name):
        summary = NUMBA_FUNCTION
        roles |= {result.name: "Numba's status: 0 means success" for result in function.results}
        roles |= {first.name: "hidden: points to where the return value goes"} if first else {}
    elif gcc and "$_omp_fn$" in function.name:
        is_stub = function.is_kernel and len(function.params) == len(_STUB_ROLES)
        summary = GCC_OPENMP_KERNEL if is_stub else GCC_OUTLINED
        roles |= {parameter.name: role for parameter, role in zip(function.params, _STUB_ROLES, strict=False)}
    elif gcc and function.is_kernel:
        # ptxlab's copy and byref modes give GCC's kernels byte arrays.
        summary = STANDARD if any(parameter.shape for parameter in function.params) else GCC_KERNEL
    elif gcc:
        summary = GCC_FUNCTION
        only_written = first and first.name in traffic.written_through - traffic.read_through
        if first and only_written and not function.results:
            likelihood = "probably" if handed_local else "an ordinary output, or"
            roles[first.name] = (
                f"a pointer that is only written through: {likelihood} the hidden result pointer"
            )
    if function.is_kernel:
        offsets, _ = parameter_offsets(function.params)
        for parameter, offset in zip(function.params, offsets, strict=True):
            roles[parameter.name] = f"at offset {offset}: {roles[parameter.name]}"
    return Convention(summary, roles)


def _value(variable: Variable) -> str:
    if variable.shape:
        return (
            f"an aggregate by value, as a byte array: {variable.size} bytes aligned to {variable.alignment}"
        )
    return counted(variable.size, "byte") + (" in a register" if variable.space == "reg" else "")


def _parameter(parameter: Variable, traffic: Traffic, gcc: bool) -> str:
    read, written = parameter.name in traffic.read_through, parameter.name in traffic.written_through
    if not (read or written):
        return "a pointer" if ".ptr" in parameter.attributes else _value(parameter)
    use = "read and written" if read and written else "read" if read else "written"
    doubt = "; it may stand for an aggregate passed by value" if gcc and read else ""
    return f"a pointer, {use} through{doubt}"


def _array_fields(function: Function, traffic: Traffic) -> Iterator[tuple[str, str]]:
    """The parts of each array argument, placed by its data pointer, where every array's is in use."""
    ranks = [int(rank) for rank in _NUMBA_ARRAY.findall(function.name)]
    used = traffic.read_through | traffic.written_through
    pointers = [position for position, parameter in enumerate(function.params) if parameter.name in used]
    if len(pointers) != len(ranks):
        return
    for number, (pointer, rank) in enumerate(zip(pointers, ranks, strict=True), 1):
        fields = [
            *_ARRAY_FIELDS,
            *(f"{what}[{axis}]" for what in ("shape", "strides") for axis in range(rank)),
        ]
        start = pointer - _ARRAY_FIELDS.index("data pointer")
        for parameter, field in zip(function.params[start:] if start >= 0 else (), fields, strict=False):
            yield parameter.name, f"array {number}: {field}"
