"""Which aggregate mode each parameter of each kernel really gets."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ptxlab.modes import Aggregates
from ptxlab.ptx import Variable
from ptxlab.ptx.types import POINTER_BYTES
from ptxlab.signature import CType, Signature


@dataclass(frozen=True)
class Modes:
    """`changed` holds, by kernel and position, the parameters that are not left as the compiler made them."""

    changed: dict[Signature, dict[int, Aggregates]]
    effective: Aggregates
    detail: str

    def notes(self, action: str) -> list[str]:
        """Shell comments that say, among a row's commands, what ptxlab did between them."""
        return [
            f"# ptxlab {action}: {kernel.parameters[index].name} {mode}"
            for kernel, modes in self.changed.items()
            for index, mode in modes.items()
        ]


def is_by_address(type: CType, declared: Variable) -> bool:
    """Whether PTX takes a pointer to an argument in place of its value, as GCC's does."""
    return (type.is_aggregate or type.is_compound) and not declared.shape and declared.size == POINTER_BYTES


def aggregate_positions(kernel: Signature) -> list[int]:
    return [index for index, parameter in enumerate(kernel.parameters) if parameter.type.is_aggregate]


def choose_modes(
    kernels: Iterable[Signature], asked: Aggregates, must_copy: Callable[[Signature], dict[int, str]] | None
) -> Modes:
    """Give each aggregate the mode asked for, or a copy where `must_copy` has a reason for one.

    Code with any such copy counts as `copy`, so that no mean by mode credits `byref` with it.
    """
    changed, details = dict[Signature, dict[int, Aggregates]](), list[str]()
    for kernel in kernels:
        positions = aggregate_positions(kernel)
        reasons = must_copy(kernel) if must_copy and positions and asked != Aggregates.COPY else {}
        modes = {index: Aggregates.COPY if index in reasons else asked for index in positions}
        changed[kernel] = {index: mode for index, mode in modes.items() if mode != Aggregates.DEFAULT}
        details += [f"copied, since {why}" for why in reasons.values()]
    return Modes(changed, Aggregates.COPY if details else asked, "; ".join(details))
