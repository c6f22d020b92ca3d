"""No tool outlives ptxlab, however ptxlab ends."""

import os
import select
import signal
import subprocess
import sys

import pytest

# The tool and its child both hold a named pipe open, so the pipe ends when the last of them does.
PROGRAM = """
from ptxlab.toolchains import tools
tools.run(["sh", "-c", "exec 3> alive; trap '' TERM HUP; sleep 60 & echo started >&3; wait"])
"""


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_tool_and_its_children_end_with_ptxlab(ending):
    os.mkfifo("alive")
    reset = f"import signal; signal.signal({signal.SIGHUP:d}, signal.SIG_DFL)"  # nohup would have it ignored
    with subprocess.Popen([sys.executable, "-c", reset + PROGRAM]) as ptxlab, open("alive", "rb", 0) as alive:  # noqa: PTH123
        assert alive.read(8) == b"started\n"
        ptxlab.send_signal(ending)
        assert select.select([alive], [], [], 20)[0] and alive.read() == b""
