"""What OpenMP and OpenACC add to a function: soft stacks, uniform SIMT, neutering and the runtimes' calls."""

from collections.abc import Iterator
from dataclasses import dataclass

from ptxlab.passes.analyses import neutering, soft_stack, uniform
from ptxlab.ptx import Body, Instruction, isa

NOTES = {
    "soft_stack": "This is GCC's soft stack (-msoft-stack). OpenMP lets threads share a variable on the "
    "stack, and .local memory is private, so frames lie in global memory: 128 KB for each warp, with its top "
    "in __nvptx_stacks. Every access to %frame is therefore a generic access to global memory, which "
    "ptxas can neither keep in a register nor count as stack.",
    "uniform": "This is uniform SIMT (-muniform-simt). One OpenMP thread of GCC's is a whole warp, and "
    "outside a simd loop all 32 lanes do the same work. Atomics and calls of malloc, free and printf must "
    "happen once, so one lane makes them and a shuffle hands the result to the rest. __nvptx_uni says which "
    "mode a warp is in.",
    "simd": "A simd loop starts here. Only in it do the lanes of a warp do different work, each on a small "
    "stack of its own in .local memory.",
    "neutering": "OpenACC starts all threads at once. Code that is for one worker or one vector lane is "
    "neutered: the others branch around it, and get its results afterwards by shuffles within a warp, or "
    "through __oacc_bcast between warps.",
    "retry": "A compare-and-swap is how GCC updates a floating-point number, a minimum or a maximum "
    "atomically: it computes the new value and tries again whenever another thread came between. The pass "
    "native-atomics shows what one instruction would do.",
}
VARIABLES = {
    soft_stack.POINTERS: "the top of each warp's soft stack",
    uniform.MASKS: "for each warp, 0 while its lanes run in step and all ones in a simd loop",
    "__oacc_bcast": "OpenACC's buffer for handing registers and frames to other workers",
    "__worker_red": "OpenACC's buffer for reductions over workers",
    "__vector_red": "OpenACC's buffer for reductions over a vector longer than a warp",
    "__gang_private_shared": "OpenACC's variables that are private to a gang",
    "%simtstack_ar": "this lane's own stack, for the time of a simd loop",
}
# By the start of the name; the first that fits counts.
_CALLS = {
    "gomp_nvptx_main": "sets up the team; warp 0 then runs the region's body, and the others wait for work",
    "GOMP_teams": "tells whether this block has another team's work to do",
    "GOMP_parallel": "runs a function on each of the team's threads, with a record of the shared variables",
    "GOMP_barrier": "waits for the team's threads",
    "GOMP_loop": "shares out the rounds of a loop",
    "GOMP_sections": "shares out sections",
    "GOMP_single": "picks one thread",
    "GOMP_critical": "takes or releases the lock of a critical section",
    "GOMP_atomic": "takes or releases the lock for updates that no one instruction can make",
    "GOMP_ordered": "keeps the rounds of a loop in order",
    "GOMP_task": "starts tasks, or waits for them",
    "GOMP_alloc": "allocates for an allocate clause",
    "GOMP_": "a part of libgomp",
    "GOACC_": "a part of libgomp's OpenACC runtime",
    "omp_get_thread_num": "this thread's number in its team",
    "omp_get_num_threads": "the number of threads in this parallel region",
    "omp_get_team_num": "this team's number; a team is a block",
    "omp_get_num_teams": "the number of teams",
    "omp_": "a routine of OpenMP's",
    "acc_": "a routine of OpenACC's",
    "__kmpc_target_init": "sets up the team; in generic mode the workers wait here for parallel regions",
    "__kmpc_target_deinit": "ends the region, and releases any waiting workers",
    "__kmpc_parallel": "runs a function on each of the team's threads",
    "__kmpc_kernel_": "hands a parallel region to the workers of a generic-mode kernel",
    "__kmpc_alloc_shared": "allocates a local variable where other threads can reach it",
    "__kmpc_free_shared": "frees what __kmpc_alloc_shared gave",
    "__kmpc_distribute": "shares out the rounds of a loop among teams",
    "__kmpc_for_static": "shares out the rounds of a loop among threads",
    "__kmpc_dispatch": "shares out the rounds of a loop at run time",
    "__kmpc_barrier": "waits for the team's threads",
    "__kmpc_nvptx_": "combines the parts of a reduction",
    "__kmpc_": "a part of LLVM's OpenMP runtime",
}


@dataclass(frozen=True)
class Idiom:
    """What an instruction is for, and the key of the note that explains it."""

    purpose: str
    note: str = ""


def runtime_call(name: str) -> str:
    return next((meaning for start, meaning in _CALLS.items() if name.startswith(start)), "")


def idioms(body: Body, is_gcc: bool) -> dict[int, Idiom]:
    """By line."""
    found = {
        instruction.line: Idiom(meaning)
        for instruction in body.instructions()
        if instruction.opcode == "call" and (meaning := runtime_call(isa.Call.of(instruction).target))
    }
    if is_gcc:
        for instruction, idiom in (*_soft_stack(body), *_uniform(body), *_neutered(body)):
            found[instruction.line] = idiom
    return found


def _soft_stack(body: Body) -> Iterator[tuple[Instruction, Idiom]]:
    frames = soft_stack.frames(body)
    slots, registers = {frame.slot for frame in frames}, {frame.register for frame in frames}
    for instruction in body.instructions():
        base = str(address.base) if (address := isa.address(instruction)) else ""
        if soft_stack.POINTERS in isa.reads(instruction):
            yield instruction, Idiom("the soft stacks' tops", "soft_stack")
        elif base in slots:
            yield instruction, Idiom("the top of this warp's soft stack")
        elif base in registers:
            yield instruction, Idiom("a slot of the soft stack")
    for frame in frames:
        yield body.instruction(frame.steps[0]), Idiom(f"a frame of {frame.size} bytes on the soft stack")


def _uniform(body: Body) -> Iterator[tuple[Instruction, Idiom]]:
    predicates = uniform.predicates(body)
    for instruction in body.instructions():
        if uniform.MASKS in isa.reads(instruction):
            yield instruction, Idiom("the warps' modes", "uniform")
        elif instruction.guard in predicates.master:
            retries = "retry" if "cas" in instruction.modifiers else ""
            yield instruction, Idiom("one lane acts for the warp, unless in a simd loop", retries)
        elif instruction.guard in predicates.in_step:
            yield instruction, Idiom("the other lanes catch up with that one")
    for at, enters in uniform.switches(body).items():
        yield (
            body.instruction(at),
            Idiom("a simd loop starts", "simd") if enters else Idiom("lanes run in step"),
        )


def _neutered(body: Body) -> Iterator[tuple[Instruction, Idiom]]:
    idle = neutering.idle_predicates(body)
    for instruction in body.instructions():
        if instruction.opcode == "bra" and instruction.guard in idle:
            yield instruction, Idiom(f"all but {idle[instruction.guard]} 0 skip ahead", "neutering")


def findings(body: Body) -> Iterator[str]:
    for frame in soft_stack.frames(body):
        if frame.size:
            line = body.instruction(frame.steps[0]).line
            yield f"Line {line}: a frame of {frame.size} bytes lies on the soft stack, in global memory."
