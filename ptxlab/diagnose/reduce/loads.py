"""Seeing a read of an uninitialised variable, even one that leaves the output as it is.

A kernel is built twice without optimisation, with its variables starting as zeros and as a pattern. Each
build counts the loads of a scalar that give zero, and the counts differ if a load sees the filling.
Copies of whole structs and updates of bit-fields move uninitialised bytes lawfully, and are not counted.
"""

from __future__ import annotations

import re
from pathlib import Path

from ptxlab.results.records import Result
from ptxlab.toolchains import tools
from ptxlab.toolchains.base import Source, Unit
from ptxlab.toolchains.llvm.clang import Clang, ClangUnit

_LOAD = re.compile(
    r"^ +(%(?!bf\.load)[\w.]+) = load (?:volatile )?(i\d+|half|float|double|ptr),.*\n", re.MULTILINE
)
# The executor already counts the bytes read from constant memory, so a zero reads one more of them.
_COUNT = 'call void asm sideeffect "{{ .reg .b16 t; @$0 ld.const.u8 t, [ptxlab_zero]; }}", "b"(i1 {})'
_CONSTANT = "@ptxlab_zero = addrspace(4) constant i8 0\n"


class CountingClang(Clang):
    def unit(self, source: Source, scratch: Path) -> Unit:
        return _CountingUnit(self, source, scratch)


class _CountingUnit(ClangUnit):
    def generate(self, command: tools.Command, ir: str) -> tools.Finished:
        return self.run(command, _LOAD.sub(_counted, ir) + _CONSTANT)


def zeros_loaded(result: Result) -> float | None:
    """By a CountingClang's code, give or take the constant memory that the kernel reads itself."""
    return result.figures.executed.dyn_const_bytes if result.figures.executed else None


def _counted(load: re.Match[str]) -> str:
    value, type = load.groups()
    is_zero = f"%ptxlab.zero.{load.start()}"
    comparison = "icmp eq" if type == "ptr" or type.startswith("i") else "fcmp oeq"
    return (
        f"{load[0]}  {is_zero} = {comparison} {type} {value}, zeroinitializer\n  {_COUNT.format(is_zero)}\n"
    )
