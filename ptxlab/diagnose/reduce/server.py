"""Answering C-Vise's tests from this process, which has NumPy loaded and the compilers identified.

Each candidate is judged in a fork, with a cache and a temporary folder that go when it ends.
"""

from __future__ import annotations

import multiprocessing
import os
import re
import select
import shutil
import signal
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from multiprocessing.process import BaseProcess
from pathlib import Path, PurePosixPath

from ptxlab.diagnose.reduce import cvise
from ptxlab.diagnose.reduce.candidates import Files, size
from ptxlab.diagnose.reduce.judge import Verdict
from ptxlab.diagnose.subject import passing_cache
from ptxlab.errors import Error
from ptxlab.files import digest
from ptxlab.toolchains import tools

_POLL_MS = 200
_LOG_LINES = 12
# White space counts in a directive, a comment or a literal, and between two words or two operators.
_TOKEN = re.compile(rb"""(?:#|//|["'])(?:\\\n|.)*\n?|[\w.]+|(?:(?!//)[-+*/%&|^<>=!:])+|\S""")


@dataclass(frozen=True)
class _Trial:
    code: Files
    reply: int
    process: BaseProcess
    scratch: Path


@dataclass
class Server:
    """`best` is the smallest candidate so far. A test may take `cpu_seconds` of this process's own work."""

    test: Callable[[Files], Verdict]
    best: Files
    cpu_seconds: float
    verdicts: Counter[Verdict] = field(default_factory=Counter)
    _known: dict[str, Verdict] = field(default_factory=dict)
    _trials: list[_Trial] = field(default_factory=list)

    def reduce(self, jobs: int, headers: list[Path], should_stop: Callable[[], bool]) -> bool:
        """Whether C-Vise came to its end. `should_stop` is asked several times a second."""
        names = _flat_names(self.best)
        self._known[_identity(self.best)] = Verdict.KEPT
        with tools.scratch() as scratch, ExitStack() as running:
            os.mkfifo(scratch / "queue")
            queue = running.enter_context((scratch / "queue").open("r+b", buffering=0))
            running.callback(self._end_all)
            files = {flat: self.best[name] for name, flat in names.items()}
            process = running.enter_context(cvise.running(scratch, files, scratch / "queue", jobs, headers))
            while process.poll() is None:
                if should_stop():
                    return False
                ready = self._wait(queue.fileno())
                for trial in self._trials.copy():
                    if trial.process.sentinel in ready:
                        self._finish(trial)
                    elif trial.reply in ready:  # C-Vise has lost interest
                        self._end(trial)
                if queue.fileno() in ready:
                    for folder in queue.read(1 << 16).splitlines():
                        self._start(Path(os.fsdecode(folder)), names, scratch)
            log = (scratch / "log").read_text(errors="replace")
            if process.returncode or "== done ==" not in log:
                raise Error("\n".join(["C-Vise stopped early:", *log.splitlines()[-_LOG_LINES:]]))
            return True

    def _wait(self, queue: int) -> set[int]:
        poll = select.poll()
        poll.register(queue, select.POLLIN)
        for trial in self._trials:
            poll.register(trial.process.sentinel, select.POLLIN)
            poll.register(trial.reply, select.POLLERR)
        return {descriptor for descriptor, _ in poll.poll(_POLL_MS)}

    def _start(self, folder: Path, names: dict[str, str], scratch: Path) -> None:
        try:
            code = {name: (folder / flat).read_bytes() for name, flat in names.items()}
            reply = os.open(folder / cvise.REPLY, os.O_WRONLY | os.O_NONBLOCK)
        except OSError:  # C-Vise has cancelled this test
            return
        is_torn = _is_balanced(self.best) and not _is_balanced(code)
        if (known := Verdict.INVALID if is_torn else self._known.get(_identity(code))) is not None:
            _answer(reply, known)
            os.close(reply)
            return
        own = Path(tempfile.mkdtemp(dir=scratch))
        process = multiprocessing.get_context("fork").Process(target=self._judge, args=(code, own))
        process.start()
        self._trials.append(_Trial(code, reply, process, own))

    def _judge(self, code: Files, scratch: Path) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_PROF, self.cpu_seconds)  # its signal ends the process
        tempfile.tempdir = os.environ["TMPDIR"] = str(scratch)
        with passing_cache():
            os._exit(self.test(code))

    def _finish(self, trial: _Trial) -> None:
        trial.process.join()
        status = trial.process.exitcode
        failed = Verdict.TOO_SLOW if status == -signal.SIGPROF else Verdict.INVALID
        verdict = next((verdict for verdict in Verdict if verdict == status), failed)
        self._known[_identity(trial.code)] = verdict
        self.verdicts[verdict] += 1
        if verdict is Verdict.KEPT and size(trial.code) < size(self.best):
            self.best = trial.code
        _answer(trial.reply, verdict)
        self._end(trial)

    def _end(self, trial: _Trial) -> None:
        trial.process.kill()
        trial.process.join()
        trial.process.close()
        os.close(trial.reply)
        shutil.rmtree(trial.scratch, ignore_errors=True)
        self._trials.remove(trial)

    def _end_all(self) -> None:
        for trial in self._trials.copy():
            self._end(trial)
        time.sleep(_POLL_MS / 1000)  # for their compilers to go, before the folders that they write to


def _identity(code: Files) -> str:
    """The same for a change of layout, which is thus not tested again."""
    return digest([_TOKEN.findall(text) for text in code.values()])


def _is_balanced(code: Files) -> bool:
    """Most candidates lack a bracket, and it takes no compiler to see that."""
    return all(
        text.count(left) == text.count(right)
        for text in code.values()
        for left, right in (b"()", b"[]", b"{}")
    )


def _answer(reply: int, verdict: Verdict) -> None:
    with suppress(BrokenPipeError):
        os.write(reply, b"%d\n" % verdict)


def _flat_names(code: Files) -> dict[str, str]:
    """C-Vise takes no folders, and no name that starts like an option."""
    flat: dict[str, str] = {}
    for number, name in enumerate(code):
        plain = PurePosixPath(name).name
        flat[name] = f"{number}-{plain}" if plain in flat.values() or plain.startswith("-") else plain
    return flat
