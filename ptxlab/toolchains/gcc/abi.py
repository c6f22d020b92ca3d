"""From GCC's PTX, by either route, to a kernel in an aggregate mode."""

import re
from dataclasses import replace
from functools import cache
from pathlib import Path

from ptxlab.errors import Unsupported
from ptxlab.passes.driver import aggregates as analysis
from ptxlab.ptx import Comment, Function, Instruction, Statement, isa
from ptxlab.signature import Signature
from ptxlab.toolchains.base import Code, Linked, Source, Toolchain, Unit
from ptxlab.toolchains.link.linker import link
from ptxlab.toolchains.modes import choose_modes

LANGUAGE_FLAGS = (
    "-std=gnu17", "-ffreestanding", "-fbuiltin", "-fsigned-char", "-ffp-contract=fast", "-fno-math-errno",
    "-Wno-psabi",
)  # fmt: skip
_PLACE = re.compile(r'// \d+ "')


class GccUnit(Unit):
    """The modes of one level share GCC's output and the write analysis."""

    def __init__(self, toolchain: Toolchain, source: Source, scratch: Path) -> None:
        super().__init__(toolchain, source, scratch)
        self._program = cache(self._link)
        # The default mode needs this too: all threads share the device copy, and GCC writes through it.
        self._must_copy = cache(lambda opt: analysis.must_copy(self._program(opt)[0].module, self.signature))

    def compile(self, opt: str, aggregates: str) -> Code:
        (linked, commands), signature = self._program(opt), self.signature
        modes = choose_modes(signature, aggregates, lambda: self._must_copy(opt))
        module = linked.module
        if modes.changed:
            module = module.replacing([_narrowed(module.function(signature.name), signature)])
            module = analysis.lower(module, signature, modes.changed)
        notes = modes.notes("rewrites the PTX", signature)
        return self.compiled(replace(linked, module=module), modes, (*commands, *notes))

    def _link(self, opt: str) -> tuple[Linked, tuple[str, ...]]:
        module, commands = self.translate(opt)
        module = module.replacing(map(_without_places, module.functions))
        kernel = module.function(self.signature.name)
        if kernel.results or len(kernel.params) != len(self.signature.parameters):
            raise Unsupported(f"GCC does not give {kernel.name} one .param for each argument and no result")
        return link(self, module.replacing([replace(kernel, kind="entry", linkage="visible")])), commands


def _without_places(function: Function) -> Function:
    """GCC notes the file that inline PTX came from. That path would tie a row's PTX to one installation."""
    body = [s for s in function.body or () if not (isinstance(s, Comment) and _PLACE.match(s.text))]
    return replace(function, body=body)


def _narrowed(kernel: Function, signature: Signature) -> Function:
    """GCC widens `char` and `short` parameters to 32 bits. Give them the sizes that others declare."""
    narrow = {
        declared.name: f"{'s' if parameter.type.kind == 'int' else 'u'}{8 * parameter.type.size}"
        for declared, parameter in zip(kernel.params, signature.parameters, strict=True)
        if parameter.type.kind in ("int", "uint", "bool") and parameter.type.size < declared.size
    }

    def loading(statement: Statement) -> Statement:
        address = isa.address(statement) if isinstance(statement, Instruction) else None
        if isinstance(statement, Instruction) and address and address.base and address.base.name in narrow:
            return replace(statement, modifiers=("param", narrow[address.base.name]))
        return statement

    params = [replace(p, type=narrow.get(p.name, p.type)) for p in kernel.params]
    return replace(kernel, params=params, body=[loading(statement) for statement in kernel.body or ()])
