"""Which aggregate mode each of a kernel's parameters really gets."""

from collections.abc import Callable
from dataclasses import dataclass

from ptxlab.signature import Signature


@dataclass(frozen=True)
class Modes:
    """`changed` holds `copy` or `byref` for each parameter that is not left as the compiler made it."""

    changed: dict[int, str]
    effective: str
    detail: str = ""

    def notes(self, action: str, signature: Signature) -> list[str]:
        """Shell comments that say, among a row's commands, what ptxlab did between them."""
        return [f"# ptxlab {action}: {signature.parameters[i].name} {m}" for i, m in self.changed.items()]


def choose_modes(signature: Signature, asked: str, must_copy: Callable[[], dict[int, str]]) -> Modes:
    """Give each aggregate the mode asked for, or a copy where `must_copy` has a reason for one.

    A kernel with any such copy counts as `copy`, so that no mean by mode credits `byref` with it.
    """
    aggregates = [index for index, p in enumerate(signature.parameters) if p.type.is_aggregate]
    reasons = must_copy() if aggregates and asked != "copy" else {}
    changed = {index: "copy" if index in reasons else asked for index in aggregates}
    detail = "; ".join(f"copied, since {why}" for why in reasons.values())
    return Modes({i: m for i, m in changed.items() if m != "default"}, "copy" if reasons else asked, detail)
