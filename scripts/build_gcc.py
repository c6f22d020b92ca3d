"""Build a standalone nvptx-none GCC, the toolchain `gcc-standalone`, in ptxlab's cache.

Only the driver and the C and C++ compilers are built: `-S` needs no assembler and no newlib. A source tree
keeps its build tree, so a second call rebuilds only what changed. A tarball or URL is built once per set of
patches.
"""

import argparse
import hashlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import urllib.error
import urllib.request
from collections.abc import Sequence
from pathlib import Path

from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from ptxlab import paths
from ptxlab.errors import Error
from ptxlab.toolchains import conda, tools

GNU_RELEASES = "https://ftp.gnu.org/gnu/gcc/"
CONFIGURE = (
    "--target=nvptx-none",
    "--enable-languages=c,c++",
    "--without-headers",
    "--without-isl",
    "--without-zstd",
    "--disable-lto",
    "--disable-multilib",
    "--disable-nls",
    "--disable-werror",
    "MAKEINFO=true",
)
COMPILERS = ("cc1", "cc1plus")
# What they link against. A release lacks those that are newer than it.
SUPPORT = ("libiberty", "libcpp", "libdecnumber", "libbacktrace", "libcody", "zlib", "fixincludes")
BUILD_SUPPORT = ("libiberty", "libcpp", "fixincludes")
# Building the compiler unoptimised takes a third of the time and does not change the code it emits.
CXXFLAGS = "-O0 -g0"
DOWNLOAD_TIMEOUT_S = 60
LOG_TAIL_LINES = 25


class Log:
    """Runs the steps of a build, with their output in a file and one line of progress each on the screen."""

    def __init__(self, path: Path, progress: Progress):
        self.path, self.progress = path, progress
        path.write_text("")

    def run(self, step: str, command: Sequence[object], folder: Path, objects: int | None = None) -> None:
        """`objects` is how many object files the step is expected to compile, where that is known."""
        words = list(map(str, command))
        task = self.progress.add_task(step, total=objects)
        if not self.progress.console.is_terminal:  # where the bars show only at the end
            self.progress.console.print(f"{step} ...", markup=False)
        # The environment's patch and xz serve where the machine has none.
        environment = os.environ | {"PATH": f"{os.environ['PATH']}:{sys.prefix}/bin"}
        with self.path.open("ab", buffering=0) as log, tools.process_group() as group:
            log.write(f"\n$ cd {shlex.quote(str(folder))} && {shlex.join(words)}\n".encode())
            with subprocess.Popen(
                words,
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                process_group=group,
            ) as process:
                for line in process.stdout or ():
                    log.write(line)
                    self.progress.advance(task, bool(re.search(rb" -o \S+\.o\b", line)))
        if process.returncode:
            tail = self.path.read_text(errors="replace").splitlines()[-LOG_TAIL_LINES:]
            raise Error("\n".join([*tail, f"{step} failed; the whole log is {self.path}"]))
        self.progress.update(task, total=1, completed=1)


def current_release(releases: str) -> str:
    """The URL of the highest-numbered release in a folder laid out like GNU's."""
    with urllib.request.urlopen(releases, timeout=DOWNLOAD_TIMEOUT_S) as listing:
        versions = re.findall(r'href="gcc-(\d+\.\d+\.\d+)/"', listing.read().decode(errors="replace"))
    if not versions:
        raise Error(f"{releases} lists no gcc-X.Y.Z/ folder; name a tarball with SOURCE=")
    version = max(versions, key=lambda text: [int(part) for part in text.split(".")])
    return f"{releases.rstrip('/')}/gcc-{version}/gcc-{version}.tar.xz"


def download(url: str, progress: Progress) -> Path:
    target = paths.compilers() / "downloads" / f"{digest(url.encode())}-{url.rsplit('/', 1)[-1]}"
    if not target.exists():
        task = progress.add_task("download", total=None)
        target.parent.mkdir(parents=True, exist_ok=True)
        partial, _ = urllib.request.urlretrieve(
            url,
            target.with_name(f"{target.name}.part"),
            lambda blocks, size, total: progress.update(task, completed=blocks * size, total=max(total, 1)),
        )
        Path(partial).rename(target)
    return target


def digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()[:10]


def prepare(source: Path, patches: Sequence[Path], work: Path, log: Log) -> Path:
    """The tree to build. Patches go onto a copy, never onto the user's own tree."""
    if source.is_dir() and not patches:
        tree = source
    else:
        tree = work / "source"
        shutil.rmtree(tree, ignore_errors=True)
        tree.mkdir()
        if source.is_dir():
            shutil.copytree(source, tree, ignore=shutil.ignore_patterns(".git"), dirs_exist_ok=True)
        else:
            unpack = ["tar", "-xf", source, "--strip-components=1", "--no-same-owner"]
            log.run("unpack", [*unpack, "--exclude=*/gcc/testsuite/*/*"], tree)
    if not (tree / "gcc" / "config" / "nvptx").is_dir():
        raise Error(f"{source} is not GCC's source: it has no gcc/config/nvptx.")
    for patch in patches:
        log.run(f"apply {patch.name}", ["patch", "-p1", "--forward", "--batch", "-i", patch], tree)
    return tree


def build(tree: Path, folder: Path, prefix: Path, options: argparse.Namespace, log: Log) -> None:
    folder.mkdir(exist_ok=True)
    if not (folder / "Makefile").exists():
        numbers = conda.install("gcc-prerequisites", ["gmp", "mpfr", "mpc"])
        libraries = [f"--with-{name}={numbers}" for name in ("gmp", "mpfr", "mpc")]
        flags = [f"{name}={options.cxxflags}" for name in ("CFLAGS", "CXXFLAGS", "CXXFLAGS_FOR_BUILD")]
        flags.append(f"LDFLAGS=-Wl,-rpath,{numbers / 'lib'}")
        configure = [tree / "configure", f"--prefix={prefix}", *CONFIGURE, *libraries, *flags]
        log.run("configure", configure, folder)
    make = ["make", f"-j{options.jobs}", "MAKEINFO=true"]
    targets = [f"all-{name}" for name in SUPPORT if (tree / name).is_dir()]
    targets += [f"all-build-{name}" for name in BUILD_SUPPORT]
    log.run("support libraries", [*make, *targets, "configure-gcc"], folder)
    rules = [tree / "gcc" / "Makefile.in", *tree.glob("gcc/cp/Make-lang.in")]
    makefile = "".join(path.read_text(errors="replace") for path in rules)
    objects = len(set(re.findall(r"[\w/-]+\.o\b", makefile)))
    log.run("compiler", [*make, *COMPILERS, "xgcc", "stmp-int-hdrs"], folder / "gcc", objects)


def install(tree: Path, built: Path, prefix: Path) -> None:
    """Lay the driver, the compilers and GCC's own headers out as `make install` would."""
    version = (tree / "gcc" / "BASE-VER").read_text().strip()
    private = prefix / "lib" / "gcc" / "nvptx-none" / version
    shutil.copytree(built / "include", private / "include", dirs_exist_ok=True)
    for compiler in COMPILERS:
        shutil.copy2(built / compiler, private)
    (prefix / "bin").mkdir(exist_ok=True)
    shutil.copy2(built / "xgcc", prefix / "bin" / "nvptx-none-gcc")


def make_gcc(options: argparse.Namespace, progress: Progress) -> Path:
    """Build what `options` ask for unless it is cached; returns the prefix."""
    patches = [patch.resolve(strict=True) for patch in options.patch]
    origin = options.source or current_release(options.releases)
    source = download(origin, progress) if "://" in origin else Path(origin).expanduser().resolve(strict=True)
    content = str(source).encode() if source.is_dir() else source.read_bytes()
    settings = shlex.join([*CONFIGURE, options.cxxflags]).encode()
    key = digest(content, settings, *(patch.read_bytes() for patch in patches))
    prefix = paths.compilers() / f"gcc-{key}"
    if source.is_file() and (prefix / "bin" / "nvptx-none-gcc").exists():
        return prefix
    if re.search(r"\s", f"{prefix}{source if source.is_dir() and not patches else ''}"):
        raise Error("GCC does not build in a path with spaces: move the source tree or set PTXLAB_CACHE.")
    work = prefix / "work"
    work.mkdir(parents=True, exist_ok=True)
    log = Log(prefix / "build.log", progress)
    progress.console.print(f"Building {origin}\nLog: {log.path}", markup=False, soft_wrap=True)
    tree = prepare(source, patches, work, log)
    build(tree, work / "build", prefix, options, log)
    install(tree, work / "build" / "gcc", prefix)
    if source.is_file() and not options.keep:
        shutil.rmtree(work)
    return prefix


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "source", nargs="?", help="source tree, tarball or URL (default: the current release)"
    )
    parser.add_argument("--patch", type=Path, nargs="*", default=[], help="applied in order with patch -p1")
    parser.add_argument("--name", default="gcc-standalone", help="the toolchain's name (%(default)s)")
    parser.add_argument("--releases", default=GNU_RELEASES, help="GNU's folder of releases, or a mirror's")
    parser.add_argument("--cxxflags", default=CXXFLAGS, help="for building the compiler (%(default)s)")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--keep", action="store_true", help="keep a tarball's source and build trees")
    options = parser.parse_args(arguments)
    if not re.fullmatch(r"\w[\w.-]*", options.name):
        parser.error("--name takes letters, digits, '.', '-' and '_'")
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    try:
        with Progress(*columns) as progress:
            prefix = make_gcc(options, progress)
    except urllib.error.URLError as error:
        print(f"make gcc: cannot fetch {options.source or options.releases}: {error}", file=sys.stderr)
        return 1
    except (Error, OSError) as error:
        print(f"make gcc: {error}", file=sys.stderr)
        return 1
    link = paths.built_compilers() / options.name
    link.parent.mkdir(exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(Path("..", prefix.name))
    print(f"{prefix}/bin/nvptx-none-gcc is ready: ptxlab run --toolchain {options.name}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
