"""The compiled subset of Python against Python itself."""

from __future__ import annotations

from typing import Annotated

import pytest

from ptxlab.cpu.native import loading
from ptxlab.cpu.native.primitives import lanes
from ptxlab.cpu.native.records import Record, Words
from ptxlab.cpu.native.translation import translate


class Node(Record):
    value: int
    next: Node
    digits: Annotated[Words, 3]


def _double(x: int) -> int:
    return 2 * x


def _square(x: int) -> int:
    return x * x


STEPS = (_double, _square)


def mixture(node: Node) -> int:
    total, other = 0, 1
    while node:
        for lane in lanes(node.value):
            if 2 < lane <= 5 or (not lane and total):
                continue
            total, other = other + lane, total ^ ~lane
        for number, step in enumerate(STEPS):
            node.digits[number] += step(node.value) % 7 if total > other else -min(total, 3)
        for index in range(1, 9):
            if node.value >> index & 1:
                break
            total += index // 2 + (float(index) / 2.0 > 1.25)
        node = node.next
    return total


def listing(node: Node) -> int:
    return [node.value][0]


def chain(values):
    first = Node.table([{"value": value, "digits": [5, 6, 7]} for value in values])
    for at in range(len(values) - 1):
        first.after(at).next = first.after(at + 1)
    return first


def test_compiled_code_agrees_with_python_and_a_damaged_object_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setenv("PTXLAB_CACHE", str(tmp_path))
    monkeypatch.setattr(loading.os, "access", lambda *_: False)
    for _ in range(2):
        library, values = loading.Library([mixture], []), [0, 1, 77, 2**31 + 5, 96, 1023]
        ours, theirs = chain(values), chain(values)
        assert library.function(mixture)(ours.address) == mixture(theirs)
        assert all(
            ours.after(at).digits[n] == theirs.after(at).digits[n] for at in range(6) for n in range(3)
        )
        (stored,) = tmp_path.glob("*.o")
        stored.write_bytes(stored.read_bytes()[:-40])


def test_what_is_not_in_the_subset_is_refused_by_line():
    with pytest.raises(SyntaxError, match=r"test_native.py:\d+ cannot be compiled"):
        translate([listing])
