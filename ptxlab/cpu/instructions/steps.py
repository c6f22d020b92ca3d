"""An instruction that leaves control where it is, as a function that applies it to a group."""

from __future__ import annotations

from collections.abc import Callable
from typing import cast

import numpy as np

from ptxlab.cpu import semantics
from ptxlab.cpu.instructions import accesses, atomics, stack
from ptxlab.cpu.scope import Operands, Scope, expect_operands
from ptxlab.cpu.semantics.forms import (
    CARRY,
    DTYPES,
    SCALARS,
    Form,
    Function,
    Modifiers,
    Refusal,
    bits_of,
    pack,
    unpack,
)
from ptxlab.cpu.threads import Group, Reader, Step
from ptxlab.ptx import Instruction, Name, Operation


def _move(m: Modifiers, scope: Scope, operands: Operands) -> Step:
    expect_operands(operands, 2)
    count, type = int(m.take("v2", "v4")[1:] or 1), m.need(*SCALARS, "pred", "b128")
    if type == "b128":
        type, count = "b64", 2 * count
    targets, sources = map(scope.elements, operands)
    pieces = max(len(targets), len(sources))
    if len(targets) == len(sources) == count == 1:
        read = scope.reader(sources[0], type)
        if key := scope.target(targets[0], type):
            return lambda group: group.__setitem__(key, read(group))
    piece = type if pieces <= count else f"b{bits_of(type) // pieces}"
    if min(len(targets), len(sources)) != count or pieces not in (1, 2, 4) or piece not in DTYPES:
        raise Refusal(f"moving {len(sources)} elements to {len(targets)} is not implemented")
    readers = [scope.reader(source, type if len(sources) == count else piece) for source in sources]
    writers = [scope.writer(target, type if len(targets) == count else piece) for target in targets]

    def step(group: Group) -> None:
        values = [read(group) for read in readers]
        if len(values) != len(writers):
            values = unpack(values[0], pieces) if len(values) == 1 else [pack(*values)]
        for write, value in zip(writers, values, strict=True):
            write(group, value)

    return step


BUILDERS: dict[str, Callable[[Modifiers, Scope, Operands], Step]] = {
    "mov": _move,
    "ld": accesses.load,
    "ldu": accesses.load,
    "st": accesses.store,
    "atom": atomics.atomic,
    "red": atomics.atomic,
    "cvta": accesses.convert_address,
    "isspacep": accesses.is_in_space,
    "createpolicy": accesses.create_policy,
    "alloca": stack.allocate,
    "stacksave": stack.save,
    "stackrestore": stack.restore,
    **dict.fromkeys(["membar", "fence", "prefetch", "prefetchu", "nanosleep"], accesses.no_effect),
}


def _assignment(key: str, function: Function, readers: list[Reader]) -> Step:
    """Most instructions end up here, so the usual numbers of sources are spelt out."""
    if len(readers) == 1:
        (a,) = readers

        def step(group: Group) -> None:
            group[key] = function(a(group))
    elif len(readers) == 2:
        a, b = readers

        def step(group: Group) -> None:
            group[key] = function(a(group), b(group))
    else:

        def step(group: Group) -> None:
            group[key] = function(*[read(group) for read in readers])

    return step


def _computation(form: Form, scope: Scope, operands: Operands) -> Step:
    expect_operands(operands, 1 + len(form.sources))
    function, readers = form.function, list(map(scope.reader, operands[1:], form.sources))
    if form.carry_in:
        readers.append(scope.reader(Name(CARRY), "pred"))
    several = form.carry_out or len(form.results) > 1
    if not several and (key := scope.target(operands[0], form.results[0])):
        return _assignment(key, cast(Function, function), readers)
    writers = scope.writers(operands[0], form.results)
    if form.carry_out:
        writers.append(scope.writer(Name(CARRY), "pred"))

    def step(group: Group) -> None:
        results = function(*[read(group) for read in readers])
        for write, value in zip(writers, results if isinstance(results, tuple) else [results], strict=False):
            write(group, value)

    return step


def guard_of(instruction: Instruction, scope: Scope) -> Reader | None:
    if instruction.guard is None:
        return None
    flag = Name(instruction.guard)
    return scope.reader(Operation("!", (flag,)) if instruction.negated else flag, "pred")


def _unguarded(instruction: Instruction, scope: Scope) -> Step:
    opcode, modifiers, operands = instruction.opcode, instruction.modifiers, instruction.operands
    if builder := BUILDERS.get(opcode):
        remaining = Modifiers(opcode, modifiers)
        step = builder(remaining, scope, operands)
        remaining.finish()
        return step
    count = len(operands) + (bool(operands) and isinstance(operands[0], Operation))  # `p|q` is two
    return _computation(semantics.form(opcode, modifiers, count), scope, operands)


def step_of(instruction: Instruction, scope: Scope) -> Step:
    guard = guard_of(instruction, scope)
    if guard is None:
        return _unguarded(instruction, scope)
    certain = set(scope.written)
    inner = _unguarded(instruction, scope)
    scope.written = certain

    def step(group: Group) -> None:
        flags = guard(group)
        if (count := np.count_nonzero(flags)) == flags.size:
            inner(group)
        elif count:
            part = group.part(flags.nonzero()[0])
            inner(part)
            part.publish()

    return step
