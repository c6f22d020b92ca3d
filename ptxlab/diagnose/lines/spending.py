"""What a row executes and what that costs, for each line of its PTX and the source line that pays for it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from math import prod
from typing import NamedTuple

from ptxlab import ptx
from ptxlab.cpu import Profile
from ptxlab.diagnose.subject import Subject
from ptxlab.errors import Error, UsageError
from ptxlab.hosting.cards import WARP
from ptxlab.model import bottleneck, calibration, work
from ptxlab.model.calibration import Calibration
from ptxlab.model.demands import Demand
from ptxlab.model.work import Work
from ptxlab.pipeline import building, programs, replaying
from ptxlab.pipeline.lines.locations import Place, keyed
from ptxlab.pipeline.lines.mapping import SourceMap, source_map
from ptxlab.pipeline.stages import disassembling
from ptxlab.pipeline.stages.predicting import Job
from ptxlab.pipeline.task import Settings, Task
from ptxlab.ptx import Instruction, Module, isa
from ptxlab.results.folder import Folder
from ptxlab.runners import in_this_process

_TALLIES = (
    "threads", "issues", "local_bytes", "local_requests", "global_requests", "global_sectors",
    "shared_requests", "shared_wavefronts", "const_requests", "const_addresses",
)  # fmt: skip
# What is still going round a cycle of library functions after this many calls is left with no line.
_DEEPEST_CALLS = 32


class Operation(NamedTuple):
    """A kind of machine instruction. `is_added` marks those of a routine that ptxas supplies."""

    opcode: str
    modifiers: tuple[str, ...]
    is_added: bool


@dataclass
class Spent:
    """One line of PTX in all the launches of one kernel. Line 0 stands for the start of launches and blocks.

    `tallies` are the executor's, `issued` counts each warp once, and `payers` has each source line's share.
    """

    kernel: str
    line: int
    function: str = ""
    instruction: Instruction | None = None
    cost: float = 0
    reached: float = 0  # by warps, were every block a full one
    tallies: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    issued: defaultdict[Operation, float] = field(default_factory=lambda: defaultdict(float))
    payers: Mapping[Place | None, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Spending:
    """`limits` has the cost by limit, largest first. `resident` is the fewest warps that a kernel keeps."""

    subject: Subject
    module: Module
    source: SourceMap
    spent: list[Spent]
    limits: dict[str, float]
    calibration: Calibration
    threads: int
    warps: int
    resident: int

    @property
    def cost(self) -> float:
        return sum(self.limits.values())

    def shares(self) -> Iterator[tuple[Place | None, float, Spent]]:
        return ((place, share, own) for own in self.spent for place, share in own.payers.items())


def spending(folder: Folder, subject: Subject) -> Spending:
    """This runs the benchmark's case.py, or the program."""
    row = subject.row
    if not row.result.status.has_code:
        raise UsageError(f"{row.name} is {row.result.status}, so it has no cost to account for")
    text = folder.ptx(row)
    job, card = _job(folder, subject, text), calibration.for_arch(row.arch)
    module, source = ptx.parse(text), source_map(subject, text)
    works = work.works(job.code, job.launches, job.growth)
    profiles = [launch.profile for launch in job.launches]
    spent: list[Spent] = []
    for kernel in dict.fromkeys(profile.kernel for profile in profiles):
        own = _counted(job.code[kernel], [profile for profile in profiles if profile.kernel == kernel])
        for line, cost in _costs([w for w in works if w.kernel == kernel], card).items():
            own.setdefault(line, Spent(kernel, line)).cost = cost
        _charge(own, module, source.places)
        spent += own.values()
    return Spending(
        subject,
        module,
        source,
        spent,
        bottleneck.shares(works, card.card, card.speeds),
        card,
        threads=sum(prod(profile.grid) * prod(profile.block) for profile in profiles),
        warps=sum(prod(profile.grid) * -(-prod(profile.block) // WARP) for profile in profiles),
        resident=min(own.shape.resident * own.shape.warps for own in works),
    )


def _costs(works: list[Work], card: Calibration) -> dict[int, float]:
    """By PTX line. What a frame costs by its sheer size goes to the lines that store into it."""
    costs = bottleneck.by_line(works, card.card, card.speeds)
    limits = bottleneck.shares(works, card.card, card.speeds)
    spare = costs[0] - sum(limits[name] for name in (bottleneck.LAUNCH, "blocks", "latency"))
    stores: defaultdict[int, float] = defaultdict(float)
    for own in works:
        for line, sectors in zip(own.lines, own.demands[:, Demand.LOCAL_STORED].tolist(), strict=True):
            stores[line] += sectors * own.shape.launches * own.shape.blocks
    if spare > 0 and (total := sum(stores.values())):
        costs[0] -= spare
        for line, sectors in stores.items():
            costs[line] += spare * sectors / total
    return costs


def _job(folder: Folder, subject: Subject, text: str) -> Job:
    row, arch = subject.row, subject.row.arch
    if not subject.benchmark.program:
        (job,) = replaying.jobs_of(folder, [row], arch, in_this_process)
        if isinstance(job, Error):
            raise UsageError(f"{row.name} has no counts: {job}")
        return job
    settings = Settings(arch, subject.seed, check=True)
    (draft,) = programs.run(Task(subject.benchmark, subject.toolchain, (row.variant,), settings, {}))
    if draft.result.ptx and draft.result.ptx != text:
        raise UsageError(f"{row.name} now comes out with other PTX than the folder holds; build it again")
    if not (draft.launched and draft.result.status.has_code):
        raise UsageError(f"{row.name} has no counts: {draft.result.detail or 'it launches no kernel'}")
    listings = disassembling.disassemble(draft.to_list, arch, in_this_process)
    return Job(building.machine_code(draft, listings, arch), draft.launched)


def _counted(code: work.Code, profiles: list[Profile]) -> dict[int, Spent]:
    spent: dict[int, Spent] = {}
    alike: defaultdict[object, list[Profile]] = defaultdict(list)
    for profile, launches in Counter(profiles).items():
        alike[profile.block, prod(profile.grid).bit_length()] += [profile] * launches
        for line, *values in profile.lines()[["line", *_TALLIES]].tolist():
            own = spent.setdefault(line, Spent(code.kernel, line))
            for name, value in zip(_TALLIES, values, strict=True):
                own.tallies[name] += value * launches
        inner = profile.lines(inner=True)
        for line, issues in inner[["line", "issues"]].tolist():
            spent[line].reached += issues * launches * prod(profile.grid) / profile.inner_blocks
    # `issued` lists the instructions in this order.
    functions = [f for f in code.functions for block in f.blocks for _ in f.instructions(block)]
    for group in alike.values():
        blocks = sum(prod(profile.grid) for profile in group)
        for function, (instruction, times) in zip(functions, work.issued(code, group), strict=True):
            if times:
                own = spent.setdefault(instruction.line, Spent(code.kernel, instruction.line))
                operation = Operation(instruction.opcode, instruction.modifiers, function.is_own_routine)
                own.issued[operation] += times * blocks
    return spent


def _charge(spent: Mapping[int, Spent], module: Module, places: Mapping[int, Place]) -> None:
    """Fill in each line's instruction and payers. A library's callers pay by how often each has called it."""
    calls: defaultdict[str, list[Spent]] = defaultdict(list)
    homes: dict[int, tuple[str, Instruction | None]] = {}
    for function in module.functions:
        homes[function.line + 1] = function.name, None
        homes |= {instruction.line: (function.name, instruction) for instruction in function.instructions()}
    key = keyed(module)
    for own in spent.values():
        own.function, own.instruction = homes.get(key(own.line), ("", None))
        if own.instruction and own.instruction.opcode == "call" and own.tallies["threads"]:
            calls[isa.Call.of(own.instruction).target].append(own)
    indirect = [own for target, sites in calls.items() if target.startswith("%") for own in sites]
    known: dict[tuple[str, int], Mapping[Place | None, float]] = {}

    def payers(own: Spent, depth: int = 0) -> Mapping[Place | None, float]:
        if key(own.line) in places or not own.function or depth > _DEEPEST_CALLS:
            return {places.get(key(own.line)): 1}
        if (own.function, depth) not in known:
            sites = [site for site in calls.get(own.function, indirect) if site.function != own.function]
            total, shares = (
                sum(site.tallies["threads"] for site in sites),
                defaultdict[Place | None, float](float),
            )
            for site in sites if own.function != own.kernel else ():
                for place, share in payers(site, depth + 1).items():
                    shares[place] += share * site.tallies["threads"] / total
            known[own.function, depth] = dict(shares) or {None: 1}
        return known[own.function, depth]

    for own in spent.values():
        own.payers = payers(own)
