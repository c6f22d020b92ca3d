"""What programs need of the CPU device beyond a case: output, laziness, limits and the place of a fault."""

import struct

import numpy as np
import pytest

from ptxlab import cpu
from ptxlab.errors import Fault, Timeout, Unsupported
from tests.cpu.support import kernel, launch, line_of

PRINTF = ".extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 arguments);"
ONE = (1, 1, 1)


def run(device, body, before="", threads=1):
    out = device.allocate(4 * threads)
    device.load(kernel(body, before)).kernel("k").launch(ONE, (threads, 1, 1), 0, [out.to_bytes(8, "little")])
    return device.read(out, 4 * threads).view(np.int32).tolist()


def data(name, content):
    return f".global .align 8 .b8 {name}[{len(content)}] = {{{', '.join(map(str, content))}}};"


@pytest.mark.parametrize(
    ("format", "arguments", "text", "count"),
    [
        ("100%% plain\n", b"", "100% plain\n", 0),
        ("%d %u %#x %c", struct.pack("4i", -3, -3, 255, 65), "-3 4294967293 0xff A", 4),
        ("%hhd %lld %zu", struct.pack("iqQ", 200, -(2**40), 2**63), f"-56 {-(2**40)} {2**63}", 3),
        ("%d %+08.2f %g %a", struct.pack("i3d", 1, 2.5, 1e-7, 1.0), "1 +0002.50 1e-07 0x1p+0", 4),
        ("[%*d] [%.*f]", struct.pack("3id", -4, 7, 1, 0.25), "[7   ] [0.2]", 4),
        ("%s %p %n", struct.pack("2Q", 0, 16), "(null) 0x10 %n", 2),
    ],
)
def test_printf_formats(format, arguments, text, count):
    printed = []
    before = PRINTF + data("format", format.encode() + b"\0") + data("given", arguments + b"\0")
    assert run(cpu.CpuDevice(printed.append), "call (%v), vprintf, (format, given);", before) == [count]
    assert printed == [text.encode()]


def test_each_thread_prints_from_its_own_stack_and_a_string_has_bounds():
    printed = []
    body = """.local .align 8 .b8 l[16]; cvta.global.u64 %d0, word; st.local.u64 [l], %d0;
    st.local.u32 [l+8], %t; cvta.local.u64 %d1, l; call (%v), vprintf, (format, %d1);"""
    run(cpu.CpuDevice(printed.append), body, PRINTF + data("format", b"%.2s%d\0") + data("word", b"ab"), 3)
    assert printed == [b"ab0", b"ab1", b"ab2"]
    with pytest.raises(Fault, match="byte 2 of word is out of bounds"):
        run(cpu.CpuDevice(), body, PRINTF + data("format", b"%s\0") + data("word", b"ab"))


def test_a_lazy_device_refuses_only_what_a_thread_comes_to():
    before = """.shared .u32 late; .func odd() {\n/*!*/ frobnicate; }
    .func (.reg .b32 %x) even() { st.shared.u32 [late], 4; ld.shared.u32 %x, [late]; ret; }"""
    body = "call (%v), even; setp.eq.u32 %p, %t, 1; @%p call odd;"
    assert run(cpu.CpuDevice(lazy=True), body, before) == [4]
    with pytest.raises(Unsupported, match="opcode frobnicate") as caught:
        run(cpu.CpuDevice(lazy=True), body, before, threads=2)
    assert (caught.value.line, caught.value.calls) == (line_of(kernel(body, before)), ("k", "odd"))


def test_a_fault_has_its_calls_and_its_source_line():
    before = '.file 1 "a.c"\n.func abort() {\n.loc 1 9 2\ntrap; } .func check() { call abort; ret; }'
    with pytest.raises(Fault, match=r"\(a.c:9\)") as caught:
        run(cpu.CpuDevice(), "call check;", before)
    error = caught.value
    assert isinstance(error, cpu.Stopped) and (error.calls, error.reason) == (("k", "check", "abort"), "trap")
    assert (error.site.function, error.site.file, error.site.source_line) == ("abort", "a.c", 9)


COUNT = "L: add.u32 %v, %v, 1; setp.lt.u32 %p, %v, 4000000; @%p bra L;"


def test_twelve_million_serial_instructions_finish_unless_limited_or_interrupted():
    assert run(cpu.CpuDevice(), COUNT) == [4000000]
    with pytest.raises(Timeout, match="limit of 1,000 steps"):
        run(cpu.CpuDevice(step_limit=1000), COUNT)

    def poll():
        raise KeyboardInterrupt

    device = cpu.CpuDevice(poll=poll, step_limit=None)
    with pytest.raises(KeyboardInterrupt):
        run(device, COUNT)
    assert run(device, "mov.u32 %v, 3;") == [3]


def test_lanes_stay_together_through_a_long_loop_of_one():
    body = (
        f"setp.ne.u32 %q, %t, 0; @%q bra JOIN; {COUNT.replace('4000000', '50000')} JOIN: activemask.b32 %v;"
    )
    assert run(cpu.CpuDevice(), body, threads=3) == [7] * 3


def test_the_heap_has_a_limit_and_an_unloaded_variable_is_gone():
    device = cpu.CpuDevice()
    before = ".extern .func (.param .b64 block) malloc(.param .b64 size); .global .u32 g;"
    body = "call (%d0), malloc, (600); setp.ne.u64 %p, %d0, 0; selp.u32 %v, 1, 0, %p;"
    device.heap_limit = 1500
    assert run(device, body, before, threads=3) == [1, 1, 0]
    module = device.load(kernel("", before))
    start = module.variable("g").start
    device.unload(module)
    with pytest.raises(Fault, match="nothing is there"):
        run(device, f"ld.u32 %v, [{start}];")


def test_the_clock_goes_on_from_launch_to_launch():
    device = cpu.CpuDevice()
    assert run(device, "mov.u32 %v, %clock;") < run(device, "mov.u32 %v, %clock;")


def test_a_parameter_may_be_loaded_with_its_padding():
    before = ".func (.reg .b64 %y) f(.param .align 8 .b8 x[5]) { ld.param.u64 %y, [x]; ret; }"
    body = """.param .align 8 .b8 a[5]; ld.param.u64 %d0, [s]; st.param.u32 [a], %d0; call (%d1), f, (a);
    cvt.u32.u64 %v, %d1;"""
    out = np.zeros(1, np.uint32)
    launch(kernel(body, before, ", .param .align 8 .b8 s[5]"), out, b"\7\0\0\0\0")
    assert out[0] == 7


def test_free_waits_its_turn_among_the_warps_and_a_later_use_is_named():
    before = """.shared .u64 block; .extern .func free(.param .b64 block);
    .extern .func (.param .b64 block) malloc(.param .b64 size);"""
    body = """setp.eq.u32 %p, %t, 0; @%p call (%d0), malloc, (4); @%p st.u32 [%d0], 6;
    @%p st.u64 [block], %d0; bar.sync 0; ld.u64 %d0, [block]; ld.u32 %v, [%d0]; @%p call free, (%d0);"""
    assert run(cpu.CpuDevice(), body, before, threads=64) == [6] * 64
    with pytest.raises(Fault, match="has been freed"):
        run(cpu.CpuDevice(), body + "ld.u32 %v, [%d0];", before, threads=64)


def test_thousands_of_allocations_have_addresses_that_a_host_can_map_and_their_own_bounds():
    device = cpu.CpuDevice()
    addresses = [device.allocate(8, f"number {number}") for number in range(5000)]
    assert max(addresses) < 2**46 and not any(address % 4096 for address in addresses)
    for number in (10, 500, 4000):
        with pytest.raises(Fault, match=f"byte -4 of number {number} is out of bounds"):
            run(device, f"ld.u32 %v, [{addresses[number] - 4}];")
