"""Instructions that work on registers alone."""

from __future__ import annotations

from ptxlab.cpu import semantics
from ptxlab.cpu.engine import arithmetic
from ptxlab.cpu.engine.code import Code, Trait
from ptxlab.cpu.instructions.shortcuts import Shortcut, shortcut
from ptxlab.cpu.scope import Operands, Scope, expect_operands
from ptxlab.cpu.semantics.forms import (
    CARRY,
    DTYPES,
    SCALARS,
    UNSIGNED,
    Array,
    Form,
    Modifiers,
    Refusal,
    bits_of,
)
from ptxlab.ptx import Instruction, Operation

# In these rounding modes, f64 arithmetic takes the threads one by one, at so many of the watchdog's steps.
_DIRECTED = frozenset({"rz", "rm", "rp"})
_FRACTION_STEPS = 2000


def _pack(scope: Scope, result: int, pieces: list[int], bits: int) -> None:
    while len(pieces) > 2:
        pairs = zip(pieces[::2], pieces[1::2], strict=True)
        pieces = [scope.compute(arithmetic.join, scope.temporary(), *pair, spare=64 - bits) for pair in pairs]
        bits *= 2
    scope.compute(arithmetic.join, result, *pieces, spare=64 - bits)


def move(m: Modifiers, scope: Scope, operands: Operands) -> None:
    expect_operands(operands, 2)
    count, type = int(m.take("v2", "v4")[1:] or 1), m.need(*SCALARS, "pred", "b128")
    if type == "b128":
        type, count = "b64", 2 * count
    targets, sources = map(scope.elements, operands)
    pieces = max(len(targets), len(sources))
    piece = type if pieces <= count else f"b{bits_of(type) // pieces}"
    fits = min(len(targets), len(sources)) == count and count in (1, pieces)
    if not fits or pieces not in (1, 2, 4) or piece not in DTYPES:
        raise Refusal(f"moving {len(sources)} elements to {len(targets)} is not implemented")
    given = [scope.source(source, type if len(sources) == count else piece) for source in sources]
    taken = [scope.target(target, type if len(targets) == count else piece) for target in targets]
    if len(given) > len(taken):
        _pack(scope, taken[0], given, bits_of(piece))
        return
    if pieces > 1 and not set(given).isdisjoint(taken):  # every source is read before any result is written
        given = [scope.compute(arithmetic.move, scope.temporary(), source) for source in given]
    for number, result in enumerate(taken):
        if len(given) == len(taken):
            scope.compute(arithmetic.move, result, given[number])
        else:
            scope.compute(
                arithmetic.shift_unsigned, result, given[0], scope.constant(number * bits_of(piece))
            )


def form_of(instruction: Instruction) -> Form:
    operands = instruction.operands
    count = len(operands) + (bool(operands) and isinstance(operands[0], Operation))  # `p|q` is two
    return semantics.form(instruction.opcode, instruction.modifiers, count)


def _take_shortcut(found: Shortcut, scope: Scope, result: int, sources: list[int]) -> None:
    for place, value in found.constants.items():
        sources.insert(place, scope.constant(value))
    scope.compute(found.operation, result, *sources, spare=found.spare)
    if found.negates:
        scope.compute(arithmetic.subtract, result, scope.constant(0), result)


def computation(instruction: Instruction, scope: Scope) -> None:
    form, operands = form_of(instruction), instruction.operands
    expect_operands(operands, 1 + len(form.sources))
    sources, results = (
        list(map(scope.source, operands[1:], form.sources)),
        scope.targets(operands[0], form.results),
    )
    if len(form.results) == 1 and (found := shortcut(instruction.opcode, instruction.modifiers)):
        _take_shortcut(found, scope, results[0], sources)
        if instruction.opcode in ("div", "rem") and form.results[0] in ("s64", "u64"):
            scope.ops[-1]["traits"] = Trait.DIVIDES
        return
    if form.carry_in:
        sources.append(scope.read(CARRY))
    if form.carry_out:
        results[1] = scope.write(CARRY)
    op = scope.emit(Code.TABLE, (*results, *sources), count=len(sources), traits=Trait.MEETS)
    if form.sources[0] == "f64" and instruction.opcode != "cvt" and _DIRECTED & set(instruction.modifiers):
        op["work"] = _FRACTION_STEPS


def apply(form: Form, columns: Array) -> None:
    """Replace rows of words that hold a form's sources with its results."""
    values = []
    for words, type in zip(columns, (*form.sources, "pred") if form.carry_in else form.sources, strict=False):
        dtype = DTYPES[type]
        values.append((words & 1 if type == "pred" else words).astype(UNSIGNED[dtype.itemsize]).view(dtype))
    results = form.function(*values)
    for words, value in zip(columns, results if isinstance(results, tuple) else (results,), strict=False):
        words[:] = value.view(UNSIGNED[value.itemsize])
