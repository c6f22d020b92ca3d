"""Starting C-Vise: its schedule of passes, its test script and its surroundings."""

from __future__ import annotations

import json
import os
import re
import shlex
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ptxlab import paths
from ptxlab.errors import UsageError
from ptxlab.toolchains import tools

CURE = "install your distribution's package, as with `apt-get install cvise`"
REPLY = "verdict"

Pass = tuple[str, str | None]


def _each(name: str, arguments: str) -> list[Pass]:
    return [(name, argument) for argument in arguments.split()]


# C-Vise's own schedule is made for megabytes of C++. This one has what pays on a kernel, the cheapest first.
# It renames nothing, since a case names the kernel's parameters.
_SWEEP = [
    ("indent", "final"),  # a statement on each line, which C-Vise's own splitting would cut at `for (;;)`
    ("lines", "None"),
    *_each("clang", "remove-unused-var remove-unused-function remove-unused-field"),
]
_EXPRESSIONS = [
    ("balanced", "parens-to-zero"),
    *_each("clang", "callexpr-to-value replace-callexpr"),
    *_each("ternary", "b c"),
    ("balanced", "parens-only"),
    ("clang", "copy-propagation"),
    ("ints", "a"),
]
_DETAIL = [
    *_each("lines", "0 1"),
    *_each("clang", "simplify-if simplify-callexpr replace-simple-typedef remove-unused-enum-member"),
    *_each("clang", "param-to-local return-void simple-inliner simplify-struct"),
    *_each("clang", "simplify-comma-expr reduce-array-dim remove-namespace instantiate-template-param"),
    *_each("clang", "class-template-to-class remove-base-class"),
    *_each("balanced", "curly curly2 curly-only parens square"),
    ("clex", "define"),
]
_SHORT = _each("clex", "rm-toks-2 rm-toks-1")
_LONG: list[Pass] = [("clex", f"rm-toks-{count}") for count in range(3, 13)]
_SCHEDULE: dict[str, list[Pass]] = {
    "first": [("comments", None), ("unifdef", None), *_SWEEP, *_SWEEP, *_EXPRESSIONS, *_SWEEP, *_SWEEP],
    "main": [*_SHORT, *_SWEEP, *_EXPRESSIONS, *_SWEEP, *_DETAIL, *_SWEEP, *_LONG],
    "last": [("clang", "simplify-struct-union-decl"), ("ints", "c")],
}
_COLUMNS, _NESTING = 100, 2
_MEMBERS = re.compile(rb"^( *)((?:typedef )?(?:struct|union)[ \w]*\{\n(?:[^\n#/()]*;\n)+? *\})", re.MULTILINE)
_STYLE = {
    "BasedOnStyle": "LLVM", "ColumnLimit": _COLUMNS, "MaxEmptyLinesToKeep": 0, "SortIncludes": False,
    "AllowShortIfStatementsOnASingleLine": True, "AllowShortLoopsOnASingleLine": True,
}  # fmt: skip
# The server ends a slow test itself. C-Vise would keep a copy of each that it had to end.
_NO_TIMEOUT = str(24 * 3600)


def program() -> Path:
    try:
        return tools.find("cvise", CURE)
    except tools.MissingTool as error:
        raise UsageError(str(error)) from None


@contextmanager
def running(
    scratch: Path, files: dict[str, bytes], queue: Path, jobs: int, headers: Iterable[Path]
) -> Iterator[subprocess.Popen[bytes]]:
    """C-Vise at work on `files`, until the block ends. It writes to `scratch` alone, its messages to `log`.

    Each test writes its folder's name to the pipe `queue`, and then reads a status from the pipe REPLY there.
    """
    work, stubs = scratch / "work", scratch / "stubs"
    for folder in (work, stubs):
        folder.mkdir()
    for name, content in files.items():
        (work / name).write_bytes(content)
    (scratch / "test.sh").write_text(
        f"#!/bin/sh\nmkfifo {REPLY} && exec 3<>{REPLY} || exit 1\n"
        f'printf "%s\\n" "$PWD" >{shlex.quote(str(queue))}\nread status <&3\nexit "$status"\n'
    )
    (scratch / "test.sh").chmod(0o700)
    groups = {group: [{"pass": name, "arg": arg} for name, arg in own] for group, own in _SCHEDULE.items()}
    (scratch / "schedule.json").write_text(json.dumps(groups))
    (scratch / ".clang-format").write_text(json.dumps(_STYLE | {"ColumnLimit": 1000}))
    # C-Vise's clang_delta parses the source too, and no flag reaches it.
    (stubs / "ptxlab.h").write_text("#define PTXLAB_KERNEL\n#include_next <ptxlab.h>\n")
    with _short_name(scratch) as short, (scratch / "log").open("wb") as log, tools.process_group() as group:
        searched = [short / stubs.name, short / work.name, paths.INCLUDE, *(file.parent for file in headers)]
        environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")} | {
            "TMPDIR": str(short),
            "CVISE_INCLUDE_PATH": os.pathsep.join(map(str, dict.fromkeys(searched))),
            "CVISE_TARGET_TRIPLE": "nvptx64-nvidia-cuda",
        }
        command: tools.Command = [
            program(), "--n", str(jobs), "--tidy", "--skip-key-off", "--timeout", _NO_TIMEOUT,
            "--pass-group-file", short / "schedule.json", short / "test.sh", *files,
        ]  # fmt: skip
        process = subprocess.Popen(
            command, cwd=work, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log,
            process_group=group,
        )  # fmt: skip
        try:
            yield process
        finally:
            process.kill()
            process.wait()


@contextmanager
def _short_name(folder: Path) -> Iterator[Path]:
    """C-Vise puts a socket, whose path must be short, in its folder, and hands a shell that path unquoted."""
    descriptor = os.open(folder, os.O_DIRECTORY)
    try:
        yield Path(f"/proc/{os.getpid()}/fd/{descriptor}")
    finally:
        os.close(descriptor)


def formatted(text: bytes) -> bytes:
    """Laid out by the clang-format that comes with C-Vise, where there is one."""
    folders = map(Path, tools.search_path().split(os.pathsep))
    found = (
        file for folder in folders for name in ("", "-[0-9]*") for file in folder.glob(f"clang-format{name}")
    )
    if not (formatter := next(found, None)):
        return text
    command = [str(formatter), f"--style={json.dumps(_STYLE)}"]
    tidy = subprocess.run(command, input=text, capture_output=True).stdout or text
    for _ in range(_NESTING):
        tidy = _MEMBERS.sub(_on_one_line, tidy)
    return tidy


def _on_one_line(members: re.Match[bytes]) -> bytes:
    """clang-format gives each member of a struct a line, however few they are."""
    joined = members[1] + b" ".join(members[2].split())
    return joined if len(joined) < _COLUMNS else members[0]
