"""PTX explained for someone who is new to it."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from typing import TYPE_CHECKING, cast

from ptxlab.diagnose.explain.instruction import InstructionExplanation, explain_instruction
from ptxlab.diagnose.explain.module import ModuleExplanation, Origins, explain_module
from ptxlab.diagnose.inputs import Code, Input, is_text, naming
from ptxlab.errors import UsageError

if TYPE_CHECKING:
    from ptxlab.results.frames import Lab

__all__ = ["InstructionExplanation", "ModuleExplanation", "explain"]

_FILE_NAME = re.compile(r"[^;\n]*(?:/[^/ ;][^;\n]*|\.(?:ptx|s|o|txt|cubin|cu))", re.IGNORECASE)


def explain(
    subject: Input | Code | Lab,
    arch: str | None = None,
    physical: bool = True,
    *,
    row: str | int | None = None,
    source: bool = True,
    study: str | os.PathLike[str] | None = None,
) -> ModuleExplanation | InstructionExplanation:
    """Explain a PTX file, a module or its text, or one instruction. Print the result, or let Jupyter show it.

    Physical registers, stack and spills are ptxas's for `arch`; with `physical=False` it is not run.
    With a `row`, the subject is a results folder or a Lab. Its compiler then runs again, to show source lines
    and SASS with the PTX, unless `source` or `physical` is off.
    """
    if row is not None:
        from ptxlab.diagnose.lines.listing import of_row
        from ptxlab.diagnose.subject import folder_of, row_of

        folder = folder_of(cast("Lab", subject))
        found = row_of(folder, row)
        explained = _module(Code(folder.ptx(found), found.name), arch, physical)
        if not (source and physical):
            return explained
        code = of_row(folder, row, study)
        titles = {line: code.title(place) for line, place in code.source.places.items()}
        return replace(explained, origins=Origins(titles, code.sass, code.source.lack))
    if isinstance(subject, str) and not is_text(subject) and not _names_a_file(subject):
        return explain_instruction(subject)
    if hasattr(subject, "folder"):
        raise UsageError("name one of the results' rows, as in explain(lab, row='lookup/gcc')")
    return _module(Code.of(subject), arch, physical)


def _module(code: Code, arch: str | None, physical: bool) -> ModuleExplanation:
    module = code.whole
    if physical:
        from ptxlab.toolchains.sass.assembler import default_arch

        arch = (arch or default_arch(module)).lower()
    with naming(code.label):
        return explain_module(code, arch if physical else None)


def _names_a_file(text: str) -> bool:
    return bool(_FILE_NAME.fullmatch(text.partition(" //")[0])) or os.path.exists(text)  # noqa: PTH110
