"""A program's static figures, with the user's code apart from the runtime's."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from ptxlab.figures import Resources
from ptxlab.passes.analyses.soft_stack import soft_stack_bytes
from ptxlab.pipeline.cache import Cache
from ptxlab.pipeline.task import Draft
from ptxlab.ptx import Function, Instruction, Module, ModuleMetrics
from ptxlab.ptx.flow import symbols
from ptxlab.ptx.images import runtime_names
from ptxlab.ptx.merging import merged
from ptxlab.ptx.metrics import PtxMetrics
from ptxlab.toolchains.offload import linking
from ptxlab.toolchains.offload.image import DeviceImage
from ptxlab.toolchains.sass import assembler, sections
from ptxlab.toolchains.sass.assembler import Assembled
from ptxlab.toolchains.sass.linked import LinkedCubin
from ptxlab.toolchains.sass.sections import Unlisted

# The key under which the figures of all kernels together stand beside each one's.
WHOLE = ""


@dataclass(frozen=True)
class Counts:
    own: PtxMetrics
    runtime_instructions: int
    soft_stack_bytes: int


@dataclass(frozen=True)
class Counted:
    """`users` names the user's functions, and `runtime_lines` has the line of each other instruction."""

    kernels: dict[str, Counts]
    users: frozenset[str]
    runtime_lines: tuple[int, ...]
    libraries: tuple[str, ...]


@dataclass(frozen=True)
class MachineCode:
    kernels: dict[str, Assembled]
    runtime_instructions: dict[str, int]


_OWN_CODE = ("toolchains/offload/*.py", "pipeline/programs/counting.py")
COUNTS = Cache[Counted]("count-program", (*_OWN_CODE, "passes/analyses/soft_stack.py"))
LINKS = Cache[MachineCode]("link", (*_OWN_CODE, "toolchains/sass/*.py"))
SECTIONS = Cache[list[Unlisted]]("sections", LINKS.code)


def count(text: str, entries: Mapping[str, str]) -> Counted:
    return COUNTS.made((text, entries), lambda: _counted(DeviceImage.split(text), entries))


def _counted(image: DeviceImage, entries: Mapping[str, str]) -> Counted:
    module = merged(image.modules)
    graph, defined = symbols.references(module), {function.name: function for function in module.functions}
    runtime = runtime_names(module)
    users = {name: function for name, function in defined.items() if name not in runtime}
    metrics = ModuleMetrics(Module(list(users.values())))

    def of(*kernels: str) -> Counts:
        reached = symbols.reachable(graph, kernels) & defined.keys()
        own = reached & users.keys()
        parameters = metrics.of_kernels(*kernels).ptx_param_bytes
        return Counts(
            replace(metrics.of_kernels(*own), ptx_param_bytes=parameters),
            sum(len(_lines(defined[name])) for name in reached - own),
            sum(soft_stack_bytes(users[name]) for name in own),
        )

    kernels = {WHOLE: of(*entries.values()), **{name: of(entry) for name, entry in entries.items()}}
    lines = tuple(line for name, function in defined.items() if name in runtime for line in _lines(function))
    libraries = filter(None, map(image.library_of, range(len(image.modules))))
    return Counted(kernels, frozenset(users), lines, tuple(sorted(set(libraries))))


def _lines(function: Function) -> list[int]:
    return [statement.line for statement in function.statements() if isinstance(statement, Instruction)]


def link(text: str, entries: Mapping[str, str], users: Collection[str], arch: str) -> MachineCode:
    key = text, entries, arch, assembler.identity().fingerprint
    return LINKS.made(key, lambda: _linked(DeviceImage.split(text), entries, users, arch))


def executed_code(draft: Draft, arch: str) -> list[Unlisted]:
    """The machine code that a row's launches ran, the runtime's included."""
    text, profiles = draft.result.ptx, {launch.profile for launch in draft.launched}
    lines = sorted({line for profile in profiles for line in profile.lines()["line"].tolist()})

    def found() -> list[Unlisted]:
        image = DeviceImage.split(text)
        objects = (linking.assembled(module, arch, number)[0] for number, module in enumerate(image.modules))
        return sections.holding(zip(objects, image.first_lines, strict=True), lines)

    return SECTIONS.made((text, lines, arch, assembler.identity().fingerprint), found)


def _linked(image: DeviceImage, entries: Mapping[str, str], users: Collection[str], arch: str) -> MachineCode:
    linked = linking.link(image, arch)
    cubin, kernels, runtime = LinkedCubin(linked.cubin), {}, {WHOLE: dict[int, int]()}
    command = f"# each module: ptxas -c -arch={arch}; then nvlink -arch={arch}"
    for name, entry in entries.items():
        split, taken = cubin.split(entry, users), linked.kernels[entry]
        spills = sum(linked.spills.get(function, 0) for function in split.functions)
        # nvlink gives no stack where a call goes through a pointer, as those of libgomp do.
        stack = taken.stack_bytes or split.stack_bytes
        resources = Resources(taken.registers, stack, spills, taken.shared_bytes, split.own.hash)
        kernels[name], runtime[name] = Assembled(split.own, resources, command), split.runtime
        runtime[WHOLE] |= split.runtime
    return MachineCode(kernels, {name: sum(lengths.values()) for name, lengths in runtime.items()})
