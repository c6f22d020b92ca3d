"""Compiles the marked functions of a device.py with Numba, and prints their PTX and C prototypes as JSON.

python main.py LIBNVVM sm_80 device.py
"""

import ctypes
import os
import runpy
import sys
from contextlib import redirect_stdout
from pathlib import Path
from types import FunctionType, SimpleNamespace

import msgspec

sys.path.insert(0, str(Path(__file__).resolve().parents[3]))  # ptxlab may be a checkout that is not installed

from ptxlab.errors import Error
from ptxlab.ptx.types import POINTER_BYTES, aligned
from ptxlab.signature import CType, Member, Parameter, Signature
from ptxlab.toolchains.numba.exports import Compiled, Export

_VOID = CType("opaque", name="void")
_STATUS = CType("int", 4, "int")


def pointer(element: CType) -> CType:
    return CType("pointer", POINTER_BYTES, element=element)


def alignment(type: CType) -> int:
    return max((alignment(member.type) for member in type.members), default=type.size or 1)


def struct(fields: list[CType]) -> CType:
    members, end = [], 0
    for field in fields:
        end = aligned(end, alignment(field))
        members.append(Member("", field, 8 * end))
        end += field.size
    return CType("struct", aligned(end, max(map(alignment, fields), default=1)), members=tuple(members))


def in_memory(type: object) -> CType:
    """A Numba type as C would lay it out."""
    from numba.cuda import types

    if isinstance(type, types.Boolean):
        return CType("bool", 1, "bool")
    if isinstance(type, types.Integer):
        return CType("int" if type.signed else "uint", type.bitwidth // 8, f"{type}_t")
    if isinstance(type, types.Float) and type.bitwidth >= 32:
        return CType("float", type.bitwidth // 8, "float" if type.bitwidth == 32 else "double")
    if isinstance(type, types.Complex):
        return struct([in_memory(type.underlying_float)] * 2)
    if isinstance(type, types.BaseTuple):
        return struct([in_memory(item) for item in type])
    if isinstance(type, types.CPointer):
        return pointer(in_memory(type.dtype))
    if isinstance(type, types.RawPointer | types.Record | types.NoneType):
        return pointer(_VOID)
    if isinstance(type, types.Array):
        size = in_memory(types.intp)  # meminfo, parent, items, item size, data, shape, strides
        head = [pointer(_VOID), pointer(_VOID), size, size, pointer(in_memory(type.dtype))]
        return struct(head + [size] * 2 * type.ndim)
    raise Error(f"the Numba type {type} has no counterpart in C")


def flattened(type: CType) -> list[CType]:
    """Numba passes each member of a tuple, a complex number or an array as an argument of its own."""
    return [leaf for m in type.members for leaf in flattened(m.type)] if type.is_aggregate else [type]


def compiled(function: FunctionType, export: Export, capability: tuple[int, int]) -> Compiled:
    from numba import cuda
    from numba.cuda import types
    from numba.cuda.core.sigutils import normalize_signature

    named = {"abi_name": export.name} if export.abi == "c" else None
    text, result = cuda.compile_ptx(
        function, export.signature, device=True, cc=capability, abi=export.abi, abi_info=named
    )
    arguments = normalize_signature(export.signature)[0]
    passed = [leaf for argument in arguments for leaf in flattened(in_memory(argument))]
    returned = None if result == types.void else in_memory(result)
    if export.abi == "numba":
        passed, returned = [pointer(in_memory(result)), *passed], _STATUS
    parameters = tuple(Parameter("", type) for type in passed)
    prototype = Signature(export.name, parameters, Parameter("", returned) if returned else None)
    spelt = f"{result}({', '.join(map(str, arguments))})"
    return Compiled(function.__name__, spelt, export.abi, prototype, text)


def main(nvvm: str, target: str, file: str) -> None:
    ctypes.CDLL(nvvm)  # Numba takes a copy that is already loaded before it looks for a system's
    os.environ["CUDA_HOME"] = str(next(p for p in Path(nvvm).parents if (p / "nvvm" / "libdevice").is_dir()))
    capability = divmod(int(target.removeprefix("sm_")), 10)
    # Numba asks the driver what to compile a `cuda.jit` helper for, and there may be none.
    from numba.cuda import dispatcher

    dispatcher.get_current_device = lambda: SimpleNamespace(compute_capability=capability)
    with redirect_stdout(sys.stderr):
        marked = {id(value): value for value in runpy.run_path(file, run_name="device").values()}
        exports = [(f, export) for f in marked.values() for export in getattr(f, "ptxlab_exports", ())]
        functions = [compiled(function, export, capability) for function, export in exports]
    sys.stdout.buffer.write(msgspec.json.encode(functions))


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except Exception as error:  # the user's code can raise anything, and its traceback is all Numba's
        sys.exit(f"{sys.argv[-1]}: error: {type(error).__name__}: {error}")
