"""Handing arguments to a callee, and its results back."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ptxlab.cpu.engine.code import Code, Trait
from ptxlab.cpu.memory import Violation
from ptxlab.cpu.native.records import Fields
from ptxlab.cpu.scope import Scope
from ptxlab.cpu.semantics.forms import UNSIGNED, Refusal
from ptxlab.ptx import Function, Instruction, Name, Operand
from ptxlab.ptx.isa import Call


@dataclass(frozen=True, slots=True)
class End:
    """Where an argument or a result is on one side of a call: in rows, or at an offset in the frame.

    Anything but a variable has no `size`, and fits any scalar.
    """

    operand: Operand
    size: int | None
    rows: Sequence[int] = ()
    offset: int = 0


def end_of(scope: Scope, operand: Operand, is_written: bool) -> End:
    variable = scope.variables.get(operand.name) if isinstance(operand, Name) else None
    if variable is None:
        if is_written:
            return End(operand, None, [scope.target(operand, "b8")])
        return End(operand, None, [scope.source(operand, "u64")] if isinstance(operand, Name) else ())
    if region := scope.framed.get(variable.name):
        return End(operand, variable.size, offset=region.offset)
    keys = [scope.register(element) for element in scope.elements(operand)]
    rows = [(scope.write if is_written else scope.read)(key or variable.name) for key in keys]
    return End(operand, variable.size // variable.vector * len(rows) if keys[0] else variable.size, rows)


@dataclass(frozen=True, slots=True)
class Ends:
    """One side of a call."""

    scope: Scope
    arguments: list[End]
    results: list[End]


def callee_ends(function: Function, scope: Scope) -> Ends:
    arguments = [end_of(scope, Name(formal.name), is_written=True) for formal in function.params]
    return Ends(scope, arguments, [end_of(scope, Name(r.name), is_written=False) for r in function.results])


def call(instruction: Instruction, scope: Scope) -> Ends:
    parts = Call.of(instruction)
    arguments = [end_of(scope, operand, is_written=False) for operand in parts.arguments]
    results = [end_of(scope, operand, is_written=True) for operand in parts.results]
    scope.afterwards.clear()
    scope.emit(Code.CALL, (scope.source(Name(parts.target), "u64"),), traits=Trait.WATCHED)
    return Ends(scope, arguments, results)


def _transfers(given: End, taken: End, size: int) -> list[Fields]:
    count = max(len(given.rows), len(taken.rows), 1)
    width = size // count
    if (width > 8 and (given.rows or taken.rows)) or {len(given.rows), len(taken.rows)} - {0, count}:
        raise Refusal(f"passing {given.operand} as {taken.operand} is not implemented")
    return [
        {
            "source": given.rows[n] if given.rows else given.offset + n * width,
            "source_in_memory": not given.rows,
            "target": taken.rows[n] if taken.rows else taken.offset + n * width,
            "target_in_memory": not taken.rows,
            "size": width,
        }
        for n in range(count)
    ]


def transfers(outside: Ends, callee: Function, inside: Ends, lane: int) -> tuple[list[Fields], list[Fields]]:
    """Those of the arguments and those of the results. Raises Violation if the two sides do not fit."""
    sides = {"arguments": (outside.arguments, callee.params), "results": (outside.results, callee.results)}
    for what, (actual, formal) in sides.items():
        sizes, wanted = [end.size for end in actual], [variable.size for variable in formal]
        fits = (a == b or (a is None and b in (0, *UNSIGNED)) for a, b in zip(sizes, wanted, strict=True))
        if len(sizes) != len(wanted) or not all(fits):
            raise Violation(f"{callee.name} has {what} of {wanted} bytes, but this call has {sizes}", lane)
    arguments: list[Fields] = []
    for given, taken, variable in zip(outside.arguments, inside.arguments, callee.params, strict=True):
        if given.size is None and not given.rows:  # a constant takes the type of its parameter
            type = f"b{8 * variable.size}" if variable.shape or variable.vector > 1 else variable.type
            given = End(given.operand, None, [outside.scope.source(given.operand, type)])
        arguments += _transfers(given, taken, variable.size)
    results = zip(inside.results, outside.results, callee.results, strict=True)
    return arguments, [one for given, taken, v in results for one in _transfers(given, taken, v.size)]
