"""From a file or a text to one module, whether it holds one or is GCC's image of a whole program."""

import os
from pathlib import Path

from ptxlab.ptx import images
from ptxlab.ptx.errors import Error
from ptxlab.ptx.merging import merged
from ptxlab.ptx.syntax import parser
from ptxlab.ptx.syntax.tree import Module


def parse(text: str, source: str = "<ptx>") -> Module:
    """The tree of a PTX module, or of an image's modules `merged`. `source` names the text in errors."""
    parser.check_size(len(text), source)
    return merged(images.split(text), source) if images.is_image(text) else parser.parse(text, source)


def read(path: str | os.PathLike[str]) -> Module:
    """The tree of a PTX file, or of the device code in an offload binary that GCC built."""
    return parse(read_text(path), str(path))


def read_text(path: str | os.PathLike[str]) -> str:
    try:
        parser.check_size(Path(path).stat().st_size, str(path))
        with Path(path).open("rb") as file:
            content = file.read(parser.MAX_BYTES + 1)
    except OSError as error:
        raise Error(f"{path}: {error.strerror}") from None
    if content.startswith(b"\x7fELF") and (modules := images.embedded(content)):
        return "\0".join(modules)
    return content.decode("utf-8-sig", "replace")
