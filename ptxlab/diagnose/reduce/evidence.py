"""The values and the PTX that a report shows."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

import numpy as np

from ptxlab.benchmarks.agreement import Buffers
from ptxlab.benchmarks.case import Case, is_output
from ptxlab.benchmarks.checking import difference
from ptxlab.ptx import Instruction, Label, parse
from ptxlab.results.records import Result

_MOST_ELEMENTS = 4096
_MOST_PTX_LINES = 70
_AROUND_A_FAULT = 12


def values(cases: list[Case], actual: Buffers | None, expected: Buffers | None) -> str:
    """Each launch with its arguments, and each part of a buffer that comes out differently."""
    lines = []
    for case in cases:
        grid, block = case.shape()
        shared = f", {case.shared} bytes of dynamic shared memory" if case.shared else ""
        lines.append(f"launch{f' {case.kernel}' if case.kernel else ''}: grid {grid}, block {block}{shared}")
        args = case.args if isinstance(case.args, Mapping) else dict(enumerate(case.args))
        for name, value in args.items():
            lines += _assignments(name if isinstance(name, str) else f"argument {name}", value)
    if actual and expected:
        for own, right in zip(actual.parts, expected.parts, strict=True):
            if difference(own.path, own.values, right.values, own.rtol, own.atol):
                name = own.path.replace("{}", "")
                lines += [_listed(f"expected {name}", right.values), _listed(f"actual   {name}", own.values)]
    return "\n".join(lines)


def _assignments(name: str, value: object) -> Iterator[str]:
    if isinstance(value, Mapping):
        for member, inner in value.items():
            yield from _assignments(f"{name}.{member}", inner)
    elif isinstance(value, np.ndarray) and not value.dtype.names and is_output(value):
        yield f"  {name}: {value.size} × {value.dtype}, not initialised"
    elif isinstance(value, np.ndarray):
        yield _listed(f"  {name}: {value.size} × {value.dtype}", value)
    else:
        yield f"  {name} = {value}"


def _listed(name: str, array: np.ndarray) -> str:
    head = f"{name} = "
    text = np.array2string(
        array.ravel(), 110, separator=", ", prefix=head, threshold=_MOST_ELEMENTS, floatmode="unique"
    )
    return head + text


def ptx_that_matters(result: Result, loops_matter: bool) -> str:
    """The instructions of the source's own functions. Of long ones: the fault, the loops, or the start."""
    text = result.ptx.splitlines()
    libraries = re.findall(r"(\w+) \(", result.libraries)
    own = [f for f in parse(result.ptx).functions if not any(name in f.name for name in libraries)]
    shown, loops = list[tuple[int, str]](), list[range]()
    for function in own:
        shown.append((len(text), " ".join(function.header().split())))
        labels: dict[str, int] = {}
        for statement in function.statements():
            if isinstance(statement, Label):
                labels[statement.name] = len(shown)
                shown.append((len(text), f"{statement.name}:"))
            elif isinstance(statement, Instruction):
                shown.append((statement.line, f"  {' '.join(str(statement).split())}"))
                if (
                    statement.opcode == "bra"
                    and (start := labels.get(str(statement.operands[0]))) is not None
                ):
                    loops.append(range(start, len(shown)))
    blamed = re.search(r"\bline (\d+)", result.failure.message if result.failure else "")
    places = [place for place, (line, _) in enumerate(shown) if blamed and line == int(blamed[1])]
    spans = [range(place - _AROUND_A_FAULT, place + _AROUND_A_FAULT // 3) for place in places]
    if loops_matter:
        spans += sorted(loops, key=len)
    if len(shown) <= _MOST_PTX_LINES or not spans:
        spans = [range(len(shown))]
    kept = set(list(dict.fromkeys(place for span in spans for place in span))[:_MOST_PTX_LINES])
    return "\n".join(
        line if place in kept else "  ..."
        for place, (_, line) in enumerate(shown)
        if place in kept or place - 1 in kept or place == 0
    )
