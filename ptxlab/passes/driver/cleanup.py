"""Forwarding values and dropping what is then dead, for `simplify` and for passes that try a rewrite out."""

import sys
from collections.abc import Iterable

from ptxlab.passes.analyses.control import tidy
from ptxlab.passes.driver.deadcode import dead_code, pinned, sweep
from ptxlab.passes.driver.forwarding import Forwarder
from ptxlab.ptx import Body, Label, Statement, isa
from ptxlab.ptx.flow.blocks import basic_blocks, reverse_postorder
from ptxlab.ptx.flow.body import Edits


def clean_up(body: Body, limit: int = sys.maxsize) -> int:
    """Change or drop at most `limit` of a body's instructions, and return how many that was."""
    untouched = {id(instruction): instruction for instruction in body.instructions()}
    sites = 0
    for step in (_forwarded, _unreachable, _untidy, _dead):
        edits: dict[int, list[Statement]] = {}
        for at, new in step(body).items():
            if untouched.pop(id(body.code[at]), None):
                if sites == limit:
                    body.edit(edits)
                    return sites
                sites += 1
            edits[at] = new
        body.edit(edits)
    sweep(body)
    return sites


def _forwarded(body: Body) -> Edits:
    return Forwarder(body).run()


def _unreachable(body: Body) -> Edits:
    """Also drops an assignment that its own block repeats before any use."""
    blocks, kept = basic_blocks(body), pinned(body.code)
    reached = set(reverse_postorder(blocks))
    dead = []
    for number, block in enumerate(blocks):
        doomed: set[str] = set()
        for at, instruction in reversed(body.numbered(block.start, block.stop)):
            written = isa.writes(instruction)
            repeated = written and doomed.issuperset(written) and isa.is_pure(instruction) and at not in kept
            if number not in reached or repeated:
                dead.append(at)
            else:
                doomed.update(isa.overwrites(instruction))
                doomed.difference_update(isa.reads(instruction))
    return _dropping(body, dead)


def _untidy(body: Body) -> Edits:
    """Idle branches go before labels, which they may name."""
    kept = set(map(id, tidy(body.code)))
    places = [at for at, statement in enumerate(body.code) if id(statement) not in kept]
    return {at: [] for at in sorted(places, key=lambda at: isinstance(body.code[at], Label))}


def _dead(body: Body) -> Edits:
    return _dropping(body, dead_code(body)[0])


def _dropping(body: Body, places: Iterable[int]) -> Edits:
    """Loads go first: one that stayed at a limit could be left without its address."""
    return {at: [] for at in sorted(places, key=lambda at: body.instruction(at).opcode != "ld")}
