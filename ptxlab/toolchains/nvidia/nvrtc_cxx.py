"""The text that NVRTC gets for a source in C++ or CUDA."""

from collections.abc import Iterator, Mapping

from ptxlab import paths
from ptxlab.errors import Unsupported
from ptxlab.signature import Signature
from ptxlab.toolchains import names
from ptxlab.toolchains.cxx.declarations import KERNEL_MARK
from ptxlab.toolchains.cxx.device import DevicePart
from ptxlab.toolchains.edits import Edit, applied
from ptxlab.toolchains.link import libm
from ptxlab.toolchains.nvidia.nvrtc_source import mode_edits

_SIDES = ("__host__", "__device__")


def device_source(part: DevicePart, modes: Mapping[Signature, Mapping[int, str]]) -> str:
    """The device's part and ptxlab's headers, with the kernels' aggregates in their `modes`."""
    text = part.text
    edits = [*part.without_host(), *_in_modes(part, modes)]
    for region in text.regions:
        if region.is_system and not region.quoted_file.startswith(f'"{paths.INCLUDE}/'):
            edits.append((region.marker, region.end, ""))
        else:
            edits.append((region.marker, region.start, f"#line {max(1, region.line)} {region.quoted_file}\n"))
    kernels = {name for declaration in part.kept if declaration.is_kernel for name in declaration.names}
    called = libm.functions(how="CALLED") - kernels
    for index, word in enumerate(text.words):
        if word == KERNEL_MARK:
            edits.append(text.replacing(index, index, "__global__"))
        elif (
            word in _SIDES
            and "]" in text.words[index - 2 : index]
            and text.words[index + 1] in (*_SIDES, *"({")
        ):
            edits.append(text.replacing(index, index))  # NVRTC takes a lambda only without them
        elif word in called and text.words[index + 1] == "(":
            edits.append(text.replacing(index, index, f"ptxlab_{word}"))
    return applied(text.whole, edits)


def _in_modes(part: DevicePart, modes: Mapping[Signature, Mapping[int, str]]) -> Iterator[Edit]:
    """The kernels of one template share their text, so they must agree on each parameter's mode."""
    text, edits = part.text, dict[Edit, None]()
    for kernel, changed in modes.items():
        own = [d for d in part.kept if d.is_kernel and names.plain_name(kernel.name) in d.names]
        heads = [
            (
                text.tokens[d.parameters].end,
                text.tokens[text.last_of(d.parameters)].start,
                text.tokens[d.body].end if d.body else None,
            )
            for d in own
            if d.parameters
        ]
        edits |= dict.fromkeys(mode_edits(text.whole, heads, kernel, changed))
    spans = [(start, end) for start, end, _ in edits if start != end]
    if len(set(spans)) < len(spans):
        raise Unsupported(
            "NVRTC cannot give one parameter of a template `copy` in one kernel and `byref` in another"
        )
    return iter(edits)
