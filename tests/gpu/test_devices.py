"""The device interface, and sequences of launches, on the CPU executor and through the driver."""

import struct

import numpy as np
import pytest

from ptxlab import cpu, gpu
from ptxlab.arguments import Blob, Launch
from ptxlab.cpu import program
from ptxlab.errors import Fault, Unsupported, UsageError
from ptxlab.gpu.device import GpuDevice
from ptxlab.gpu.worker import WORKER

ONE = (1, 1, 1)
MODULE = """.version 7.0\n.target sm_75\n.address_size 64
.visible .global .u32 total = 100;
.visible .const .u32 step = 1;
.visible .entry add(.param .u64 cell) {
    .reg .b64 %p; .reg .b32 %a, %b;
    ld.param.u64 %p, [cell]; ld.u64 %p, [%p]; ld.u32 %a, [%p]; ld.const.u32 %b, [step];
    mul.lo.u32 %a, %a, %b; red.global.add.u32 [total], %a; ret;
}
.visible .entry get(.param .u64 out) {
    .reg .b64 %p; .reg .b32 %a;
    ld.param.u64 %p, [out]; ld.global.u32 %a, [total]; st.u32 [%p], %a; ret;
}"""


def words(*values, dtype=np.uint32):
    return np.array(values, dtype).view(np.uint8)


def launch(kernel, address):
    return kernel.launch(ONE, ONE, 0, [struct.pack("<Q", address)])


def on_the_gpu(context, announce, scenario):
    with GpuDevice(context) as device:
        return scenario(device)


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def place(request):
    if request.param == "gpu":
        request.getfixturevalue("device")
    return request.param


def play(place, scenario):
    return scenario(cpu.CpuDevice()) if place == "cpu" else WORKER.call(on_the_gpu, scenario)


def two_modules(device):
    first, second = device.load(MODULE), device.load(MODULE)
    values, cell = device.allocate(8), device.allocate(8)
    device.write(values, words(5, 7))
    device.write(cell, words(values + 4, dtype=np.uint64))
    device.write(second.variable("step").start, words(10))
    for module in (first, second, first):
        launch(module.kernel("add"), cell)
    launch(first.kernel("get"), values)
    total = second.variable("total")
    found = [*device.read(values, 8).view(np.uint32), *device.read(total.start, total.size).view(np.uint32)]
    return found, first.variable("add"), first.variable("absent")


def test_memory_and_each_modules_variables_last_between_launches(place):
    assert play(place, two_modules) == ([114, 7, 170], None, None)


def misuses(device):
    kept, freed = device.allocate(6, "kept"), device.allocate(6)
    device.free(freed)
    module, messages = device.load(MODULE), []
    for misuse in (
        lambda: device.write(kept + 4, words(1)),
        lambda: device.read(module.variable("total").start, 8),
        lambda: device.read(freed, 1),
        lambda: device.free(freed),
        lambda: device.free(kept + 1),
        lambda: module.kernel("absent"),
        lambda: module.kernel("get").launch(ONE, ONE, 0, [bytes(4)]),
    ):
        with pytest.raises(UsageError) as caught:
            misuse()
        messages.append(str(caught.value))
    return messages


def test_the_host_is_held_to_each_allocations_bounds(place):
    reasons = ["byte 4 of kept", "total is out of bounds", "nothing is allocated", "no allocation starts"]
    reasons += ["no allocation starts", "no kernel named 'absent'", "8 bytes for argument 0, not 4"]
    for reason, message in zip(reasons, play(place, misuses), strict=True):
        assert reason in message


def churn(device):
    rng, live = np.random.default_rng(0), {}
    for number in range(3000):
        live[address := device.allocate(4)] = number
        device.write(address, words(number))
        if rng.random() < 0.5:
            device.free(victim := list(live)[rng.integers(len(live))])
            del live[victim]
    return [device.read(address, 4).view(np.uint32)[0] for address in live], list(live.values())


def test_allocations_come_and_go_and_the_rest_stay_put(place):
    found, written = play(place, churn)
    assert found == written and len(found) > 1000


def test_launches_see_each_others_writes_through_views_of_one_buffer(place):
    values = Blob("values", words(0, 3))
    cell = Blob("cell", words(0, dtype=np.uint64), {0: values})
    second = Blob("second", words(4, dtype=np.uint64), {0: values})
    launches = [
        Launch("get", [Blob.pointing_to(values)]),
        Launch("add", [Blob.pointing_to(cell)], block=(2, 1, 1)),
        Launch("get", [second]),
    ]
    counts = (cpu if place == "cpu" else gpu).run(MODULE, launches)
    assert values.data.view(np.uint32).tolist() == [100, 300] and not cell.data.any()
    if place == "cpu":
        assert [(each.threads, each.instructions) for each in counts] == [(1, 4), (2, 14), (1, 4)]
        assert sum(counts, cpu.Counts()).per_thread().dyn_instructions == 22 / 4


def test_a_later_fault_leaves_the_buffers_as_they_were(place):
    out = Blob("out", words(0))
    launches = [Launch("get", [Blob.pointing_to(out)]), Launch("get", [Blob("null", words(0, 0))])]
    with pytest.raises(Fault):
        (cpu if place == "cpu" else gpu).run(MODULE, launches)
    assert not out.data.any()


def test_a_kernel_faults_on_freed_memory_and_the_cpu_device_goes_on():
    device = cpu.CpuDevice()
    get, freed = device.load(MODULE).kernel("get"), device.allocate(4)
    device.free(freed)
    fresh = device.allocate(4)
    with pytest.raises(Fault, match="nothing is there"):
        launch(get, freed)
    assert launch(get, fresh).global_bytes == 8 and device.read(fresh, 4)[0] == 100


POINTERS = """
.func (.reg .b32 %x) seven() { mov.u32 %x, 7; ret; }
.global .u64 chosen;
.entry choose(.param .u64 unused) { .reg .b64 %f; mov.u64 %f, seven; st.global.u64 [chosen], %f; ret; }
.entry use(.param .u64 out) {
    .reg .b64 %f; .reg .b32 %v; P: .callprototype (.reg .b32 _) _ ();
    ld.global.u64 %f, [chosen]; call (%v), %f, (), P; ld.param.u64 %f, [out]; st.u32 [%f], %v; ret;
}
.entry exotic(.param .u64 unused) { frobnicate; }"""


def test_a_module_is_decoded_once_and_one_kernels_refusal_spares_the_others(monkeypatch):
    decoded, routine = [], program.Routine
    monkeypatch.setattr(program, "Routine", lambda f, *rest: decoded.append(f.name) or routine(f, *rest))
    device = cpu.CpuDevice()
    module, out = device.load(MODULE + POINTERS), device.allocate(4)
    for _ in range(2):
        with pytest.raises(Unsupported, match="frobnicate"):
            module.kernel("exotic")
        launch(module.kernel("choose"), 0)
        assert launch(module.kernel("use"), out).calls == 1
    assert device.read(out, 4)[0] == 7 and len(decoded) == len(set(decoded)) > 0
