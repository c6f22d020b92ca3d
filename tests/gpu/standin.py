"""The driver API that ptxlab uses, for tests on a machine with no GPU. It runs inside the worker process.

Device memory is host memory, and kernels run on ptxlab's CPU executor. The times are made up: 20 µs plus 1 µs
for each instruction that a thread executes. STANDIN in the environment holds JSON that overrides KNOBS.
"""

import ctypes
import hashlib
import json
import os
import random
import time
import traceback
from ctypes import c_char_p, c_float, c_int, c_size_t, c_uint, c_uint64, c_void_p

import numpy as np

from ptxlab import ptx
from ptxlab.arguments import Blob, Launch
from ptxlab.errors import Error, Fault, Timeout

KNOBS = {
    "name": "Stand-in",
    "uuid": "stand-in-0000001",
    "init": 0,  # the status of cuInit
    "clock_mhz": 1500,
    "late_gates": 0,  # how many gates give up before the host opens them
    "memory": 1 << 30,
    "registers": 16,
    "flaky": None,  # a module with this in its text faults on its fifth launch
    "log": None,  # a file that gets the name of each kernel launched
} | json.loads(os.environ.get("STANDIN", "{}"))

INVALID_VALUE, OUT_OF_MEMORY, INVALID_PTX, NEWER_PTX, NOT_FOUND, ILLEGAL_ADDRESS, UNKNOWN = (
    1,
    2,
    218,
    222,
    500,
    700,
    999,
)
ATTRIBUTES = {13: 1_500_000, 16: 4, 32: 0, 36: 2_000_000, 38: 1 << 12, 75: 9, 76: 0}
TICK_US = 0.032
MAX_SHARED = 100_000

functions, memory, handles, results = {}, {}, [None], {}
noise = random.Random(0)


class State:
    now_us = 0.0
    fault = 0
    gate = None


def address_of(name):
    return ctypes.cast(functions[name], c_void_p).value if name in functions else 0


def api(*types, sticky=True):
    def register(function):
        def guarded(*arguments):
            try:
                return (sticky and State.fault) or function(*arguments) or 0
            except Exception:
                traceback.print_exc()
                return UNKNOWN

        functions[function.__name__] = ctypes.CFUNCTYPE(c_int, *types)(guarded)

    return register


def put(address, kind, value):
    kind.from_address(address).value = value


def view(address, size):
    return np.frombuffer((ctypes.c_char * size).from_address(address), np.uint8)


def new_handle(address, thing):
    handles.append(thing)
    put(address, c_void_p, len(handles) - 1)


def accepted(name, *types):
    functions[name] = ctypes.CFUNCTYPE(c_int, *types)(lambda *_: State.fault)


def constant(name, kind, value, *types):
    functions[name] = ctypes.CFUNCTYPE(c_int, c_void_p, *types)(lambda out, *_: put(out, kind, value) or 0)


for name in ("cuCtxSetCurrent", "cuStreamSynchronize", "cuModuleUnload", "cuEventDestroy"):
    accepted(name, c_void_p)
constant("cuDeviceGet", c_int, 0, c_int)
constant("cuDevicePrimaryCtxRetain", c_void_p, 1, c_int)
constant("cuStreamCreate", c_void_p, 7, c_uint)
constant("cuDriverGetVersion", c_int, 13000)
constant("cuDeviceTotalMem", c_size_t, KNOBS["memory"], c_int)


@api(c_uint)
def cuInit(flags):
    assert os.environ["CUDA_CACHE_DISABLE"] == "1"
    return KNOBS["init"]


@api(c_int, c_void_p, sticky=False)
def cuGetErrorString(status, out):
    handles.append(ctypes.create_string_buffer(b"error %d" % status))
    put(out, c_void_p, ctypes.addressof(handles[-1]))


@api(c_void_p, c_int, c_int)
def cuDeviceGetName(out, size, device):
    ctypes.memmove(out, KNOBS["name"].encode() + b"\0", len(KNOBS["name"]) + 1)


@api(c_void_p, c_int)
def cuDeviceGetUuid(out, device):
    ctypes.memmove(out, KNOBS["uuid"].encode().ljust(16), 16)


@api(c_void_p, c_int, c_int)
def cuDeviceGetAttribute(out, attribute, device):
    put(out, c_int, ATTRIBUTES[attribute])


def allocate(out, size):
    if not size:
        return INVALID_VALUE
    if size + sum(block.size for block in memory.values()) > KNOBS["memory"]:
        return OUT_OF_MEMORY
    block = np.full(size, 0xCD, np.uint8)
    memory[block.ctypes.data] = block
    put(out, c_uint64, block.ctypes.data)


@api(c_void_p, c_size_t)
def cuMemAlloc(out, size):
    return allocate(out, size)


@api(c_void_p, c_size_t, c_uint)
def cuMemHostAlloc(out, size, flags):
    return allocate(out, size)


@api(c_void_p, c_void_p, c_uint)
def cuMemHostGetDevicePointer(out, host, flags):
    put(out, c_uint64, host)


@api(c_uint64)
def cuMemFree(address):
    del memory[address]


def on_device(address, size):
    assert any(base <= address and address + size <= base + block.size for base, block in memory.items())
    return view(address, size)


@api(c_uint64, ctypes.c_ubyte, c_size_t)
def cuMemsetD8(address, value, size):
    on_device(address, size)[:] = value


@api(c_uint64, c_void_p, c_size_t)
def cuMemcpyHtoD(to, source, size):
    on_device(to, size)[:] = view(source, size)


@api(c_void_p, c_uint64, c_size_t)
def cuMemcpyDtoH(to, source, size):
    view(to, size)[:] = on_device(source, size)


@api(c_uint64, c_uint64, c_size_t, c_void_p)
def cuMemcpyDtoDAsync(to, source, size, stream):
    on_device(to, size)[:] = on_device(source, size)


@api(c_void_p, c_char_p, c_uint, c_void_p, c_void_p)
def cuModuleLoadDataEx(out, image, count, options, values):
    given = dict(
        zip((c_int * count).from_address(options), (c_uint64 * count).from_address(values), strict=True)
    )
    info_log, error_log = given[3], given[5]
    if b".version 99" in image:
        return NEWER_PTX
    try:
        module = ptx.parse(image.decode())
    except Error as error:
        message = f"ptxas application ptx input; error: {error}".encode()
        ctypes.memmove(error_log, message, len(message))
        return INVALID_PTX
    ctypes.memmove(info_log, b"Used 16 registers", 17)
    new_handle(out, (image, module))


@api(c_void_p, c_void_p, c_char_p)
def cuModuleGetFunction(out, handle, name):
    text, module = handles[handle]
    for function in module.functions:
        if function.name == name.decode() and function.body is not None:
            sizes = [parameter.size for parameter in function.params]
            return new_handle(
                out, {"text": text, "module": module, "name": function.name, "sizes": sizes, "launches": 0}
            )
    return NOT_FOUND


@api(c_void_p, c_int, c_void_p)
def cuFuncGetAttribute(out, attribute, handle):
    put(out, c_int, {0: 1024, 3: 0, 4: KNOBS["registers"], 8: 48 << 10}[attribute])


@api(c_void_p, c_int, c_int)
def cuFuncSetAttribute(handle, attribute, value):
    return INVALID_VALUE * (value > MAX_SHARED)


@api(c_void_p, c_size_t, c_void_p, c_void_p)
def cuFuncGetParamInfo(handle, index, offset, size):
    sizes = handles[handle]["sizes"]
    if index >= len(sizes):
        return INVALID_VALUE
    put(offset, c_size_t, sum(sizes[:index]))
    put(size, c_size_t, sizes[index])


@api(c_void_p, c_uint)
def cuEventCreate(out, flags):
    new_handle(out, [0.0])


@api(c_void_p, c_void_p)
def cuEventRecord(event, stream):
    State.now_us += 1 + noise.random() * TICK_US
    handles[event][0] = State.now_us // TICK_US * TICK_US


@api(c_void_p, c_void_p, c_void_p)
def cuEventElapsedTime(out, start, end):
    put(out, c_float, (handles[end][0] - handles[start][0]) / 1000)


@api(c_void_p, *[c_uint] * 7, c_void_p, c_void_p, c_void_p)
def cuLaunchKernel(handle, gx, gy, gz, bx, by, bz, shared, stream, parameters, extra):
    kernel = handles[handle]
    if KNOBS["log"]:
        with open(KNOBS["log"], "a") as log:  # noqa: PTH123
            print(kernel["name"], file=log)
    values = [view(c_uint64.from_address(parameters + 8 * i).value, n) for i, n in enumerate(kernel["sizes"])]
    if kernel["name"].startswith("ptxlab_"):
        return instrument(kernel["name"], *(int(value.view(np.uint64)[0]) for value in values))
    assert kernel["launches"] or not (State.gate and State.gate.value), (
        "a first launch behind a gate deadlocks"
    )
    kernel["launches"] += 1
    if KNOBS["flaky"] and KNOBS["flaky"].encode() in kernel["text"] and kernel["launches"] == 5:
        State.fault = ILLEGAL_ADDRESS
        return 0
    try:
        instructions = execute(kernel, values, (gx, gy, gz), (bx, by, bz), shared)
        State.now_us += (20 + instructions) * noise.gauss(1, 0.001)
    except Fault:
        State.fault = ILLEGAL_ADDRESS
    except Timeout:
        time.sleep(600)


def instrument(name, *words):
    if name == "ptxlab_gate":
        State.gate = c_uint64.from_address(words[0])
        if KNOBS["late_gates"]:
            KNOBS["late_gates"] -= 1
            State.gate.value = 0
    elif name == "ptxlab_clock":
        view(words[0], 16).view(np.uint64)[:] = 4 * KNOBS["clock_mhz"], 4000
    elif name == "ptxlab_differ" and not np.array_equal(*(on_device(at, words[2]) for at in words[:2])):
        on_device(words[3], 1)[0] = 1
    State.now_us += 1


def execute(kernel, values, grid, block, shared):
    """Run a kernel, or replay what it did the last time that it had these very inputs."""
    from ptxlab import cpu

    buffers = {}

    def blob(data):
        made = Blob("data", data.copy())
        words = data[: data.size // 8 * 8].view(np.uint64)
        for index in np.flatnonzero(np.isin(words, np.array(list(memory), np.uint64))):
            address = int(words[index])
            if address not in buffers:
                buffers[address] = blob(memory[address])
            made.pointers[8 * int(index)] = buffers[address]
        return made

    launch = Launch(kernel["name"], [blob(value) for value in values], grid, block, shared)
    inputs = [kernel["text"], *(part.data.tobytes() for part in (*launch.parameters, *buffers.values()))]
    key = hashlib.sha1(b"".join(inputs)).digest(), kernel["name"], grid, block
    if key not in results:
        instructions = cpu.run(kernel["module"], launch)["dyn_instructions"]
        for address, buffer in buffers.items():  # the executor has filled in addresses of its own
            for offset in buffer.pointers:
                buffer.data[offset : offset + 8] = memory[address][offset : offset + 8]
        results[key] = instructions, {address: buffer.data for address, buffer in buffers.items()}
    instructions, contents = results[key]
    for address, data in contents.items():
        memory[address][:] = data
    return instructions
