"""C functions' signatures and type layouts, as a compiler reports them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import ClassVar

import msgspec

# The kinds of the numbers that CUDA declares as structs.
SHORT_FLOATS = {"__half": "float", "__nv_bfloat16": "bfloat"}


class CType(msgspec.Struct, frozen=True, omit_defaults=True):
    """`kind` is int, uint, bool, float, bfloat, complex, pointer, array, struct, union or opaque.

    Void and functions are opaque, and a vector is an array. `element` is what an array holds or a pointer
    points to. A struct inside itself lists no members.
    """

    kind: str
    size: int = 0
    # As C spells it. The JSON, which a row's `run_key` covers, holds it even when it is empty.
    name: str = msgspec.field(default_factory=str)
    element: CType | None = None
    count: int = 0
    members: tuple[Member, ...] = ()
    to_const: ClassVar[bool] = False

    @property
    def is_aggregate(self) -> bool:
        return self.kind in ("struct", "union")

    @property
    def is_compound(self) -> bool:
        """Whether this is a vector, a 128-bit scalar or CUDA's half, which GCC passes by address."""
        return not self.is_aggregate and (
            self.kind == "array" or self.size == 16 or self.name in SHORT_FLOATS
        )


class PointerToConst(CType, frozen=True):
    """A pointer whose target is const. Its JSON is that of any pointer."""

    to_const: ClassVar[bool] = True


class Member(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str  # empty for an anonymous struct or union
    type: CType
    bit_offset: int
    bits: int = 0  # the width of a bit-field, else 0


class Parameter(msgspec.Struct, frozen=True, omit_defaults=True):
    """A parameter or a result. `align` is an aggregate's, or that of what a pointer points to."""

    name: str
    type: CType
    const: bool = False
    align: int = 0
    restrict: bool = False  # a restrict pointer to something that has no volatile or atomic part


class Signature(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str
    parameters: tuple[Parameter, ...]
    result: Parameter | None = None

    def to_json(self) -> dict[str, object]:
        return dict(msgspec.to_builtins(self))

    @classmethod
    def from_json(cls, data: Mapping[str, object]) -> Signature:
        return msgspec.convert(data, cls)
