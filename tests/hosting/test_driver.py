"""The stand-in's entry points, as a C program sees them."""

import signal

import pytest

from ptxlab.cli import main
from ptxlab.errors import CompileError, Fault, Unsupported
from ptxlab.hosting import Hosting, run
from ptxlab.hosting.cards import card_for
from tests.hosting.support import built


@pytest.mark.parametrize(
    ("mode", "printed"),
    [
        ("refusals", "1 1 2 500\n"),
        ("managed", "13\n"),
        ("rectangle", "0 0 7 5\n"),
        ("streams", "400\ncallback 0 0\n8 1\n"),
        ("fork", "3 7\n"),
    ],
)
def test_calls(mode, printed):
    outcome = run([built("calls"), mode])
    assert (outcome.stdout, outcome.status, outcome.failure) == (printed, 0, None)


@pytest.mark.parametrize(
    ("arch", "printed"), [("sm_90", "132 96 4224 64 701"), ("sm_75", "40 96 640 64 701")]
)
def test_attributes_are_the_cards_and_the_kernels(arch, printed):
    assert run([built("calls"), "attributes"], Hosting(arch=arch)).stdout.strip() == printed


@pytest.mark.parametrize(
    ("registers", "threads", "shared", "blocks"),
    [
        (32, 256, 0, 8),
        (33, 256, 0, 6),
        (72, 256, 0, 3),
        (72, 928, 0, 0),
        (16, 32, 0, 32),
        (16, 64, 100 << 10, 2),
    ],
)
def test_occupancy_on_an_h100(registers, threads, shared, blocks):
    assert card_for("sm_90").resident_blocks(registers, threads, shared) == blocks


def test_a_fault_counts_although_the_program_ignores_it():
    outcome = run([built("calls"), "ignores"])
    assert (outcome.stdout, outcome.status) == ("0 700\n", 0)
    assert isinstance(outcome.failure, Fault) and "in kernel bump" in str(outcome.failure)


def test_the_command_reports_a_race_and_carries_on(tmp_path, capfd):
    (tmp_path / "race.ptx").write_text(
        ".version 7.0\n.target sm_75\n.address_size 64\n.shared .u32 s;\n"
        ".visible .entry bump(.param .u64 p) {\n.reg .u32 %t;\nmov.u32 %t, %tid.x;\n"
        "st.shared.u32 [s], %t;\nld.shared.u32 %t, [s];\nret; }\n"
    )
    with pytest.raises(SystemExit) as stop:
        main(["exec", "--", str(built("calls")), "wide", str(tmp_path / "race.ptx")])
    assert stop.value.code == 0 and "a hazard in kernel bump: a race" in capfd.readouterr().err


def test_a_wild_host_pointer_crashes_the_program_alone():
    assert run([built("calls"), "wild"]).status == -signal.SIGSEGV


def test_a_missing_entry_point_is_named():
    failure = run([built("calls"), "graph"]).failure
    assert isinstance(failure, Unsupported) and "cuGraphCreate" in str(failure)


@pytest.mark.parametrize(
    ("code", "kind", "words"),
    [(b"\x7fELF\2\1\0", Unsupported, "--ptx"), (b".version 7.0\n.target sm_100\n", CompileError, "sm_90")],
)
def test_code_that_cannot_be_loaded(tmp_path, code, kind, words):
    (tmp_path / "code").write_bytes(code)
    failure = run([built("calls"), "none", "code"], Hosting(cwd=tmp_path)).failure
    assert isinstance(failure, kind) and words in str(failure)
