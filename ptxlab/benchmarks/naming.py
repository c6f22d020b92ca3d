"""Which kernel a case means, and which of its parameters each argument and expectation is for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ptxlab import toolchains
from ptxlab.arguments import Bytes
from ptxlab.benchmarks import layout
from ptxlab.benchmarks.case import Case
from ptxlab.errors import UsageError
from ptxlab.ptx import Module
from ptxlab.ptx.types import POINTER_BYTES
from ptxlab.signature import CType, Member, Signature


class Named(NamedTuple):
    """Each by the parameter's name, and `types` in the parameters' order."""

    types: dict[str, CType]
    args: Mapping[str, object]
    expect: Mapping[str, object]


def kernel_called(name: str | None, signatures: Sequence[Signature]) -> Signature:
    known = {signature.name: signature for signature in signatures}
    found = list(known) if name is None else toolchains.kernels_named(name, list(known))
    spelt = {entry: toolchains.source_name(entry) for entry in known}
    if not found:
        layout.check_names("kernel", [str(name)], dict.fromkeys(spelt.values()))
    if len(found) != 1:
        names = [spelt[entry] for entry in found]
        choices = names if len(set(names)) == len(names) else found  # overloads differ only as entries
        raise UsageError(f"name one of the kernels {', '.join(choices)}: kernel= in a Case, or --kernel")
    return known[found[0]]


def named(case: Case, signature: Signature) -> Named:
    names = [parameter.name or f"argument {index}" for index, parameter in enumerate(signature.parameters)]
    if isinstance(case.args, Mapping):
        if not all(parameter.name for parameter in signature.parameters):
            raise UsageError("its parameters have no names, so give args as a list")
        args = case.args
    elif len(case.args) == len(names):
        args = dict(zip(names, case.args, strict=True))
    else:
        raise UsageError(f"it takes {len(names)} arguments, not {len(case.args)}")
    positions: dict[object, str] = dict(enumerate(names))
    expect = {positions.get(key, str(key)): value for key, value in (case.expect or {}).items()}
    layout.check_names("argument", [*args, *expect], dict.fromkeys(names))
    if missing := [name for name in names if name not in args]:
        raise UsageError(f"args lacks {', '.join(missing)}")
    types = {
        name: _type_of_value(name, args[name]) if parameter.type.kind == "opaque" else parameter.type
        for name, parameter in zip(names, signature.parameters, strict=True)
    }
    return Named(types, args, expect)


def variables(case: Case, module: Module) -> dict[str, Bytes]:
    """The bytes of the case's `symbols`, by the names that the module has for them."""
    known = {v.name: v for v in module.variables if v.space in ("global", "const")}
    known |= {toolchains.source_name(name): variable for name, variable in known.items()}
    layout.check_names("symbol", case.symbols or (), known)
    found = {}
    for name, value in (case.symbols or {}).items():
        if not isinstance(value, np.ndarray | np.generic | bytes):
            raise UsageError(
                f"the symbol {name} takes an array, bytes, or a NumPy scalar such as np.int32(3)"
            )
        data = np.frombuffer(value if isinstance(value, bytes) else value.tobytes(), np.uint8)
        if data.size != known[name].size:
            raise UsageError(f"the symbol {name} has {known[name].size} bytes, not {data.size}")
        found[known[name].name] = data
    return found


def _type_of_value(name: str, value: object) -> CType:
    """For a parameter of which the code says nothing but its size."""
    if isinstance(value, np.ndarray):
        return CType("pointer", POINTER_BYTES, element=_type_of(value.dtype))
    if isinstance(value, np.generic):
        return _type_of(value.dtype)
    if isinstance(value, bytes | bytearray):
        return CType("opaque", len(value))
    if value is None:
        return CType("pointer", POINTER_BYTES)
    raise UsageError(f"{name} has no C type: give an array, bytes, or a NumPy scalar such as np.int32(3)")


def _type_of(dtype: np.dtype[np.generic]) -> CType:
    if dtype.subdtype:
        element, shape = dtype.subdtype
        return CType("array", dtype.itemsize, element=_type_of(element), count=int(np.prod(shape)))
    if not dtype.fields:
        return layout.scalar_type(dtype)
    members = (Member(name, _type_of(field[0]), 8 * field[1]) for name, field in dtype.fields.items())
    return CType("struct", dtype.itemsize, members=tuple(members))
