"""Running PTX text on NumPy arrays."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ptxlab import ptx
from ptxlab.arguments import Blob, Launch, dimensions
from ptxlab.errors import UsageError, choose


def launch(
    ptx_text: str | ptx.Module,
    kernel: str,
    args: Sequence[object],
    grid: int | tuple[int, ...] = 1,
    block: int | tuple[int, ...] = 1,
    shared: int = 0,
    on: str = "cpu",
) -> dict[str, float]:
    """Run a kernel once on the `cpu` or the `gpu`. On the CPU, returns the `dyn_*` counts.

    An array is passed as a pointer and updated in place. A NumPy scalar or `bytes` is passed by value.
    """
    place = choose("executor", on, ("cpu", "gpu"))
    buffers: list[tuple[NDArray[np.generic], Blob]] = []
    parameters = [_parameter(f"argument {index}", value, buffers) for index, value in enumerate(args)]
    job = Launch(kernel, parameters, dimensions("grid", grid), dimensions("block", block), shared)
    counts = {}
    if place == "cpu":
        from ptxlab import cpu

        counts = vars(cpu.run(ptx_text, [job])[0].per_thread())
    else:
        from ptxlab import gpu

        gpu.run(str(ptx_text), [job])
    changed = [(array, blob) for array, blob in buffers if blob.data.tobytes() != array.tobytes()]
    if frozen := [blob.name for array, blob in changed if not array.flags.writeable]:
        raise UsageError(f"{kernel} wrote to {frozen[0]}, which is a read-only array")
    for array, blob in changed:
        array[...] = blob.data.view(array.dtype).reshape(array.shape)
    return counts


def _parameter(name: str, value: object, buffers: list[tuple[NDArray[np.generic], Blob]]) -> Blob:
    if isinstance(value, np.generic | bytes | bytearray):
        return Blob(
            name, np.frombuffer(value.tobytes() if isinstance(value, np.generic) else value, "u1").copy()
        )
    if not isinstance(value, np.ndarray) or value.dtype.hasobject or not value.dtype.isnative:
        raise UsageError(
            f"{name} must be an array in this machine's byte order, bytes, or a NumPy scalar such as "
            f"np.int32(3), not {value!r:.40}"
        )
    for array, blob in buffers:
        if array is value:
            return Blob.pointing_to(blob)
        if np.shares_memory(array, value):
            raise UsageError(f"{name} overlaps {blob.name}; pass the same array twice, or separate ones")
    buffers.append((value, Blob(name, np.frombuffer(value.tobytes(), np.uint8).copy())))
    return Blob.pointing_to(buffers[-1][1])
