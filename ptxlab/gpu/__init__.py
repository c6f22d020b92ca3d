"""Runs and times PTX on a GPU. Every call to the driver happens in a worker process."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ptxlab.gpu.records import LAUNCH_TIMEOUT, Card, NoGpu
from ptxlab.gpu.worker import WORKER

if TYPE_CHECKING:
    from ptxlab.arguments import Launch

__all__ = ["Card", "NoGpu", "available", "card", "run", "shutdown"]


def card() -> Card:
    """The GPU that ptxlab uses, which is the first in CUDA_VISIBLE_DEVICES. Raises NoGpu with the reason."""
    return WORKER.card()


def available() -> bool:
    try:
        card()
    except NoGpu:
        return False
    return True


def run(ptx_text: str, launches: Sequence[Launch], timeout: float = LAUNCH_TIMEOUT) -> None:
    """Run launches in order on one memory, and update their buffers. An error leaves these as they were."""
    from ptxlab.arguments import buffers_of
    from ptxlab.gpu.once import run_once

    results = WORKER.call(run_once, ptx_text, launches, timeout)
    for buffer, data in zip(buffers_of(launches), results, strict=True):
        if data is not None:
            buffer.data[:] = data


def shutdown() -> None:
    """End the worker and give its GPU memory back. The next call starts another."""
    WORKER.stop()
