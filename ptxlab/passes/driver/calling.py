"""Changing how values travel between functions: what the passes that touch a signature have in common."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from ptxlab.passes.driver import emit
from ptxlab.passes.driver.program import Program
from ptxlab.ptx import Body, Label, Statement, Variable, isa
from ptxlab.ptx.flow.body import renamed
from ptxlab.signature import CType, Parameter

_GCC_PARAMETER = "%in_ar"
_REALS = {"float": 8, "complex": 16}  # the sizes of double


def times_passed(program: Program, body: Body) -> Counter[str]:
    """How often each variable is an argument or a result of a call."""
    calls = program.calls(body).values()
    return program.fact(body, "times passed", lambda: Counter(str(o) for call in calls for o in call.actuals))


def is_copyable(body: Body) -> bool:
    """A copy must not get its own instance of a variable that outlives the call."""
    return all(variable.space in ("reg", "local", "param") for variable in body.variables.values())


def scalars(program: Program, body: Body) -> dict[str, Variable]:
    """The scalar `.param` variables that could as well be registers: only loaded, stored, and passed once."""
    return program.fact(body, "scalars", lambda: _scalars(program, body))


def _scalars(program: Program, body: Body) -> dict[str, Variable]:
    found = {
        name: variable
        for name, variable in body.declared().items()
        if variable.space == "param" and not variable.shape and variable.vector == 1
        if 0 < variable.size <= emit.WORD
    }
    registers = body.registers()
    for instruction in body.instructions():
        if instruction.opcode in ("mov", "cvta", *isa.ACCESSES):
            for name in found.keys() & isa.mentions(instruction):
                address = isa.address(instruction)
                plain = emit.is_plain(instruction, registers) and len(isa.lanes(instruction)[1]) == 1
                if not (plain and address and not address.offset):
                    del found[name]
    # A variable that serves two signatures could not change for one of them alone.
    uses = times_passed(program, body)
    return {name: v for name, v in found.items() if uses[name] <= (1 if name in body.variables else 0)}


def are_scalars(program: Program, body: Body, names: Iterable[object]) -> bool:
    """Whether each is a register or a literal already, or can become a register."""
    known, declared = scalars(program, body), program.fact(body, "declared", body.declared)
    return all(n in known or n not in declared or declared[n].space == "reg" for n in map(str, names))


def to_registers(program: Program, body: Body, names: Iterable[object]) -> None:
    """Turn those of `names` that are `scalars` into registers, under the same names."""
    known = scalars(program, body)
    new = {
        name: Variable("reg", f"b{8 * max(known[name].size, 4)}", name)
        for name in map(str, names)
        if name in known
    }
    if not new:
        return
    registers, edits = body.registers(), {}
    for at, statement in body.numbered():
        if (address := isa.address(statement)) and (holder := new.get(str(address.base))):
            type, (data,) = isa.lanes(statement)
            if statement.opcode == "ld":
                edits[at] = emit.convert(body, registers[str(data)], holder, type, statement)
            else:
                edits[at] = emit.convert(body, holder, registers.get(str(data), data), type, statement)
    header = body.header
    body.header = replace(
        header,
        params=[new.get(v.name, v) for v in header.params],
        results=[new.get(v.name, v) for v in header.results],
    )
    body.variables |= {name: variable for name, variable in new.items() if name in body.variables}
    program.edit(body, edits or None)


def source_parameters(program: Program, body: Body) -> list[Parameter] | None:
    """What each of a function's PTX parameters is in C, with GCC's hidden pointer to the result first.

    None where that is not certain. LLVM changes a private function's parameters and keeps its name, so of
    device functions only GCC's count. GCC renames what it changes.
    """
    header = body.header
    signature = program.context.signatures.get(header.name)
    if signature is None or not (header.is_kernel or is_gcc(body)):
        return None
    result = signature.result
    hidden = [result] if result and result.type.is_aggregate and not header.results else []
    parameters = [*hidden, *signature.parameters]
    # A complex number may be split in two, and a variadic function has one parameter more.
    split = any(parameter.type.kind == "complex" for parameter in parameters)
    return parameters if len(parameters) == len(header.params) and not split else None


def has_common_layout(type: CType) -> bool:
    """Whether all compilers lay a type out alike. A signature may come from another one than the PTX does.

    A standalone GCC packs bit-fields to the byte, and `long double` is wider on the host.
    """
    if type.kind == "pointer":
        return True
    parts = [*(member.type for member in type.members), *([type.element] if type.element else [])]
    odd = any(member.bits for member in type.members) or (
        type.kind in _REALS and type.size > _REALS[type.kind]
    )
    return not odd and all(map(has_common_layout, parts))


def is_gcc(body: Body) -> bool:
    return all(parameter.name.startswith(_GCC_PARAMETER) for parameter in body.header.params)


def block(name: str, parameter: Parameter, space: str = "param") -> Variable:
    """The variable that holds an aggregate. PTX has no empty array, so an empty struct gets one byte."""
    return Variable(space, "b8", name, shape=(parameter.type.size or 1,), align=parameter.align or 1)


def copy_block(body: Body, to: emit.Place, source: emit.Place, parameter: Parameter) -> list[Statement]:
    """Copy an aggregate by words, padding included."""
    return emit.copy(body, to, source, parameter.type.size, min(parameter.align or 1, emit.WORD))


def release(program: Program, body: Body, position: int) -> str:
    """Make a pointer parameter an ordinary register that nothing assigns yet, and return its new name."""
    name = body.header.params[position].name
    to_registers(program, body, [name])
    pointer = body.declare(replace(body.header.params[position], name="%address"))
    body.code = [renamed(statement, {name: pointer}) for statement in body.code]
    return pointer


def take_by_value(
    program: Program, body: Body, position: int, parameter: Parameter, copy: bool, alignment: int = 1
) -> None:
    """Turn a pointer parameter into the aggregate itself.

    What was the pointer becomes the generic address of the parameter, or of a `.local` copy that has at least
    this `alignment`.
    """
    pointer = release(program, body, position)
    params = list(body.header.params)
    params[position] = home = incoming = block(params[position].name, parameter)
    body.header = replace(body.header, params=params)
    entry: list[Statement] = []
    if copy:
        home = local_block(body, "%copy", parameter, alignment)
        # Through a register, as LLVM does. Given the name, ptxas may turn the copy into a chain of selects.
        base = emit.register(body, "b64", "%address")
        entry.append(emit.op("mov.u64", base, home.name))
        entry += copy_block(body, emit.Place("local", base), emit.Place("param", incoming.name), parameter)
    body.code = [*entry, emit.op(f"cvta.{home.space}.u64", pointer, home.name), *body.code]
    program.edit(body)


def local_block(body: Body, stem: str, parameter: Parameter, alignment: int) -> Variable:
    """GCC takes a struct of 2, 4, 8 or 16 bytes to be aligned to its size, as its own copies are."""
    variable = block(stem, parameter, "local")
    natural = variable.size if variable.size in (2, 4, 8, 16) else 1
    return body.variables[body.declare(replace(variable, align=max(variable.alignment, alignment, natural)))]


def replace_calls(program: Program, body: Body, writers: Mapping[int, Callable[[], list[Statement]]]) -> None:
    """Put code in the place of each numbered call. That code finds the call's scalars in registers."""
    calls = program.calls(body)
    in_order = [writers.get(at) for at in calls]
    to_registers(program, body, [actual for at in writers for actual in calls[at].actuals])
    edits = {}
    for at, write in zip(program.calls(body), in_order, strict=True):  # the calls have moved by now
        if write:
            edits[at], call = write(), body.instruction(at)
            if call.guard:
                skip = body.fresh("$L_skip")
                edits[at] = [emit.branch(skip, call.guard, not call.negated), *edits[at], Label(skip)]
    program.edit(body, edits)
