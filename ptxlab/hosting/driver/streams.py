"""Streams, events and callbacks. Work is done when it is queued, so nothing is ever left to wait for."""

from __future__ import annotations

import time
from dataclasses import dataclass

from ptxlab.hosting.api import Api, Unsigned
from ptxlab.hosting.channel import Callback
from ptxlab.hosting.codes import Code, Refused
from ptxlab.hosting.session import Handles, Session

# The null stream, CU_STREAM_LEGACY and CU_STREAM_PER_THREAD.
_BUILT_IN_STREAMS = (0, 1, 2)
_DISABLE_TIMING = 2


@dataclass
class _Event:
    is_timed: bool
    recorded: float | None = None


class Streams(Api):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._streams: Handles[None] = Handles()
        self._events: Handles[_Event] = Handles()

    def cuStreamCreate(self, out: int) -> None:
        self.host.put("P", out, self._streams.add(None))

    cuStreamCreateWithPriority = cuStreamCreate

    def cuStreamDestroy(self, stream: int) -> None:
        self._streams.remove(stream)

    def cuStreamSynchronize(self, stream: int) -> None:
        if stream not in _BUILT_IN_STREAMS:
            self._streams[stream]
        self.session.wait()

    cuStreamQuery = cuStreamSynchronize

    def cuStreamWaitEvent(self, stream: int, event: int) -> None:
        self.cuStreamSynchronize(stream)
        self.cuEventSynchronize(event)

    def cuStreamAddCallback(self, stream: int, function: int, data: int) -> Callback:
        self.cuStreamSynchronize(stream)
        return Callback(function, (stream, Code.SUCCESS, data))

    def cuLaunchHostFunc(self, stream: int, function: int, data: int) -> Callback:
        self.cuStreamSynchronize(stream)
        return Callback(function, (data,))

    def cuEventCreate(self, out: int, flags: Unsigned) -> None:
        self.host.put("P", out, self._events.add(_Event(is_timed=not flags & _DISABLE_TIMING)))

    def cuEventDestroy(self, event: int) -> None:
        self._events.remove(event)

    def cuEventRecord(self, event: int, stream: int) -> None:
        self.cuStreamSynchronize(stream)
        self._events[event].recorded = time.perf_counter()

    def cuEventSynchronize(self, event: int) -> None:
        self._events[event]
        self.session.wait()

    cuEventQuery = cuEventSynchronize

    def cuEventElapsedTime(self, out: int, start: int, end: int) -> None:
        """By the host's clock, so it tells how long ptxlab took and nothing about a GPU."""
        first, last = self._events[start], self._events[end]
        if first.recorded is None or last.recorded is None or not (first.is_timed and last.is_timed):
            raise Refused(Code.INVALID_HANDLE)
        self.host.put("f", out, 1000 * (last.recorded - first.recorded))
