"""Streams and events, which are the driver's under other names."""

from __future__ import annotations

from itertools import count

from ptxlab.hosting.api import Unsigned
from ptxlab.hosting.channel import Callback
from ptxlab.hosting.cudart.base import Base
from ptxlab.hosting.driver.streams import Streams
from ptxlab.hosting.session import Session

_MILLISECONDS_BETWEEN_EVENTS = 100.0


class Queues(Base, Streams):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._records = count()
        self._recorded: dict[int, int] = {}

    cudaStreamCreate = cudaStreamCreateWithFlags = cudaStreamCreateWithPriority = Streams.cuStreamCreate
    cudaStreamDestroy, cudaStreamWaitEvent = Streams.cuStreamDestroy, Streams.cuStreamWaitEvent
    cudaEventCreateWithFlags, cudaEventDestroy = Streams.cuEventCreate, Streams.cuEventDestroy

    def cudaDeviceGetStreamPriorityRange(self, least: int, greatest: int) -> None:
        self.host.put("i", least, 0)
        self.host.put("i", greatest, 0)

    def cudaStreamSynchronize(self, stream: int) -> None:
        self.cuStreamSynchronize(stream)
        self.ledger.settle()

    cudaStreamQuery = cudaStreamSynchronize

    def cudaStreamAddCallback(self, stream: int, function: int, data: int) -> Callback:
        self.cudaStreamSynchronize(stream)
        return self.cuStreamAddCallback(stream, function, data)

    def cudaLaunchHostFunc(self, stream: int, function: int, data: int) -> Callback:
        self.cudaStreamSynchronize(stream)
        return self.cuLaunchHostFunc(stream, function, data)

    def cudaEventCreate(self, out: int) -> None:
        self.cuEventCreate(out, Unsigned(0))

    def cudaEventRecord(self, event: int, stream: int) -> None:
        self.cuEventRecord(event, stream)
        self._recorded[event] = next(self._records)

    def cudaEventSynchronize(self, event: int) -> None:
        self.cuEventSynchronize(event)
        self.ledger.settle()

    cudaEventQuery = cudaEventSynchronize

    def cudaEventElapsedTime(self, out: int, start: int, end: int) -> None:
        """A false time, like that of the program's other clocks, so that every run prints the same."""
        self.cuEventElapsedTime(0, start, end)  # for its errors
        self.host.put("f", out, _MILLISECONDS_BETWEEN_EVENTS * (self._recorded[end] - self._recorded[start]))
