"""PTX explained for someone who is new to it."""

import os
import re

from ptxlab.diagnose.explain.instruction import InstructionExplanation, explain_instruction
from ptxlab.diagnose.explain.module import ModuleExplanation, explain_module
from ptxlab.diagnose.inputs import Code, Input, is_text, naming

__all__ = ["InstructionExplanation", "ModuleExplanation", "explain"]

_FILE_NAME = re.compile(r"[^;\n]*(?:/[^/ ;][^;\n]*|\.(?:ptx|s|o|txt|cubin|cu))", re.IGNORECASE)


def explain(
    subject: Input | Code, arch: str | None = None, physical: bool = True
) -> ModuleExplanation | InstructionExplanation:
    """Explain a PTX file, a module or its text, or one instruction. Print the result, or let Jupyter show it.

    Physical registers, stack and spills are ptxas's for `arch`; with `physical=False` it is not run.
    """
    if isinstance(subject, str) and not is_text(subject) and not _names_a_file(subject):
        return explain_instruction(subject)
    code = Code.of(subject)
    module = code.whole
    if physical:
        from ptxlab.toolchains.sass.assembler import default_arch

        arch = (arch or default_arch(module)).lower()
    with naming(code.label):
        return explain_module(code, arch if physical else None)


def _names_a_file(text: str) -> bool:
    return bool(_FILE_NAME.fullmatch(text.partition(" //")[0])) or os.path.exists(text)  # noqa: PTH110
