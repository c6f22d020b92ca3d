"""Edits to a kernel's source text, which is all that NVRTC takes."""

import re
from collections.abc import Mapping

from ptxlab.errors import Unsupported
from ptxlab.signature import Signature

_Edit = tuple[int, int, str]  # what replaces a span
_NOT_CODE = re.compile(r"//[^\n]*|/\*.*?\*/|\"(?:\\.|[^\"\\\n])*\"|'(?:\\.|[^'\\\n])*'", re.DOTALL)
_NESTED = r"(?:[^()]|\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\))*"
# For each mode: what the parameter's name becomes, and the statement that then gives the name its meaning.
# The templates are in nvrtc/prelude.h.
_EDITS = {
    "pointer": ("&{name}", ""),
    "byref": ("{const} __grid_constant__ ptxlab_{name}", "auto &{name} = ptxlab_in_place(ptxlab_{name});"),
    "copy": ("ptxlab_{name}", "PTXLAB_COPY({name}, ptxlab_{name});"),
}


def attributes_first(text: str) -> str:
    """`struct S { ... } __attribute__((packed))` with the attribute after `struct`, where NVRTC heeds it."""
    code = _code(text)
    edits: list[_Edit] = []
    opened: list[re.Match[str]] = []
    for brace in re.finditer(
        rf"(?:\b(struct|union)\b\s*\w*\s*)?\{{|\}}((?:\s*__attribute__\s*\({_NESTED}\))*)", code
    ):
        if brace[0].endswith("{"):
            opened.append(brace)
        elif opened and (start := opened.pop())[1] and brace[2]:
            edits += [(start.end(1), start.end(1), " " + " ".join(brace[2].split())), (*brace.span(2), "")]
    return _applied(text, edits)


def edited(text: str, signature: Signature, modes: Mapping[int, str]) -> str:
    """The source with some of a kernel's aggregates taken as `pointer`, `byref` or `copy`, on the same lines.

    Every declaration of the kernel is edited, since `#if` may choose among several.
    """
    code = _code(text)
    edits: list[_Edit] = []
    found = set()
    for head in re.finditer(rf"\b{re.escape(signature.name)}\s*\(({_NESTED})\)\s*([{{;])", code):
        for index, mode in modes.items():
            parameter = signature.parameters[index]
            words = {"name": parameter.name, "const": "" if parameter.const else "const"}
            declarator, statement = (template.format(**words) for template in _EDITS[mode])
            name = re.compile(rf"\b{re.escape(parameter.name)}(?=\s*(?:,|$|__attribute__))")
            if place := name.search(code, *head.span(1)):
                edits.append((*place.span(), declarator))
                if head[2] == "{":
                    edits.append((head.end(), head.end(), statement))
                    found.add(index)
    if modes.keys() - found:
        raise Unsupported(
            f"NVRTC's copy and byref edit the parameters of {signature.name}, which a macro or header hides"
        )
    return _applied(text, edits)


def _code(text: str) -> str:
    """The text with its comments and literals blanked."""
    return _NOT_CODE.sub(lambda match: " " * len(match[0]), text)


def _applied(text: str, edits: list[_Edit]) -> str:
    for start, end, new in sorted(edits, reverse=True):
        text = text[:start] + new + text[end:]
    return text
