"""Virtual, live and physical registers."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from math import gcd

from ptxlab.diagnose.inputs import FROM_THE_DRIVER, Code
from ptxlab.errors import RowError
from ptxlab.ptx import Body, Function, Instruction, Module, Name, Variable, isa, parse_statements
from ptxlab.ptx.flow import symbols
from ptxlab.ptx.types import aligned

_CALLER = "ptxlab_caller_"
_MAX_ARGUMENT_BYTES = 32768  # the caller copies word by word, and this is as much as a kernel can take
_NAMED = 6  # how many of a function's unused registers are named


@dataclass(frozen=True)
class Allocation:
    """What ptxas gives each thread, callees included. Spills are stored for want of registers."""

    physical: int | None = None
    stack_bytes: int | None = None
    spill_bytes: int | None = None


@dataclass(frozen=True)
class Registers:
    """The last three are those of `Allocation`, and None where ptxas was not asked or could not say."""

    declared: int
    used: int
    live: int
    live_words: int
    physical: int | None = None
    stack_bytes: int | None = None
    spill_bytes: int | None = None


def unused(function: Function, body: Body) -> tuple[int, list[str]]:
    """How many of the declared registers appear in no instruction, and the first few of them."""
    mentioned = {name for instruction in body.instructions() for name in isa.mentions(instruction)}
    declared = [s for s in function.statements() if isinstance(s, Variable) and s.space == "reg"]
    used = sum(variable.space == "reg" and name in mentioned for name, variable in body.variables.items())
    spelt = {name for instruction in function.instructions() for name in isa.mentions(instruction)}
    examples = (name for variable in declared for name in _members(variable) if name not in spelt)
    total = sum(1 if variable.count is None else variable.count for variable in declared)
    return total - used, list(islice(examples, _NAMED))


def _members(variable: Variable) -> Iterator[str]:
    if variable.count is None:
        return iter([variable.name])
    return (f"{variable.name}{number}" for number in range(variable.count))


def allocations(code: Code, is_offloaded: bool, arch: str) -> tuple[dict[str, Allocation], str]:
    """ptxas's figures for each function, and why some are missing, if any are."""
    try:
        return _linked(code, arch) if is_offloaded else _assembled(code.own, arch)
    except RowError as error:
        # The line numbers are those of the reprinted module, so they would only mislead.
        said = str(error).splitlines()[0].rpartition(" : ")[2].rstrip(".")
        return {}, f"ptxas gave no count: {said}. So registers, stack and spills are not known."


def _linked(code: Code, arch: str) -> tuple[dict[str, Allocation], str]:
    """An offload program's modules are assembled one by one and then linked, so only kernels have figures."""
    from ptxlab.toolchains.offload import linking
    from ptxlab.toolchains.offload.image import DeviceImage

    if not code.is_complete:
        return {}, (
            "Registers, stack and spills depend on the runtime's separate modules, which this file lacks; "
            "give the binary or the whole mkoffload file."
        )
    linked, graph = linking.link(DeviceImage(code.modules), arch), symbols.references(code.own)
    found = {f.name: Allocation(spill_bytes=linked.spills.get(f.name)) for f in code.own.functions}
    for name in found.keys() & linked.kernels.keys():
        reached = symbols.reachable(graph, [name]) & found.keys()
        spills, kernel = sum(linked.spills.get(callee, 0) for callee in reached), linked.kernels[name]
        stack = kernel.stack_bytes or (None if spills else 0)  # nvlink writes 0 for one that it cannot size
        found[name] = Allocation(kernel.registers, stack, spills)
    return found, (
        "Registers and stack are the linker's, with the runtime. It cannot size a stack where calls go "
        "through pointers or may recurse, and never counts the soft stack. Spills are those of the user's "
        "code, and include the registers that a function saves for its caller."
    )


def _assembled(module: Module, arch: str) -> tuple[dict[str, Allocation], str]:
    """ptxas allocates for whole kernels, so a device function is measured in a kernel that only calls it."""
    from ptxlab.toolchains.sass import assembler

    graph = symbols.references(module)
    defined = {function.name for function in module.functions} | symbols.aliases(module).keys()
    absent = {prototype.name for prototype in module.prototypes} - defined - FROM_THE_DRIVER
    external = {v.name for v in module.variables if v.linkage == "extern" and v.space != "shared"}
    absent |= external - {variable.name for variable in module.variables if variable.linkage != "extern"}
    users: dict[str, set[str]] = {}
    for name, used in graph.items():
        for other in used:
            users.setdefault(other, set()).add(name)
    incomplete = symbols.reachable(users, absent)
    items = [i for i in module.items if not isinstance(i, Function | Variable) or i.name not in incomplete]
    whole = Module(items).functions
    callers = [_caller(function) for function in whole if not function.is_kernel and _callable(function)]
    reason = ""
    if incomplete & defined:
        missing = ", ".join(sorted(absent & users.keys()))
        reason = f"ptxas cannot count for code that needs what this file does not define: {missing}."
    if not whole:
        return {}, reason
    found = assembler.resources(assembler.run_ptxas(str(Module([*items, *callers])), arch)[1])
    return {
        name.removeprefix(_CALLER): Allocation(own["registers"], own["stack_bytes"], own["spill_bytes"])
        for name, own in found.items()
    }, reason


def _callable(function: Function) -> bool:
    passed = (*function.params, *function.results)
    return all(0 < variable.size <= _MAX_ARGUMENT_BYTES and variable.vector == 1 for variable in passed)


def _caller(function: Function) -> Function:
    """A kernel that loads the arguments from memory, calls, and stores the results there."""
    lines = [".reg .u64 %p; .reg .b16 %w1, %w2; .reg .b32 %w4; .reg .b64 %w8; ld.param.u64 %p, [%memory];"]
    arguments = [replace(p, name=f"%a{n}", attributes=()) for n, p in enumerate(function.params)]
    results = [replace(r, name=f"%r{n}", attributes=()) for n, r in enumerate(function.results)]
    lines += map(str, (*arguments, *results))
    offset = 0
    for variable in arguments:
        lines += _transfers(variable, offset, inwards=True)
        offset += aligned(variable.size, 8)
    listed = [tuple(Name(variable.name) for variable in group) for group in (results, arguments)]
    lines.append(str(Instruction("call", (), isa.Call(listed[0], function.name, listed[1]).operands())))
    for variable in results:
        lines += _transfers(variable, offset, inwards=False)
        offset += aligned(variable.size, 8)
    body = parse_statements("\n".join([*lines, "ret;"]))
    return Function("entry", _CALLER + function.name, [Variable("param", "u64", "%memory")], body=body)


def _transfers(variable: Variable, offset: int, inwards: bool) -> Iterator[str]:
    unit = gcd(variable.alignment, variable.size, 8) if variable.shape else min(variable.size, 8)
    for start in range(0, variable.size, unit):
        memory, bits = f"[%p+{offset + start}]", f"b{8 * unit}"
        register = variable.name if variable.space == "reg" else f"%w{unit}"
        slot = f"[{variable.name}+{start}]"
        if inwards:
            yield f"ld.global.{bits} {register}, {memory};"
        if variable.space != "reg":
            yield (
                f"st.param.{bits} {slot}, {register};" if inwards else f"ld.param.{bits} {register}, {slot};"
            )
        if not inwards:
            yield f"st.global.{bits} {memory}, {register};"
