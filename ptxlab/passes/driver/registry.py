"""The passes by name, chains of them, and users' own."""

from __future__ import annotations

import inspect
import os
import re
import runpy
import sys
from collections import Counter
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TypeVar, overload

from ptxlab.errors import CompileError, Error, UsageError, choose
from ptxlab.passes.driver.program import Context, Program
from ptxlab.passes.driver.report import Report, Rewritten
from ptxlab.ptx import Module, collector, parse

# Each is the function `run` in the file of that name, which for these is in the folder `extended`.
_LATER = ("inline-cxx", "inline-builtins", "unroll", "split-frame", "divide-short")
BUILT_IN = (
    "reg-args",
    "predicate",
    "promote-frame",
    "param-aggregates",
    "reuse-regs",
    "param-byref",
    "address-spaces",
    "inline-memcpy",
    "read-only",
    "inline",
    "unroll-frame",
    "mul-wide",
    "divide-by-constant",
    "plain-adds",
    "simplify",
    "promote-soft-stack",
    "native-atomics",
    "generic-params",
    *_LATER,
)
ALL = (
    "inline",
    "inline-memcpy",
    "param-aggregates",
    "param-byref",
    "unroll-frame",
    "promote-frame",
    "promote-soft-stack",
    "native-atomics",
    "address-spaces",
    "read-only",
    "plain-adds",
    "simplify",
    "mul-wide",
    "divide-by-constant",
)
# Measured times hold while `all` gives the same PTX, so later passes go into this chain.
EXTENDED = (
    "inline-cxx",
    "inline",
    "inline-builtins",
    "inline-memcpy",
    "param-aggregates",
    "param-byref",
    "unroll",
    "unroll-frame",
    "split-frame",
    "promote-frame",
    "promote-soft-stack",
    "native-atomics",
    "address-spaces",
    "read-only",
    "plain-adds",
    "simplify",
    "mul-wide",
    "divide-by-constant",
    "divide-short",
)
_CHAINS = {"none": (), "all": ALL, "extended": EXTENDED}

UserPass = TypeVar("UserPass", bound=Callable[..., Module])
_NAME = re.compile(r"[A-Za-z0-9][\w.-]*")
# The longest name first, so that `all-inline-memcpy` keeps `inline`.
_LEFT_OUT = re.compile(rf"-({'|'.join(sorted(ALL, key=len, reverse=True))})(?=-|$)")
_user: dict[str, Callable[..., Module]] = {}


def names() -> list[str]:
    """Everything that a chain may name, apart from `all-NAME`, which is `all` without that pass."""
    return [*_CHAINS, *BUILT_IN, *_user]


def describe(name: str) -> str:
    """The first line of a pass's description."""
    name = _spelt(name)
    if (steps := _steps(name)) != [name]:
        return " + ".join(steps) or "No pass."
    return (inspect.getdoc(_user.get(name) or _module_of(name)) or "").partition("\n")[0]


def canonical(chain: str) -> str:
    """A chain as the results spell it. An unknown name is an error that offers the nearest one."""
    if "," in chain:
        raise UsageError(f"{chain!r} lists alternatives; join the passes of one chain with '+'")
    chosen = [_spelt(part.strip()) for part in chain.split("+")] if chain.strip() else []
    return "+".join(name for name in chosen if name != "none") or "none"


def expand(chain: str) -> list[str]:
    """The passes that a chain runs, in order."""
    return [step for name in canonical(chain).split("+") for step in _steps(name)]


def apply(module: Module, chain: str, context: Context | None = None, limit: int | None = None) -> Rewritten:
    """Run a chain, or only its first `limit` sites. `module` is left as it is.

    A pass that runs twice has one report: all that it changed, and what it left alone the last time.
    """
    if limit is not None and limit < 0:
        raise UsageError(f"the limit is a number of sites, so it cannot be {limit}")
    steps = expand(chain)
    if not steps:
        return Rewritten(module)
    context = context or Context()
    program = Program(module, context)
    reports = {name: Report(name) for name in steps}
    room = sys.maxsize if limit is None else limit
    for name in steps:
        if room <= 0:
            break
        report = Report(name, limit=room)
        if name in _user:
            changed = _run_user_pass(program.module(), context, report)
            if report.room < 0:  # it cannot be stopped half-way, so it is left out
                break
            program = Program(changed, context)
        else:
            with collector.paused():
                _module_of(name).run(program, report)
        room = report.room
        reports[name] = Report(name, reports[name].changed + report.changed, report.skipped)
    return Rewritten(program.module(), tuple(reports.values()))


@overload
def register(name: str) -> Callable[[UserPass], UserPass]: ...
@overload
def register(name: str, function: UserPass) -> UserPass: ...
def register(name: str, function: UserPass | None = None) -> UserPass | Callable[[UserPass], UserPass]:
    """Make `function(module) -> Module` a pass; also a decorator. Using a name again replaces it.

    The function may change its argument. It also gets `context` and `report` if it has such parameters.
    """
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise UsageError(f"{name!r} cannot name a pass; write register('my-pass', function)")
    if name.casefold() in (*_CHAINS, *BUILT_IN) or _LEFT_OUT.sub("", name.casefold()) == "all":
        raise UsageError(f"{name!r} is a built-in pass; choose another name")
    if function is None:
        return lambda function: register(name, function)
    _user[name] = function
    return function


def load(path: str | os.PathLike[str]) -> list[str]:
    """Run a Python file that calls `register`, and return the names that it registered."""
    if not Path(path).is_file():
        raise UsageError(f"{path}: no such file of passes")
    before = dict(_user)
    try:
        runpy.run_path(str(path))
    except Exception as error:
        raise UsageError(f"{path}: {type(error).__name__}: {error}") from error
    added = [name for name, function in _user.items() if before.get(name) is not function]
    if not added:
        raise UsageError(f"{path} registers no pass; it should call ptxlab.passes.register(name, function)")
    return added


def user_passes(chain: str) -> dict[str, Callable[..., Module]]:
    """The registered functions that a chain uses."""
    return {name: _user[name] for name in expand(chain) if name in _user}


def _spelt(link: str) -> str:
    """One link of a chain. What is left out of `all` is named once, and in its order."""
    typed, known = "".join(link.casefold().split()), [name.casefold() for name in names()]
    if typed in known or not typed.startswith("all-"):
        if typed not in known and _LEFT_OUT.sub("", typed) in known:
            raise UsageError(f"{link!r}: only `all` can have passes left out, as in 'all-inline+predicate'")
        return choose("pass", link, names())
    if unknown := _LEFT_OUT.sub("", typed).removeprefix("all"):
        if unknown[1:] in known:
            raise UsageError(f"{link!r}: `all` does not run {unknown[1:]}. It runs {', '.join(ALL)}.")
        choose("pass to leave out of `all`", unknown[1:], ALL)
    return "-".join(["all", *(name for name in ALL if name in _LEFT_OUT.findall(typed))])


def _steps(link: str) -> list[str]:
    if link in _user or link in BUILT_IN:
        return [link]
    return [name for name in _CHAINS.get(link, ALL) if name not in _LEFT_OUT.findall(link)]


def _module_of(name: str) -> ModuleType:
    folder = "ptxlab.passes.extended" if name in _LATER else "ptxlab.passes"
    return import_module(f"{folder}.{name.replace('-', '_')}")


def _run_user_pass(module: Module, context: Context, report: Report) -> Module:
    """The pass works on a copy. If it reports nothing, each statement that differs counts as a site."""
    function, before = _user[report.name], str(module)
    wanted = inspect.signature(function).parameters
    extras = {key: value for key, value in (("context", context), ("report", report)) if key in wanted}
    try:
        result = function(parse(before), **extras)
        if not isinstance(result, Module):
            raise Error(f"it returned {type(result).__name__}, not a ptxlab.ptx.Module")
        after = str(result)
        result = parse(after, "its output")
    except Exception as error:
        raise CompileError(f"pass {report.name} failed: {type(error).__name__}: {error}") from error
    if not report.changed and after != before:
        old, new = Counter(before.splitlines()), Counter(after.splitlines())
        report.change(max((old - new).total(), (new - old).total(), 1))
    return result
