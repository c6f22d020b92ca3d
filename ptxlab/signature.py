"""C functions' signatures and type layouts, as a compiler reports them."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class CType:
    """`kind` is int, uint, bool, float, complex, pointer, array, struct, union or opaque (void, a function).

    `element` is what an array holds or a pointer points to. A struct inside itself lists no members.
    """

    kind: str
    size: int = 0
    name: str = ""  # as C spells it, where it has a name
    element: CType | None = None
    count: int = 0
    members: tuple[Member, ...] = ()

    @property
    def is_aggregate(self) -> bool:
        return self.kind in ("struct", "union")


@dataclass(frozen=True)
class Member:
    name: str  # empty for an anonymous struct or union
    type: CType
    bit_offset: int
    bits: int = 0  # the width of a bit-field, else 0


@dataclass(frozen=True)
class Parameter:
    """A parameter or a result. `align` is known for aggregates only."""

    name: str
    type: CType
    const: bool = False
    align: int = 0
    restrict: bool = False  # a restrict pointer to something that has no volatile or atomic part


@dataclass(frozen=True)
class Signature:
    name: str
    parameters: tuple[Parameter, ...]
    result: Parameter | None = None

    def to_json(self) -> dict[str, Any]:
        return asdict(self, dict_factory=lambda items: {k: v for k, v in items if v or k in _REQUIRED})

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Signature:
        result = _parameter(data["result"]) if data.get("result") else None
        return cls(data["name"], tuple(map(_parameter, data["parameters"])), result)


_REQUIRED = ("name", "parameters", "bit_offset")


def _parameter(data: dict[str, Any]) -> Parameter:
    return Parameter(**{**data, "type": _type(data["type"])})


def _type(data: dict[str, Any]) -> CType:
    members = tuple(Member(**member | {"type": _type(member["type"])}) for member in data.get("members", ()))
    return CType(**{**data, "members": members, "element": data.get("element") and _type(data["element"])})
