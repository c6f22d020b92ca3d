"""Instructions at which threads wait for each other: barriers, and the collective operations of a warp."""

from __future__ import annotations

from ptxlab.cpu.engine.atomics import Update
from ptxlab.cpu.engine.barriers import Reduction
from ptxlab.cpu.engine.code import Code, Trait
from ptxlab.cpu.engine.collectives import Collective
from ptxlab.cpu.instructions.accesses import sign_trait
from ptxlab.cpu.scope import Operands, Scope, expect_operands, spare_bits
from ptxlab.cpu.semantics.forms import Modifiers
from ptxlab.ptx import Number

COLLECTIVES = ("shfl", "vote", "match", "redux", "activemask")
_ZERO = Number("0")


def barrier(m: Modifiers, scope: Scope, operands: Operands) -> None:
    if "warp" in m.left:
        collective(m, scope, operands)
        return
    _, aligned, action = m.take("cta"), m.take("aligned"), m.need("sync", "arrive", "red")
    reduction = Reduction[m.need("popc", "and", "or").upper()] if action == "red" else Reduction.NONE
    type = m.need("u32" if reduction is Reduction.POPC else "pred") if reduction else ""
    m.finish()
    expect_operands(operands, *((3, 4) if reduction else (1, 2)))
    number, *count = operands[1:-1] if reduction else operands
    rows = (
        scope.target(operands[0], type) if reduction else 0,
        scope.source(number, "s32"),
        scope.source(count[0] if count else _ZERO, "s32"),
        scope.source(operands[-1] if reduction else _ZERO, "pred"),
    )
    traits = (Trait.ALIGNED if aligned or m.opcode == "bar" else 0) | (
        0 if action == "arrive" else Trait.WAITS
    )
    scope.emit(Code.BARRIER, rows, variant=reduction, traits=traits)


def _shape(m: Modifiers) -> tuple[int, tuple[str, ...], tuple[str, ...]]:
    """Which collective it is, and the types of its results and its sources."""
    match m.opcode:
        case "shfl":
            kind = Collective[f"SHFL_{m.need('up', 'down', 'bfly', 'idx').upper()}"]
            return kind, (m.need("b32"), "pred"), ("b32", "s32", "s32")
        case "vote":
            kind = Collective[f"VOTE_{m.need('all', 'any', 'uni', 'ballot').upper()}"]
            return kind, (m.need("b32" if kind is Collective.VOTE_BALLOT else "pred"),), ("pred",)
        case "match":
            type, kind = m.need("b32", "b64"), Collective[f"MATCH_{m.need('any', 'all').upper()}"]
            return kind, ("b32",) if kind is Collective.MATCH_ANY else ("b32", "pred"), (type,)
        case "redux":
            update, type = m.need("add", "min", "max", "and", "or", "xor"), m.need("u32", "s32", "b32")
            return Collective.REDUX + Update[update.upper()], (type,), (type,)
        case "activemask":
            return Collective.ACTIVEMASK, (m.need("b32"),), ()
    m.need("warp")
    return Collective.BAR, (), ()


def collective(m: Modifiers, scope: Scope, operands: Operands) -> None:
    waits = bool(m.take("sync"))
    kind, results, sources = _shape(m)
    expect_operands(operands, bool(results) + len(sources) + waits)
    given = list(map(scope.source, operands[bool(results) :], sources))
    given += [scope.constant(0) for _ in range(3 - len(given))]
    members = scope.source(operands[-1] if waits else _ZERO, "u32")
    taken = scope.targets(operands[0], results) if results else [0, 0]
    type = sources[0] if sources else "b32"
    traits = sign_trait(type) | (Trait.WAITS if waits else 0)
    scope.emit(
        Code.COLLECTIVE, (*taken, *given, members), variant=kind, spare=spare_bits(type), traits=traits
    )
