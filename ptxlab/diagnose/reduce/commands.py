"""A compiler's commands as lines for a shell, with the files that they need from ptxlab."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from ptxlab import paths
from ptxlab.diagnose.transcript import Transcript
from ptxlab.toolchains import tools

SUPPORT = "support"
_WIDTH = 108
_FED_INLINE = 3  # lines of input, beyond which a command reads a file


@dataclass
class Script:
    """Lines to run beside the source, and the `files` that must lie there."""

    lines: list[str] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict)

    def add(self, name: str, comment: str, transcript: Transcript) -> None:
        """What the commands write to their output goes to files whose names start with `name`."""
        stem, runs = re.sub(r"[^\w@.+-]", "_", name), transcript.runs
        self.lines.append(f"# {' '.join(comment.split())}")
        for header in transcript.read:
            self._word(header)
        written: dict[str, str] = {}  # the file that holds each command's output
        for number, run in enumerate(runs):
            words = [self._word(word) for word in run.command]
            if run.stdin in written:
                words += ["<", written[run.stdin]]
            elif run.stdin.count("\n") > _FED_INLINE:
                self.files[file := f"{SUPPORT}/{stem}.input"] = run.stdin.encode()
                words += ["<", file]
            elif run.stdin:
                words = ["printf", r"'%s\n'", *map(shlex.quote, run.stdin.splitlines()), "|", *words]
            if run.stdout:
                written[run.stdout] = f"{stem}.{'ptx' if number == len(runs) - 1 else 'll'}"
                words += [">", written[run.stdout]]
            self.lines.append(_wrapped(words))

    def add_all_headers(self) -> None:
        for header in paths.INCLUDE.rglob("*.h"):
            self._word(header)

    def _word(self, word: str | Path) -> str:
        """A file of ptxlab's becomes a copy, and a program on the PATH its name."""
        if not isinstance(word, Path):
            return shlex.quote(word)
        word = Path(os.path.normpath(word))
        for home in (paths.DATA, paths.PACKAGE):
            if word.is_relative_to(home):
                copy = f"{SUPPORT}/{word.relative_to(home) if home == paths.DATA else word.name}"
                if word.is_file():
                    self.files[copy] = word.read_bytes()
                return shlex.quote(copy)
        is_on_path = shutil.which(word.name, path=tools.search_path()) == str(word)
        return shlex.quote(word.name if is_on_path else str(word))


def _wrapped(words: list[str]) -> str:
    lines = [words[0]]
    for word in words[1:]:
        if len(lines[-1]) + len(word) < _WIDTH:
            lines[-1] += f" {word}"
        else:
            lines.append(f"  {word}")
    return " \\\n".join(lines)
