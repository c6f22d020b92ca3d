"""A new benchmark to start from."""

import os
from pathlib import Path, PurePosixPath

from ptxlab import paths, toolchains
from ptxlab.benchmarks import benchmark, drafting, naming
from ptxlab.benchmarks.options import Options
from ptxlab.benchmarks.sources import CASE
from ptxlab.errors import UsageError

TEMPLATE = paths.DATA / "template"


def new(
    folder: str | os.PathLike[str],
    source: str | os.PathLike[str] | None = None,
    kernel: str | None = None,
    flags: str | list[str] | None = None,
) -> list[Path]:
    """Write a working benchmark into a folder that is new or empty, and return its files.

    With `source`, it is a copy of that file and its headers, with a case drafted for its `kernel`.
    """
    folder = Path(folder).expanduser()
    if source is None:
        files = {name: (TEMPLATE / name).read_bytes() for name in ("kernel.c", CASE)}
    else:
        files = _drafted(Path(source).expanduser(), kernel, Options.typed(flags))
    try:
        if folder.exists() and any(folder.iterdir()):
            raise UsageError(f"{folder} already holds files; choose another name")
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
    except OSError as error:
        raise UsageError(f"cannot write a benchmark to {folder}: {error.strerror}") from None
    return [folder / name for name in files]


def _drafted(source: Path, kernel: str | None, options: Options) -> dict[str, bytes]:
    if not source.is_file():
        raise UsageError(f"{source}: no such file")
    own = benchmark.of_kernels(source.resolve(), options, with_case=False)
    toolchain = toolchains.resolve(toolchains.usual(own.suffix)[-1])
    code = toolchain.compile(toolchains.Source(source.resolve(), flags=own.flags))
    signature = naming.kernel_called(kernel, [code.signatures[name] for name in code.kernels])
    name = toolchains.source_name(signature.name)
    is_overloaded = len(toolchains.kernels_named(name, code.kernels)) > 1
    case = drafting.draft(
        signature, code.module, signature.name if is_overloaded else name, len(code.kernels) > 1
    )
    main = PurePosixPath(own.sources.kernel)
    files = {f"kernel{own.suffix}": source.read_bytes(), CASE: case.encode()}
    for path, content in own.sources.files.items():
        if path != own.sources.kernel and main.parent in PurePosixPath(path).parents:
            files.setdefault(str(PurePosixPath(path).relative_to(main.parent)), content)
    if len(files) <= len(own.sources.files) and not options.flags:
        raise UsageError(
            f'{source} includes files from above its folder; name theirs, as in --flags "-I {source.parent}"'
        )
    return files
