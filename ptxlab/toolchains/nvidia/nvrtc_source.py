"""Edits to a kernel's source text, which is all that NVRTC takes."""

import re
from collections.abc import Iterable, Mapping

from ptxlab.errors import Unsupported
from ptxlab.signature import Signature
from ptxlab.toolchains.edits import Edit, applied
from ptxlab.toolchains.names import source_name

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
    edits: list[Edit] = []
    opened: list[re.Match[str]] = []
    for brace in re.finditer(
        rf"(?:\b(struct|union)\b\s*\w*\s*)?\{{|\}}((?:\s*__attribute__\s*\({_NESTED}\))*)", code
    ):
        if brace[0].endswith("{"):
            opened.append(brace)
        elif opened and (start := opened.pop())[1] and brace[2]:
            edits += [(start.end(1), start.end(1), " " + " ".join(brace[2].split())), (*brace.span(2), "")]
    return applied(text, edits)


def edited(text: str, signature: Signature, modes: Mapping[int, str]) -> str:
    """The source with some of a kernel's aggregates taken as `pointer`, `byref` or `copy`, on the same lines.

    Every declaration of the kernel is edited, since `#if` may choose among several.
    """
    name, code = re.escape(signature.name), _code(text)
    heads = re.finditer(rf"\b{name}\s*\(({_NESTED})\)\s*([{{;])", code)
    places = [(*head.span(1), head.end() if head[2] == "{" else None) for head in heads]
    return applied(text, mode_edits(code, places, signature, modes))


def mode_edits(
    code: str, heads: Iterable[tuple[int, int, int | None]], signature: Signature, modes: Mapping[int, str]
) -> list[Edit]:
    """`heads` gives, for each declaration of the kernel, its parameters' span and the start of its body."""
    edits: list[Edit] = []
    found = {index for index in modes if not signature.parameters[index].name}  # which nothing can read
    named = {index: mode for index, mode in modes.items() if index not in found}
    for start, end, body in heads:
        for index, mode in named.items():
            parameter = signature.parameters[index]
            words = {"name": parameter.name, "const": "" if parameter.const else "const"}
            declarator, statement = (template.format(**words) for template in _EDITS[mode])
            name = re.compile(rf"\b{re.escape(parameter.name)}(?=\s*(?:,|$|=|__attribute__))")
            if place := name.search(code, start, end):
                edits.append((*place.span(), declarator))
                if body is not None:
                    edits.append((body, body, statement))
                    found.add(index)
    if modes.keys() - found:
        raise Unsupported(
            f"NVRTC's copy and byref edit the parameters of {source_name(signature.name)}, "
            "which a macro, a header or a parameter pack hides"
        )
    return edits


def _code(text: str) -> str:
    """The text with its comments and literals blanked."""
    return _NOT_CODE.sub(lambda match: " " * len(match[0]), text)
