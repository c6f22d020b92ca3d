"""Edits to the parameters of a kernel in textual LLVM IR that has kept its value names."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

# Before clang 17, C has no attribute for a kernel. A section marks it until `edited` makes it one.
KERNEL_SECTION = "ptxlab.kernel"
_DEFINE = re.compile(r'^define [^@\n]*@("[^"]+"|[\w.$]+)\((.*)\)([^()\n]*)\{\n(?:[\w.]+:\n)?', re.MULTILINE)
# Commas also stand inside an attribute, as in `initializes((0, 4), (8, 12))`.
_PARAMETER = re.compile(r"(?:[^,(<{]|\((?:[^()]|\([^()]*\))*\)|<[^>]*>|\{[^}]*\})+")
_BYVAL = re.compile(r' byval\((%"[^"]*"|[^)]*)\)')
_WIDEST_WORD = 8


@dataclass
class Parameter:
    """`head` is the type with its attributes, and `value` the `%name`."""

    head: str
    value: str

    @property
    def name(self) -> str:
        return unquoted(self.value[1:])

    @property
    def align(self) -> int:
        match = re.search(r" align (\d+)", self.head)
        return int(match[1]) if match else 0

    @property
    def is_read_only(self) -> bool:
        """Whether LLVM has itself proved that nothing writes through the parameter."""
        return bool({"readonly", "readnone"} & set(self.head.split()))


@dataclass
class Definition:
    """A function's first lines. Change `parameters` and `prologue`, then take `edited()`."""

    match: re.Match[str]
    parameters: list[Parameter]
    prologue: list[str] = field(default_factory=list)
    annotations: list[str] = field(default_factory=list)  # for !nvvm.annotations, after the function itself

    @property
    def name(self) -> str:
        return unquoted(self.match[1])

    @property
    def debug_node(self) -> str:
        return self.match[3].partition("!dbg ")[2].partition(" ")[0]

    @property
    def is_kernel(self) -> bool:
        annotated = f'@{self.match[1]}, !"kernel", i32 1' in self.match.string
        return annotated or " ptx_kernel " in self.match[0] or KERNEL_SECTION in self.match[3]

    @property
    def attributes(self) -> list[str]:
        group = re.search(r"#\d+", self.match[3])
        listed = group and re.search(rf"\nattributes {group[0]} = (.*)", self.match.string)
        return listed[1].split() if listed else []

    def edited(self) -> str:
        """The whole module."""
        ir, (start, stop), end = self.match.string, self.match.span(2), self.match.end()
        parameters = ", ".join(f"{parameter.head} {parameter.value}" for parameter in self.parameters)
        prologue = "".join(f"  {line}\n" for line in self.prologue)
        head = ir[self.match.start() : start]
        if KERNEL_SECTION in self.match[3]:
            head = head.replace(" void @", " ptx_kernel void @")
        ir = ir[: self.match.start()] + head + parameters + ir[stop:end] + prologue + ir[end:]
        for annotation in self.annotations:
            number = 1 + max(map(int, re.findall(r"^!(\d+) = ", ir, re.MULTILINE)), default=0)
            # Definitions of the same named metadata add up.
            ir += f"!nvvm.annotations = !{{!{number}}}\n!{number} = !{{ptr @{self.match[1]}, {annotation}}}\n"
        return ir

    def as_pointer(self, index: int) -> None:
        """Take an aggregate as GCC does, through a plain pointer."""
        self.parameters[index].head = _BYVAL.sub("", self.parameters[index].head)

    def read_in_place(self, indices: list[int], annotate: bool) -> None:
        """Promise what `__grid_constant__` does: by an attribute, or before LLVM 22 by an annotation.

        LLVM's own `byref` attribute would turn the parameter into an 8-byte pointer.
        """
        for parameter in (self.parameters[index] for index in indices):
            if not parameter.is_read_only:
                parameter.head += " readonly"
            if not annotate:
                parameter.head += ' "nvvm.grid_constant"'
        if annotate and indices:
            self.annotations.append(f'!"grid_constant", !{{{", ".join(f"i32 {i + 1}" for i in indices)}}}')

    def copy_on_entry(self, index: int, size: int) -> None:
        """Copy an aggregate to the stack in words: a load of its own type would drop a union's padding."""
        parameter = self.parameters[index]
        if parameter.name.isdecimal():  # it has no name in the source either, so nothing reads it
            return
        copy, stem, align = parameter.value, f"%ptxlab.{index}", parameter.align
        type = _BYVAL.findall(parameter.head)[0]
        word = min(align, _WIDEST_WORD)
        bits = f"i{8 * word}"
        # Pointers have types before LLVM 15. Later, these casts change nothing.
        whole, words = ("ptr", "ptr") if parameter.head.startswith("ptr ") else (f"{type}*", f"{bits}*")
        self.parameters[index] = Parameter(f"{whole} byval({type}) align {align}", stem)
        self.prologue += [
            f"{copy} = alloca {type}, align {align}",
            f"{stem}.from = bitcast {whole} {stem} to {words}",
            f"{stem}.to = bitcast {whole} {copy} to {words}",
        ]
        for offset in range(0, size, word):
            at, known = f"{stem}.{offset}", min(align, offset & -offset or align)
            self.prologue += [
                f"{at}.from = getelementptr inbounds {bits}, {words} {stem}.from, i64 {offset // word}",
                f"{at}.to = getelementptr inbounds {bits}, {words} {stem}.to, i64 {offset // word}",
                f"{at} = load {bits}, {words} {at}.from, align {known}",
                f"store {bits} {at}, {words} {at}.to, align {known}",
            ]


def definitions(ir: str) -> Iterator[Definition]:
    for match in _DEFINE.finditer(ir):
        parts = (text.strip().rpartition(" ") for text in _PARAMETER.findall(match[2]))
        yield Definition(match, [Parameter(head, value) for head, _, value in parts])


def definition(ir: str, name: str) -> Definition:
    return next(found for found in definitions(ir) if found.name == name)


def unquoted(name: str) -> str:
    raw = re.sub(rb"\\([0-9A-F]{2})", lambda m: bytes.fromhex(m[1].decode()), name.strip('"').encode())
    return raw.decode()
