"""The part of a source that runs on the device, for the compilers that cannot read the host's part."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from ptxlab.toolchains.cxx.declarations import DEVICE_MARKS, Declaration, Kind, declarations
from ptxlab.toolchains.cxx.text import Text
from ptxlab.toolchains.edits import Edit

_CONSTANT = frozenset({"const", "constexpr", "consteval"})


class DevicePart:
    """What CUDA's keywords mark, and every declaration of a name that this uses, in turn.

    In plain C++ any function or variable may be the device's. In CUDA only constants need no keyword.
    `also` holds further names to start from, such as the types that a launch gives a template.
    """

    def __init__(self, text: Text, is_cuda: bool, also: Iterable[str] = ()) -> None:
        self.text, self._is_cuda, self._also = text, is_cuda, frozenset(also)
        self.everything = list(declarations(text, 0, len(text.tokens)))

    @cached_property
    def kept(self) -> list[Declaration]:
        waiting = {d.first: d for d in self.everything if self._is_eligible(d)}
        kept, wanted = list[Declaration](), set(self._also)
        found = [d for d in waiting.values() if _is_root(d)]
        while found:
            for declaration in found:
                kept.append(waiting.pop(declaration.first))
                wanted |= self._uses(declaration)
            found = [d for d in waiting.values() if not wanted.isdisjoint(d.names)]
        return sorted(kept, key=lambda declaration: declaration.first)

    def marked(self) -> Iterator[Declaration]:
        """The declarations that hold device code anywhere, as a host function does in a lambda."""
        return (d for d in self.everything if d.words & DEVICE_MARKS) if self._is_cuda else iter(self.kept)

    def without_host(self) -> Iterator[Edit]:
        kept = {declaration.first for declaration in self.kept}
        for declaration in self.everything:
            if declaration.first not in kept:
                yield self.text.replacing(declaration.first, declaration.last)
                continue
            for first, last, new in self._host_members(declaration):
                yield self.text.replacing(first, last, new)

    def _is_eligible(self, declaration: Declaration) -> bool:
        if declaration.kind in (Kind.INSTANTIATION, Kind.ASSERTION):
            return False
        if not self._is_cuda or declaration.specifiers & DEVICE_MARKS:
            return True
        if declaration.kind == Kind.FUNCTION:
            return bool(declaration.specifiers & _CONSTANT - {"const"})
        return declaration.kind != Kind.VARIABLE or bool(declaration.specifiers & _CONSTANT)

    def _uses(self, declaration: Declaration) -> set[str]:
        dropped = {i for first, last, _ in self._host_members(declaration) for i in range(first, last + 1)}
        return {
            self.text.words[i] for i in range(declaration.first, declaration.last + 1) if i not in dropped
        }

    def _host_members(self, declaration: Declaration) -> Iterator[tuple[int, int, str]]:
        """The tokens of a class's host functions, and what is to stand for them.

        Constructors, destructors and virtual functions stay declared, since they decide the class's layout.
        """
        words = self.text.words
        for member in declaration.inner() if self._is_cuda else ():
            if member.kind != Kind.FUNCTION:
                yield from self._host_members(member)
            elif self._is_eligible(member) or (member.words & {"default", "delete"} and member.body is None):
                continue
            elif "virtual" not in member.specifiers and not member.names & declaration.names:
                yield member.first, member.last, ""
            elif member.body is not None:
                yield next(i for i in member.outline if words[i] in (":", "{")), member.last, ";"


def _is_root(declaration: Declaration) -> bool:
    """No name stands at the use of an operator, nor at that of `begin` in a loop over a range."""
    unnamed = "operator" in declaration.specifiers or declaration.names & {"begin", "end"}
    return bool(unnamed or declaration.kind == Kind.DIRECTIVE or declaration.specifiers & DEVICE_MARKS)
