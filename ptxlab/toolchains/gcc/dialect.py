"""CUDA's syntax as GNU C++, for what a header cannot express. Every edit keeps the source's line numbers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ptxlab.errors import Unsupported
from ptxlab.toolchains.cxx.declarations import KERNEL_MARKS, Declaration, Kind, declaration
from ptxlab.toolchains.cxx.device import DevicePart
from ptxlab.toolchains.edits import Edit, applied
from ptxlab.toolchains.gcc.marks import BOUNDS, SHARED

_DROPPED = frozenset({"__device__", "__host__", "__constant__", "__grid_constant__"})
_PLACES = frozenset({"threadIdx", "blockIdx", "blockDim", "gridDim"})
_WRITES = re.compile(r"[-+*/%&|^]?=|\+\+|--")
_ASM = frozenset({"asm", "__asm", "__asm__"})
# Without `used`, GCC takes a variable that no code here writes to be constant, and drops an unused kernel.
_USED = "__attribute__((used))"
_DYNAMIC_BYTES = 1 << 20  # GCC cannot declare an array of unknown size in PTX
_UNROLL = re.compile(r"#\s*pragma\s+(?:unroll\b\s*\(?\s*(\d+)?\s*\)?|(nounroll))")


@dataclass
class Dialect:
    """`kernel` is the attribute that marks one. A `probe` is only for debug information, on the host."""

    part: DevicePart
    kernel: str
    probe: bool = False

    def __post_init__(self) -> None:
        self.text, self.words = self.part.text, self.part.text.words

    def rewritten(self, *more: Edit) -> str:
        edits = [*more, *self._keywords(), *(self.text.replacing(*span) for span in self.text.launches())]
        for found in self.part.marked():
            edits += self._device_code(found)
        if not self.probe:
            edits += self._unrolling()
        for region in self.text.regions:
            if region.is_system and "__device__" in (lines := self.text.whole[region.start : region.end]):
                edits.append((region.start, region.end, re.sub(r"__(?:device|host)__", "", lines)))
        return applied(self.text.whole, [*edits, *self._bounds()])

    def as_offloaded(self) -> Iterator[Edit]:
        """Pragmas that send the kernels and the variables to the device. GCC finds their callees itself."""
        for found in self.part.everything:
            if found.is_kernel or (found.kind == Kind.VARIABLE and found in self.part.kept):
                yield self.text.directive(self.text.tokens[found.first].start, "#pragma omp declare target")
                yield self.text.directive(self.text.tokens[found.last].end, "#pragma omp end declare target")

    def as_enumerators(self) -> Iterator[Edit]:
        """`enum : int { n = 4 };` for each `static const int n = 4;` in a class."""
        text, words = self.text, self.words
        for found in (found for found in self.part.kept if found.members is not None):
            for member in found.inner():
                qualifiers = [
                    i for i in member.outline if words[i] in ("static", "const", "constexpr", "inline")
                ]
                single = member.kind == Kind.VARIABLE and len(member.declarators) == 1
                if single and "static" in member.specifiers and member.specifiers & {"const", "constexpr"}:
                    yield from (text.replacing(index, index) for index in qualifiers)
                    yield text.before(member.first, "enum : ")
                    yield text.before(member.declarators[0], "{ ")
                    yield text.before(member.last, " }")

    def constants(self) -> set[str]:
        """The qualified names of the `__constant__` variables."""
        declared = (found for found in self.part.kept if "__constant__" in found.specifiers)
        return {"::".join([*found.scope, name]) for found in declared for name in found.names}

    def notes(self) -> list[str]:
        """A warning for what GCC cannot be told, where that changes its code but not the result."""
        lost = [p.text for p in self.text.pragmas if _UNROLL.match(p.text) and _count(p.text) is None]
        return [f"ptxlab: GCC ignores `{text}`, as it needs a literal count" for text in dict.fromkeys(lost)]

    def _keywords(self) -> Iterator[Edit]:
        variables = (
            d for d in self.part.everything if d.kind == Kind.VARIABLE and "extern" not in d.specifiers
        )
        of_variables = {index for found in variables for index in found.outline}
        noinline = "noreturn" if self.probe else "noinline"  # debug information keeps only the first
        for index, word in enumerate(self.words):
            if word in KERNEL_MARKS:
                yield self.text.replacing(index, index, f"__attribute__(({self.kernel}, used))")
            elif word in _DROPPED:
                yield self.text.replacing(index, index, _USED if index in of_variables else "")
            elif word in ("noinline", "__noinline__"):
                listed = self.words[index - 1] in ("(", ",", "::") and self.words[index + 1] in (*"),]",)
                if listed or word != "noinline":
                    yield self.text.replacing(
                        index, index, noinline if listed else f"__attribute__(({noinline}))"
                    )

    def _device_code(self, found: Declaration) -> Iterator[Edit]:
        words = self.words
        for index in range(found.first, found.last + 1):
            if words[index] == "__shared__":
                yield from self._shared(index, found)
            elif words[index] in _ASM:
                yield from self._inline_ptx(index)
            elif words[index] in _PLACES and self._reads_a_member(index):
                yield self.text.before(index, "(+")
                yield self.text.after(index + 2, ")")

    def _reads_a_member(self, index: int) -> bool:
        """As in `blockDim.x`. A local variable may have that name too, and `+` does no harm to reading it."""
        before, _, dot, _, after = [*self.words[index - 1 : index + 4], "", ""][:5]
        return dot == "." and before not in (".", "->", "::", "++", "--") and not _WRITES.fullmatch(after)

    def _shared(self, index: int, within: Declaration) -> Iterator[Edit]:
        """A static variable whose symbol says where it belongs, or a name for the launch's dynamic bytes."""
        words, text, is_local = self.words, self.text, index not in within.outline
        start = self._statement_start(index) if is_local else within.first
        found = declaration(text, start, within.last + 1) if is_local else within
        if "extern" not in found.specifiers:
            static = "" if "static" in found.specifiers else "static"
            yield text.replacing(index, index, f'{static} __attribute__((used, abi_tag("{SHARED}")))')
            return
        names = [name for name in found.declarators if words[name + 1 : name + 3] == ["[", "]"]]
        if not names:
            raise Unsupported("GCC's `extern __shared__` must be an array of unknown size")
        yield text.replacing(index, index)
        if not is_local:
            for name in names:
                last = next(i for i in found.outline if i > name and words[i] != "[") - 1
                label = last if words[last] == "]" else name + 2
                yield text.after(name + 1, str(_DYNAMIC_BYTES))
                yield text.after(label, f' __asm__("{SHARED}{words[name]}") __attribute__((aligned(16)))')
            return
        keyword = next(i for i in found.outline if words[i] == "extern")
        yield text.replacing(keyword, keyword, "typedef")
        yield from (text.before(name, "ptxlab_type_") for name in names)
        pointers = (f" auto {words[n]} = *(ptxlab_type_{words[n]} *){SHARED}bytes;" for n in names)
        yield text.after(found.last, "".join(pointers))

    def _statement_start(self, index: int) -> int:
        while self.words[index - 1] not in (";", "{", "}", ":"):
            index -= 1
        return index

    def _inline_ptx(self, first: int) -> Iterator[Edit]:
        """GCC has one constraint for every register, and takes the `%` of `%laneid` to start an operand."""
        words = self.words
        opening = next((i for i in range(first, first + 4) if words[i] in ("(", "")), first)
        inner = list(self.text.outer(opening + 1, self.text.last_of(opening)))
        operands = next((index for index in inner if words[index] in (":", "::")), None)
        if operands is None:
            return
        if self.probe:
            yield self.text.replacing(first, self.text.last_of(opening), "(void)0")
            return
        for index in (index for index in inner if words[index].endswith('"')):
            if index < operands:
                yield self.text.replacing(index, index, re.sub(r"%%?(?=[A-Za-z_])", "%%", words[index]))
            elif words[index + 1] == "(":
                yield self.text.replacing(index, index, re.sub(r"[hlfd]", "r", words[index]))

    def _unrolling(self) -> Iterator[Edit]:
        for pragma in self.text.pragmas:
            if (count := _count(pragma.text)) is not None:
                yield pragma.start, pragma.end, f"#pragma GCC unroll {count}"

    def _bounds(self) -> Iterator[Edit]:
        """`__launch_bounds__` as a comment in the PTX, since only the compiler can work out its arguments."""
        text, declared = self.text, dict[object, str]()
        for found in self.part.everything:
            name = found.scope, found.names
            if "__launch_bounds__" in found.words:
                index = self.words.index("__launch_bounds__", found.first)
                declared[name] = text.between(index + 1, text.last_of(index + 1))
                yield text.replacing(index, text.last_of(index + 1))
            if found.is_kernel and found.body is not None and name in declared:
                value = f"enum {{ {BOUNDS} = ptxlab_pack_bounds({declared.pop(name)}) }};"
                yield text.after(found.body, f'{value} __asm__ volatile("// {BOUNDS} %0" : : "n"({BOUNDS}));')


def _count(pragma: str) -> str | None:
    found = _UNROLL.fullmatch(pragma)
    return found and ("1" if found[2] else found[1])
