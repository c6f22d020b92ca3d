"""The driver API that ptxlab uses, for tests on a machine with no GPU. It runs inside the worker process.

Device memory and kernels are those of ptxlab's CPU executor. The times are made up: 20 µs plus 1 µs
for each instruction that a thread executes. STANDIN in the environment holds JSON that overrides KNOBS.
"""

import ctypes
import json
import os
import random
import time
import traceback
import zlib
from ctypes import c_char_p, c_float, c_int, c_size_t, c_uint, c_uint64, c_void_p
from pathlib import Path

import numpy as np

from ptxlab import ptx
from ptxlab.cpu import CpuDevice
from ptxlab.errors import Error, Fault, Timeout
from ptxlab.hosting.cards import card_for
from ptxlab.toolchains.offload.image import DeviceImage

KNOBS = {
    "name": "Stand-in",
    "uuid": "stand-in-0000001",
    "init": 0,  # the status of cuInit
    "cuda": 13000,
    "capability": [9, 0],
    "max_stack": 1 << 19,
    "clock_mhz": 1500,
    "late_gates": 0,  # how many gates give up before the host opens them
    "memory": 1 << 30,
    "registers": 16,
    "upload_us": 3,
    "flaky": None,  # a module with this in its text faults on its fifth launch
    "deadly": None,  # one with this kills the process as it is loaded
    "log": None,  # a file that gets the name of each kernel launched, and each stack limit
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
ATTRIBUTES = {
    13: 1_500_000,
    16: 4,
    32: 0,
    36: 2_000_000,
    38: 1 << 12,
    75: KNOBS["capability"][0],
    76: KNOBS["capability"][1],
}
TICK_US = 0.032
MAX_SHARED = 100_000

# Functions that older drivers lack, with the CUDA version at which cuda-bindings asks for them.
SINCE = {"cuEventElapsedTime": 12080, "cuFuncGetParamInfo": 12040}

device = CpuDevice()
functions, handles, results = {}, [None], {}
memory, pinned = {}, {}  # the size of each allocation, and each block of host memory, by address
noise = random.Random(0)


class State:
    now_us = 0.0
    fault = 0
    gate = None


def address_of(name):
    known = name in functions and SINCE.get(name, 0) <= KNOBS["cuda"]
    return ctypes.cast(functions[name], c_void_p).value if known else 0


def log(line):
    if KNOBS["log"]:
        with Path(KNOBS["log"]).open("a") as file:
            print(line, file=file)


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
constant("cuDriverGetVersion", c_int, KNOBS["cuda"])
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
    put(out, c_int, ATTRIBUTES.get(attribute, card_for("sm_90").attribute(attribute)))


@api(c_int, c_size_t)
def cuCtxSetLimit(limit, value):
    assert limit == 0  # the stack
    if value > KNOBS["max_stack"]:
        return OUT_OF_MEMORY
    log(f"stack={value}")


@api(c_void_p, c_size_t)
def cuMemAlloc(out, size):
    if not size:
        return INVALID_VALUE
    if size + sum(memory.values()) > KNOBS["memory"]:
        return OUT_OF_MEMORY
    memory[address := device.allocate(size)] = size
    put(out, c_uint64, address)


@api(c_void_p, c_size_t, c_uint)
def cuMemHostAlloc(out, size, flags):
    block = np.full(size, 0xCD, np.uint8)
    pinned[block.ctypes.data] = block
    put(out, c_uint64, block.ctypes.data)


@api(c_void_p)
def cuMemFreeHost(address):
    del pinned[address]


@api(c_void_p, c_void_p, c_uint)
def cuMemHostGetDevicePointer(out, host, flags):
    put(out, c_uint64, host)


@api(c_uint64)
def cuMemFree(address):
    del memory[address]
    device.free(address)


@api(c_uint64, ctypes.c_ubyte, c_size_t)
def cuMemsetD8(address, value, size):
    device.write(address, np.full(size, value, np.uint8))


@api(c_uint64, c_void_p, c_size_t)
def cuMemcpyHtoD(to, source, size):
    device.write(to, view(source, size))


@api(c_uint64, c_void_p, c_size_t, c_void_p)
def cuMemcpyHtoDAsync(to, source, size, stream):
    device.write(to, pinned[source][:size])
    State.now_us += KNOBS["upload_us"]


@api(c_void_p, c_uint64, c_size_t)
def cuMemcpyDtoH(to, source, size):
    view(to, size)[:] = device.read(source, size)


@api(c_uint64, c_uint64, c_size_t, c_void_p)
def cuMemcpyDtoDAsync(to, source, size, stream):
    device.write(to, device.read(source, size))


@api(c_void_p, c_char_p, c_uint, c_void_p, c_void_p)
def cuModuleLoadDataEx(out, image, count, options, values):
    given = dict(
        zip((c_int * count).from_address(options), (c_uint64 * count).from_address(values), strict=True)
    )
    info_log, error_log = given[3], given[5]
    if KNOBS["deadly"] and KNOBS["deadly"].encode() in image:
        os._exit(9)
    if b".version 99" in image or (b".version 9" in image and KNOBS["cuda"] < 13000):
        return NEWER_PTX
    try:
        module = ptx.parse(image.decode())
    except Error as error:
        message = f"ptxas application ptx input; error: {error}".encode()
        ctypes.memmove(error_log, message, len(message))
        return INVALID_PTX
    ctypes.memmove(info_log, b"Used 16 registers", 17)
    if int(module.directive(".target").partition(",")[0][3:]) > 10 * ATTRIBUTES[75] + ATTRIBUTES[76]:
        message = b"SM version specified by .target is higher than default SM version assumed"
        ctypes.memmove(error_log, message, len(message))
        return INVALID_PTX
    load(out, image, module)


def load(out, image, module):
    loaded = device.load(module)
    variables = {v.name: region for v in module.variables if (region := loaded.variable(v.name))}
    new_handle(out, {"text": image, "module": module, "loaded": loaded, "variables": variables})


@api(c_uint, c_void_p, c_void_p, c_void_p)
def cuLinkCreate(count, options, values, out):
    new_handle(out, [])


@api(c_void_p, c_int, c_void_p, c_size_t, c_char_p, c_uint, c_void_p, c_void_p)
def cuLinkAddData(link, kind, data, size, name, count, options, values):
    text = bytes(view(data, size))
    assert kind == 1 and text.endswith(b"\0") and text.count(b".version") == 1  # one module of PTX
    handles[link].append(text)


@api(c_void_p, c_void_p, c_void_p)
def cuLinkComplete(link, out, size):
    handles[link] = ctypes.create_string_buffer(
        DeviceImage.split(b"".join(handles[link]).decode()).text.encode()
    )
    put(out, c_void_p, ctypes.addressof(handles[link]))
    put(size, c_size_t, len(handles[link]))


@api(c_void_p)
def cuLinkDestroy(link):
    handles[link][0] = b"?"  # the result belongs to the link


@api(c_void_p, c_char_p)
def cuModuleLoadData(out, image):
    load(out, image, ptx.parse(image.decode()))


@api(c_void_p, c_int)
def cuCtxGetLimit(out, limit):
    put(out, c_size_t, [1 << 10, 1 << 20, 8 << 20][limit])


@api(c_void_p, c_void_p, c_void_p, c_void_p, c_size_t, c_int)
def cuOccupancyMaxPotentialBlockSize(grid, block, handle, shared_for, shared, most):
    assert not shared_for
    put(grid, c_int, 1)
    put(block, c_int, most or 64)


@api(c_void_p, c_void_p, c_void_p, c_char_p)
def cuModuleGetGlobal(address, size, handle, name):
    if not (variable := handles[handle]["variables"].get(name.decode())):
        return NOT_FOUND
    put(address, c_uint64, variable.start)
    put(size, c_size_t, variable.size)


@api(c_void_p, c_void_p, c_char_p)
def cuModuleGetFunction(out, handle, name):
    for function in handles[handle]["module"].functions:
        if function.name == name.decode() and function.body is not None:
            sizes = [parameter.size for parameter in function.params]
            return new_handle(out, handles[handle] | {"name": function.name, "sizes": sizes, "launches": 0})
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
    log(kernel["name"])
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
    elif name == "ptxlab_differ" and not np.array_equal(*(device.read(at, words[2]) for at in words[:2])):
        device.write(words[3], np.ones(1, np.uint8))
    State.now_us += 1


def execute(kernel, values, grid, block, shared):
    """Run a kernel, or replay what it did the last time that it had these very inputs."""
    parameters = [value.tobytes() for value in values]
    extents = [*memory.items(), *((v.start, v.size) for v in kernel["variables"].values())]
    before = [(address, device.read(address, size)) for address, size in extents]
    state = [
        kernel["name"],
        id(kernel["loaded"]),
        grid,
        block,
        parameters,
        [address for address, _ in before],
    ]
    key = repr(state), *(zlib.crc32(data) for _, data in before)
    if key not in results:
        counts = kernel["loaded"].kernel(kernel["name"]).launch(grid, block, shared, parameters)
        after = [(address, device.read(address, data.size)) for address, data in before]
        changed = [new for old, new in zip(before, after, strict=True) if not np.array_equal(old[1], new[1])]
        results[key] = counts.per_thread().dyn_instructions, changed
    instructions, changed = results[key]
    for address, data in changed:
        device.write(address, data)
    return instructions
