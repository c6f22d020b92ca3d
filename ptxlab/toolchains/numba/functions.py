"""Device functions that a benchmark writes in Python: compiled by Numba, and called from its C kernel."""

import re
from collections.abc import Collection, Iterator
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

import msgspec

from ptxlab.errors import CompileError, Unsupported
from ptxlab.files import stamp
from ptxlab.signature import CType, Signature
from ptxlab.toolchains.base import Unit
from ptxlab.toolchains.debuginfo import DECLARED
from ptxlab.toolchains.link.library import Library, private, remembered
from ptxlab.toolchains.numba.exports import Compiled
from ptxlab.toolchains.nvidia.libraries import NVVM, script

FILE = "device.py"


def version() -> str:
    """numba-cuda's."""
    try:
        return metadata.version("numba-cuda")
    except metadata.PackageNotFoundError:
        raise Unsupported(
            f"a {FILE} needs Numba: install ptxlab's extra, as in pip install '.[numba]'"
        ) from None


def device_functions(unit: Unit, wanted: Collection[str]) -> Iterator[Library]:
    """Those `wanted` of the functions in the device.py beside a source, checked against their prototypes."""
    path = unit.source.path.with_name(FILE)
    unit.extra_includes.add(path)
    if not path.exists():
        return
    functions = {f.prototype.name: f for f in _compile(unit, path) if f.prototype.name in wanted}
    probes = "".join(f"void {DECLARED}{name}(__typeof__({name}) *function) {{}}\n" for name in functions)
    declared = unit.describe(probes).signatures if functions else {}
    for name, function in functions.items():
        _check(declared[name], function, unit.source.path.name)
        mangled = re.search(rf"\.visible \.func .*\b(_Z\w*\d{function.python_name}B\w+)\(", function.ptx)
        symbol = name if function.abi == "c" or not mangled else mangled[1]
        origin = f"{name} (numba-cuda {version()}, {function.abi} ABI)"
        yield Library(private(function.ptx, {symbol: name}, f"{name}$"), {name: origin})


def _compile(unit: Unit, path: Path) -> list[Compiled]:
    release, nvvm, main = version(), NVVM.find(), script("numba/main.py")
    packages = [Path(spec.origin) for spec in map(find_spec, ("numba", "numba_cuda")) if spec and spec.origin]
    unit.extra_includes.update([nvvm, *packages])
    key = path.read_bytes(), release, [*map(stamp, [nvvm, main[-1], *packages])], unit.target
    text = remembered(lambda: unit.run([*main, nvvm, unit.target, FILE]).stdout, *key)
    return msgspec.json.decode(text, type=list[Compiled])


def _check(declared: Signature, function: Compiled, source: str) -> None:
    """Numba flattens what C passes as bytes, so prototypes of the same total size may still disagree."""
    needed = function.prototype
    ours, theirs = _types(declared), _types(needed)
    if len(ours) != len(theirs) or not all(map(_agree, ours, theirs)):
        raise CompileError(
            f"{source} declares `{_prototype(declared)}`, but {FILE} compiles `{function.python_signature}` "
            f"with the {function.abi} ABI, which is `{_prototype(needed)}`"
        )


def _types(signature: Signature) -> list[CType]:
    result = signature.result.type if signature.result else CType("opaque", name="void")
    return [result, *(parameter.type for parameter in signature.parameters)]


def _agree(ours: CType, theirs: CType) -> bool:
    """Whether two types have the same scalars in the same places. `void *` agrees with any pointer."""
    if ours.element and theirs.element and ours.kind == theirs.kind == "pointer":
        return "opaque" in (ours.element.kind, theirs.element.kind) or _agree(ours.element, theirs.element)
    if ours.size != theirs.size:
        return False
    if "struct" not in (ours.kind, theirs.kind):
        return ours.kind == theirs.kind
    left, right = list(_scalars(ours)), list(_scalars(theirs))
    same_places = [offset for offset, _ in left] == [offset for offset, _ in right]
    return same_places and all(_agree(a, b) for (_, a), (_, b) in zip(left, right, strict=True))


def _scalars(type: CType, bit_offset: int = 0) -> Iterator[tuple[int, CType]]:
    if type.kind == "complex":
        type = CType("array", type.size, element=CType("float", type.size // 2), count=2)
    if type.kind == "struct":
        for member in type.members:
            yield from _scalars(member.type, bit_offset + member.bit_offset)
    elif type.kind == "array" and type.element:
        for index in range(type.count):
            yield from _scalars(type.element, bit_offset + 8 * index * type.element.size)
    else:
        yield bit_offset, type


def _prototype(signature: Signature) -> str:
    result, *parameters = map(_spelt, _types(signature))
    return f"{result} {signature.name}({', '.join(parameters) or 'void'})"


def _spelt(type: CType) -> str:
    if type.name:
        return type.name
    if type.element:
        return _spelt(type.element) + (" *" if type.kind == "pointer" else f"[{type.count}]")
    return f"{type.kind} {{ {''.join(f'{_spelt(member.type)}; ' for member in type.members)}}}"
