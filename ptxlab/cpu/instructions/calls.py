"""Handing arguments to a callee, and its results back."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from ptxlab.cpu.memory import Violation
from ptxlab.cpu.scope import Scope
from ptxlab.cpu.semantics.forms import UNSIGNED, Array, Refusal
from ptxlab.cpu.threads import Group, Linkage, Transfer
from ptxlab.ptx import Function, Name, Operand
from ptxlab.ptx.isa import Call


def _bytes_in_frame(group: Group, offset: int, size: int) -> tuple[Array, slice]:
    start = group.frame.offset + offset
    return group.slots, slice(start, start + size)


def _size(scope: Scope, operand: Operand) -> int | None:
    """The bytes of an argument or a result; None for a constant, which fits any scalar."""
    if isinstance(operand, Name) and operand.name in scope.variables:
        variable = scope.variables[operand.name]
        return variable.size // (variable.vector if operand.suffix else 1)
    return None


def _transfers(source: Scope, given: Operand, target: Scope, taken: Operand, size: int) -> list[Transfer]:
    """From a register, constant or .param variable to a register or .param variable."""
    origin, place = source.framed.get(str(given)), target.framed.get(str(taken))
    if origin and place:

        def copy(sender: Group, receiver: Group) -> None:
            rows = sender.batch.stack.rows
            rows[_bytes_in_frame(receiver, place.offset, size)] = rows[
                _bytes_in_frame(sender, origin.offset, size)
            ]

        return [copy]
    sources, targets = source.elements(given), target.elements(taken)
    count = max(len(sources), len(targets))
    width = size // count
    if width > 8 or not (origin or place or len(sources) == len(targets)):
        raise Refusal(f"passing {given} as {taken} is not implemented")
    type = f"b{8 * width}" if width else "pred"
    if _size(source, given) is None and isinstance(taken, Name) and count == 1:
        type = target.variables[taken.name].type if not target.variables[taken.name].shape else type

    def element(n: int) -> Transfer:
        def load(group: Group) -> Array:
            assert origin
            rows = group.batch.stack.rows[_bytes_in_frame(group, origin.offset + n * width, width)]
            return rows.reshape(-1).view(UNSIGNED[width])

        def store(group: Group, value: Array) -> None:
            assert place
            data = np.ascontiguousarray(value).view(np.uint8).reshape(-1, width)
            group.batch.stack.rows[_bytes_in_frame(group, place.offset + n * width, width)] = data

        read = load if origin else source.reader(sources[n], type)
        write = store if place else target.writer(targets[n], type)
        return lambda sender, receiver: write(receiver, read(sender))

    return [element(n) for n in range(count)]


@dataclass(slots=True)
class CallSite:
    """`scopes` has those of the module's functions. The transfers are made at a callee's first call."""

    call: Call
    scope: Scope
    scopes: Mapping[str, Scope]
    linkages: dict[str, Linkage] = field(default_factory=dict)

    def linkage(self, callee: Function, slot: int) -> Linkage:
        if callee.name not in self.linkages:
            call, outside, inside = self.call, self.scope, self.scopes[callee.name]
            sides = {"arguments": (call.arguments, callee.params), "results": (call.results, callee.results)}
            for what, (actual, formal) in sides.items():
                sizes, wanted = [_size(outside, operand) for operand in actual], [v.size for v in formal]
                fits = (
                    a == b or (a is None and b in (0, *UNSIGNED)) for a, b in zip(sizes, wanted, strict=True)
                )
                if len(sizes) != len(wanted) or not all(fits):
                    raise Violation(
                        f"{callee.name} has {what} of {wanted} bytes, but this call has {sizes}", slot
                    )
            self.linkages[callee.name] = Linkage(
                [
                    transfer
                    for operand, formal in zip(call.arguments, callee.params, strict=True)
                    for transfer in _transfers(outside, operand, inside, Name(formal.name), formal.size)
                ],
                [
                    transfer
                    for operand, formal in zip(call.results, callee.results, strict=True)
                    for transfer in _transfers(inside, Name(formal.name), outside, operand, formal.size)
                ],
            )
        return self.linkages[callee.name]
