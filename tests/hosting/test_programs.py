"""GCC's binaries under their real runtime, from Python and through `ptxlab exec`."""

import os
import pty
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from ptxlab.cli import main
from ptxlab.errors import Fault, Timeout
from ptxlab.hosting import Conditions, Hosting, run, run_on_host
from ptxlab.toolchains.offload.image import DeviceImage
from tests.hosting.support import HERE, built

EXEC = [sys.executable, "-m", "ptxlab", "exec"]


def cli(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(["exec", *map(str, arguments)])
    return stop.value.code


def is_gone(pid):
    for _ in range(100):
        try:
            if Path(f"/proc/{pid}/stat").read_text().split()[2] == "Z":
                return True
        except (FileNotFoundError, ProcessLookupError):
            return True
        time.sleep(0.05)
    return False


@pytest.mark.parametrize(
    ("mode", "printed"),
    [("globals", "42\n"), ("print", "before\n100 and 2.5 words\nafter\n"), ("threads", "9 49\n")],
)
def test_what_programs_print(mode, printed):
    outcome = run([built("regions"), mode])
    assert (outcome.stdout, outcome.status, outcome.failure) == (printed, 0, None)


def test_openacc_queues():
    assert run([built("queues")], Hosting(arch="sm_80")).stdout == "126 0 NVIDIA A100 (on the CPU)\n"


def test_passes_and_other_code_take_the_place_of_the_binarys():
    command = [built("regions"), "sum"]
    plain, rewritten = run(command), run(command, Hosting(passes="divide-by-constant"))
    assert plain.stdout == rewritten.stdout == f"{sum(i // 7 for i in range(100))}\n"
    (before,), (after,) = plain.launches, rewritten.launches
    assert (before.grid, before.block) == ((2, 1, 1), (32, 8, 1))
    assert before.counts.instructions != after.counts.instructions

    image = DeviceImage.from_binary(built("regions").read_bytes())
    edited = image.with_own(re.sub(r"(div\.s32 \S+,)7;", r"\g<1>9;", image.own))
    assert run(command, Hosting(image=edited)).stdout == f"{sum(i // 9 for i in range(100))}\n"


def test_a_fault_names_the_kernel_the_function_and_the_line(capfd):
    lines = (HERE / "regions.c").read_text().splitlines()
    line = next(number for number, text in enumerate(lines, 1) if "at[index] = 1" in text)
    assert cli("--", built("regions"), "overrun") == 125
    said = capfd.readouterr().err
    assert re.search(
        rf"in kernel main\$_omp_fn\$\d+, function poke \(regions\.c:{line}\): PTX line \d+", said
    )
    assert "out of bounds" in said


def test_abort_keeps_what_was_printed(capfd):
    assert cli("--", built("regions"), "abort") == 125
    printed, said = capfd.readouterr()
    assert printed == "before\n" and "abort was called in kernel main" in said


@pytest.mark.parametrize(
    ("mode", "status", "words"),
    [("7", 7, ""), ("crash", 134, "signal 6"), ("host", 125, "launched no kernel")],
)
def test_exit_statuses(capfd, mode, status, words):
    assert cli("--", built("regions"), mode) == status
    assert words in capfd.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--arch", "gfx90a", "--", "true"], "sm_90"),
        (["--passes", "inlin", "--", "true"], "inline"),
        (["--", "./absent"], "cannot start ./absent"),
        (["--ptx", "absent.ptx", "--", "true"], "absent.ptx"),
    ],
)
def test_wrong_calls(capfd, arguments, words):
    assert cli(*arguments) == 2
    assert words in capfd.readouterr().err


def test_each_process_of_a_script_has_its_own_device():
    outcome = run(["sh", "-c", '"$0" globals & "$0" globals; wait', built("regions")])
    assert (outcome.stdout, len(outcome.launches)) == ("42\n42\n", 2)


def test_a_flood_is_cut_off():
    outcome = run([built("regions"), "flood"], Hosting(output_bytes=1000))
    assert isinstance(outcome.failure, Fault) and "1,000 bytes" in str(outcome.failure)
    assert outcome.stdout == 200 * "more\n"


def test_the_clock_ends_a_kernel():
    assert isinstance(run([built("regions"), "spin"], Hosting(seconds=1.5)).failure, Timeout)


def test_the_clock_ends_a_host_program_with_its_children():
    outcome = run_on_host(["sh", "-c", "sleep 100 & echo $!; sleep 100"], Conditions(seconds=0.3))
    assert isinstance(outcome.failure, Timeout) and is_gone(int(outcome.stdout))


def test_nothing_outlives_a_killed_ptxlab():
    with subprocess.Popen([*EXEC, "--", built("regions"), "hang"], stdout=subprocess.PIPE) as ptxlab:
        grandchild = int(ptxlab.stdout.readline())
        ptxlab.send_signal(signal.SIGKILL)
    assert is_gone(grandchild)


def test_a_program_reads_the_terminal_and_the_environment():
    ours, theirs = pty.openpty()
    os.write(ours, b"x\n")
    done = subprocess.run(
        ["setsid", "--ctty", "--wait", *EXEC, "--timeout", "60", "--", built("regions"), "echo"],
        stdin=theirs, capture_output=True, text=True, env=os.environ | {"GREETING": "hello"},
    )  # fmt: skip
    os.close(ours), os.close(theirs)
    assert (done.stdout, done.returncode) == ("x hello\n", 0)
