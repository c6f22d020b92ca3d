"""A first case.py for someone's own kernel, from its signature.

Nothing says how long a kernel's buffers are, so the draft errs on the long side: a buffer that is too short
is a fault, and one that is too long costs nothing.
"""

from __future__ import annotations

import re

from ptxlab.benchmarks import layout
from ptxlab.ptx import Module, ModuleMetrics
from ptxlab.ptx.types import POINTER_BYTES
from ptxlab.signature import CType, Signature

_TEMPLATE = '''"""{name}, on made-up inputs."""

import numpy as np

from ptxlab import Case

CHECK_SIZE = {check_size}
TIME_SIZE = {time_size}


def case(n, rng):
    # Drafted from the kernel's signature: see that the sizes and the launch are what it is written for.
    length = {length}
    args = {args}
    # Without `expect`, the compilers' results are compared with one another.
    # To give the right values, add expect={{{example}: ...}} to the Case.
    return Case({threads}, args, block={block}{rest})
'''
_DYNAMIC_SHARED_BYTES = 16 << 10
# Enough for a halo, or for the idle threads of a last block.
_SLACK = 1024


def draft(signature: Signature, module: Module, name: str, is_one_of_several: bool) -> str:
    """`name` is the kernel's in the source."""
    text = str(module)
    is_plane = bool(re.search(r"%(?:tid|ctaid)\.y", text))
    sizes = sum(parameter.type.kind in ("int", "uint") for parameter in signature.parameters)
    # A kernel with one size may still take a square matrix, and loop over a row of it.
    is_square = is_plane or sizes > 1 or ModuleMetrics(module).of_kernels(signature.name).loops > 0
    values = [_value(parameter.type) for parameter in signature.parameters]
    names = [parameter.name for parameter in signature.parameters]
    if all(names):
        args = "{\n" + "".join(f'        "{n}": {v},\n' for n, v in zip(names, values, strict=True)) + "    }"
    else:
        args = (
            "[\n"
            + "".join(
                f"        {_typed(p.type, v)},\n" for p, v in zip(signature.parameters, values, strict=True)
            )
            + "    ]"
        )
    written = (
        n for n, p in enumerate(signature.parameters) if p.type.kind == "pointer" and not p.type.to_const
    )
    output = next(written, 0)
    rest = f", kernel={name!r}" if is_one_of_several else ""
    if any(variable.space == "shared" and variable.linkage == "extern" for variable in module.variables):
        rest += f", shared={_DYNAMIC_SHARED_BYTES}"
    return _TEMPLATE.format(
        name=name.replace("\\", "").replace('"', ""),
        check_size=64 if is_square else 512,
        time_size="1 << 11" if is_square else "1 << 23",
        length=f"{'n * n' if is_square else 'n'} + {_SLACK}",
        args=args,
        example=f'"{names[output]}"' if names and all(names) else output,
        threads="(n, n)" if is_plane else "n",
        block="(16, 16)" if is_plane else "64" if is_square else "256",
        rest=rest,
    )


def _typed(type: CType, value: str) -> str:
    """PTX does not say which 64-bit parameters are pointers, nor to what."""
    if type.kind != "opaque":
        return value
    if type.size == POINTER_BYTES:
        return _value(CType("float", 4), ("length",))
    return f"np.int{8 * type.size}(n)" if type.size in (2, 4) else f"bytes({type.size})"


def _value(type: CType, shape: tuple[str, ...] = ()) -> str:
    """Python for one value of a type, or for an array of them. Integers in arrays can serve as indices."""
    size = shape[0] if len(shape) == 1 else f"({', '.join(shape)})"
    if type.kind == "array" and type.element:
        return _value(type.element, (*shape, str(type.count)))
    if type.kind == "pointer":
        element = type.element if type.element and type.element.size else CType("float", 4)
        is_nested = element.is_aggregate and not element.members
        value = "None" if is_nested or "length" in shape else _value(element, ("length",))
        for length in reversed(shape):
            value = f"[{value} for _ in range({length})]"
        return value
    if type.is_aggregate:
        members = list(layout.named_members(type))[: 1 if type.kind == "union" else None]
        items = (f'"{m.name}": {"0" if m.bits else _value(m.type, shape)}' for m in members if m.type.size)
        return "{" + ", ".join(items) + "}"
    if type.kind in layout.INTEGERS and type.size <= 8:
        top = "2" if type.kind == "bool" else "n" if type.size > 2 else "min(n, 100)"
        if not shape:
            return "True" if type.kind == "bool" else top
        return f"rng.integers(0, {top}, {size}, np.{'int' if type.kind == 'int' else 'uint'}{8 * type.size})"
    if type.kind in layout.INTEGERS:
        return f"rng.integers(0, n, {size}).astype(object)" if shape else "n"
    dtype = {"float": f"float{8 * type.size}", "complex": f"complex{8 * type.size}"}.get(type.kind, "float32")
    return f"rng.uniform(0.5, 1.5, {size}).astype(np.{dtype})" if shape else "1.5"
