"""The declarations of a C++ source, as far as its tokens tell them without knowing which names are types."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from ptxlab.toolchains.cxx.text import Text

KERNEL_MARK = "__ptxlab_kernel__"  # what KERNEL expands to
KERNEL_MARKS = frozenset({"__global__", KERNEL_MARK})
DEVICE_MARKS = KERNEL_MARKS | {"__device__", "__constant__", "__shared__"}
# The parentheses after these hold no parameters.
_ANNOTATIONS = frozenset({
    "__attribute__", "__attribute", "alignas", "__launch_bounds__", "decltype", "__typeof__", "typeof",
    "__asm__", "asm", "noexcept", "explicit", "requires",
})  # fmt: skip
_CLASS_KEYS = frozenset({"struct", "class", "union", "enum"})
_ACCESS = frozenset({"public", "protected", "private"})


class Kind(Enum):
    FUNCTION = auto()
    VARIABLE = auto()
    TYPE = auto()
    INSTANTIATION = auto()  # `template class Stream<float>;`
    ASSERTION = auto()
    DIRECTIVE = auto()  # `using namespace std;`, and an alias of a namespace


@dataclass(frozen=True)
class Declaration:
    """The tokens from `first` to `last`, inside the namespaces of `scope`.

    `outline` is those outside brackets, without attributes, template arguments and initialisers.
    """

    text: Text
    first: int
    last: int
    scope: tuple[str, ...]
    outline: tuple[int, ...]
    parameters: int | None  # a function's opening parenthesis
    body: int | None  # a function's opening brace

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(self.text.words[self.first : self.last + 1])

    @cached_property
    def specifiers(self) -> frozenset[str]:
        return frozenset(self.text.words[index] for index in self.outline)

    @property
    def is_kernel(self) -> bool:
        return bool(self.specifiers & KERNEL_MARKS)

    @cached_property
    def kind(self) -> Kind:
        opening = self.text.words[self.first : self.first + 3]
        if "template" in opening[:2] and "<" not in opening[1:3]:
            return Kind.INSTANTIATION
        if "static_assert" in self.specifiers:
            return Kind.ASSERTION
        if "namespace" in self.specifiers:
            return Kind.DIRECTIVE
        if self.specifiers & {"typedef", "using", "concept"}:
            return Kind.TYPE
        if self.parameters is not None:
            return Kind.FUNCTION
        defines = self.specifiers & _CLASS_KEYS and (self.members is not None or len(self.outline) == 3)
        return Kind.TYPE if defines and not self.specifiers & DEVICE_MARKS else Kind.VARIABLE

    @cached_property
    def members(self) -> int | None:
        """The opening brace of the class or enumeration that this defines."""
        words = self.text.words
        if self.parameters is not None or not self.specifiers & _CLASS_KEYS:
            return None
        return next((index for index in self.outline if words[index] == "{"), None)

    def inner(self) -> Iterator["Declaration"]:
        """The members of the class that this defines."""
        if self.members is not None and "enum" not in self.specifiers:
            yield from declarations(self.text, self.members + 1, self.text.last_of(self.members))

    @cached_property
    def declarators(self) -> list[int]:
        """The names that are declared, and a class that they belong to. Too many does no harm."""
        words, found = self.text.words, []
        for index, following in zip(self.outline, self.outline[1:], strict=False):
            if self.parameters is not None and index >= self.parameters:
                break
            if _is_pointer_declarator(words, index):
                inner = self.text.outer(index + 1, self.text.last_of(index))
                found += [i for i in inner if words[i].isidentifier()][-1:]
            elif words[index].isidentifier() and not _is_pointer_declarator(words, following):
                member = words[following] == "::" and self.kind == Kind.FUNCTION
                if member or words[following] in (*";,=[{(:", "final"):
                    found.append(index)
        return found

    @cached_property
    def names(self) -> frozenset[str]:
        words = self.text.words
        inner = range(self.members, self.text.last_of(self.members)) if self.members else ()
        enumerators = [i for i in inner if "enum" in self.specifiers and words[i - 1] in ("{", ",")]
        return frozenset(words[index] for index in (*self.declarators, *enumerators)) - _CLASS_KEYS


def _is_pointer_declarator(words: list[str], index: int) -> bool:
    """Whether this opens the `(*f)` of `float (*f)(float)`."""
    return words[index] == "(" and words[index + 1] in ("*", "&")


def declarations(text: Text, start: int, end: int, scope: tuple[str, ...] = ()) -> Iterator[Declaration]:
    """Those in a range of tokens, and in the namespaces and `extern "C"` blocks there."""
    words = text.words
    while start < end:
        if words[start] in _ACCESS:
            start += 2
        elif (brace := _scope_brace(text, start, end)) is not None:
            names = [] if words[start] == "extern" else words[start:brace]
            inner = (name for name in names if name not in ("inline", "namespace", "::"))
            yield from declarations(text, brace + 1, text.last_of(brace), (*scope, *inner))
            start = text.last_of(brace) + 1
        else:
            found = declaration(text, start, end, scope)
            if words[start] != ";":
                yield found
            start = found.last + 1


def _scope_brace(text: Text, start: int, end: int) -> int | None:
    """The brace of the namespace or linkage block that starts here."""
    words = text.words
    if words[start] == "extern" and words[start + 1].startswith('"') and words[start + 2] == "{":
        return start + 2
    if words[start] == "namespace" or words[start : start + 2] == ["inline", "namespace"]:
        stop = next((index for index in range(start, end) if words[index] in ("{", ";")), start)
        return stop if words[stop] == "{" else None
    return None


def declaration(text: Text, start: int, end: int, scope: tuple[str, ...] = ()) -> Declaration:
    """The one that begins at `start`."""
    words, outline = text.words, list[int]()
    parameters: int | None = None
    angles, in_initialiser, in_operator, in_member_list = 0, False, False, False
    for index in text.outer(start, end):
        word = words[index]
        if word == ";":
            return Declaration(text, start, index, scope, (*outline, index), parameters, None)
        if in_operator and not (word == "(" and words[index - 1] != "operator"):
            continue
        in_operator = word == "operator"
        if word == "<" and parameters is None and words[index - 1].isidentifier():
            angles += 1
        elif word == ">" and angles:
            angles -= 1
        elif not (angles or _is_annotation(words, index) or (in_initialiser and word != ",")):
            outline.append(index)
            in_initialiser = word == "="
            in_member_list |= word == ":" and parameters is not None
            if word == "(" and parameters is None and _opens_parameters(text, index):
                parameters = index
            initialises = in_member_list and words[index - 1] not in (")", "}", ".")
            if word == "{" and parameters is not None and not initialises:
                return Declaration(text, start, text.last_of(index), scope, tuple(outline), parameters, index)
    return Declaration(text, start, end - 1, scope, tuple(outline), parameters, None)


def _is_annotation(words: list[str], index: int) -> bool:
    if words[index] == "(":
        return words[index - 1] in _ANNOTATIONS
    return words[index] in _ANNOTATIONS or words[index : index + 2] == ["[", "["]


def _opens_parameters(text: Text, index: int) -> bool:
    """Not so in `float (*f)(float)` and in `const int n(3)`."""
    words = text.words
    if _is_pointer_declarator(words, index) or words[index + 1][:1] in (*"0123456789-\"'",):
        return False
    return words[index - 1] != ")" or "operator" in words[index - 3 : index]
