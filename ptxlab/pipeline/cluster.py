"""Runs build tasks on a Dask cluster's workers, and measuring tasks on its GPUs, one on a card at a time.

Dask's own resources would need every worker to be started with the right flags, and know nothing of two
workers that see the same card. So each worker is asked which card it has, and tasks are sent to idle cards by
address.
"""

from __future__ import annotations

import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Generic, TypeVar

from ptxlab import gpu
from ptxlab.errors import Error, RowError, UsageError
from ptxlab.gpu.records import Card, GpuError, NoGpu

if TYPE_CHECKING:
    from distributed import Client, Future

Job = TypeVar("Job")
Result = TypeVar("Result")

_CONNECT_SECONDS = 10
# How long to wait for a worker with a GPU to join, or to come back.
_WORKER_SECONDS = 120
_POLL_SECONDS = 0.5
# A job that has outlived this many workers is taken to be what kills them.
_ATTEMPTS = 3


@contextmanager
def connected(scheduler: Client | str | None) -> Iterator[Client | None]:
    """A client for an address, closed afterwards; or the caller's own, left open."""
    if not isinstance(scheduler, str):
        yield scheduler
        return
    try:
        from distributed import Client
    except ImportError:
        raise UsageError("--scheduler needs Dask: pip install distributed") from None
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None
    with client:
        yield client


class ClusterRunner:
    """The build's Runner on Dask, which by itself sends a dead worker's tasks to the others."""

    def __init__(self, client: Client) -> None:
        self._client = client
        if not _has_workers(client):
            raise UsageError(f"no worker joined the Dask cluster in {_WORKER_SECONDS} s")
        self.processes = max(sum(client.nthreads().values()), 1)

    def __call__(
        self, function: Callable[[Job], Result], jobs: Sequence[Job], /
    ) -> Iterator[tuple[int, Result | Error]]:
        from distributed import KilledWorker, as_completed

        # Inside a partial, Dask does not search a job for futures and keys.
        futures = {self._client.submit(partial(function, job), pure=False): i for i, job in enumerate(jobs)}
        try:
            for future in as_completed(list(futures), loop=self._client.loop):
                result: Result | Error
                try:
                    result = future.result()
                except KilledWorker:
                    result = RowError("each worker that built it died: a crash, or out of memory")
                except Exception as error:
                    raise _failed(error) from error
                yield futures.pop(future), result
        finally:
            self._client.cancel(list(futures))


def _has_workers(client: Client) -> bool:
    with suppress(TimeoutError):
        client.wait_for_workers(1, _WORKER_SECONDS)
    return bool(client.nthreads())


def _failed(error: BaseException | None) -> Error:
    return Error(f"the Dask cluster could not run a task ({error!r}); has every worker this same ptxlab?")


def _card() -> Card | str:
    """The worker's card, or why it has none. It lets go of the card, which may be another worker's too."""
    try:
        return gpu.card()
    except NoGpu as error:
        return str(error)
    finally:
        gpu.shutdown()


@dataclass
class _Task(Generic[Job, Result]):
    """A job that has been sent to a worker."""

    job: Job
    attempt: int
    worker: str
    future: Future[Result]

    def result(self) -> Result | Error | None:
        """The task's result, or None if it was lost with its worker."""
        if self.future.status == "error":
            return _failed(self.future.exception())
        if self.future.status == "finished":
            with suppress(TimeoutError, CancelledError):
                return self.future.result(timeout=_CONNECT_SECONDS)
        self.future.cancel()
        return None


class ClusterGpus:
    """The cards of one model in a cluster: one of `preferred` if it has any, else its commonest."""

    def __init__(self, client: Client, preferred: Collection[str]) -> None:
        self._client = client
        self._answers: dict[str, Card | str | Exception] = {}
        cards = set(self._cards().values()) if _has_workers(client) else set()
        models = Counter(card.name for card in cards)
        if not models:
            reason = next(iter(self._answers.values()), "it has no workers")
            raise NoGpu(f"no worker of the cluster can measure: {reason}")
        self.model = max(models, key=lambda name: (name in preferred, models[name], name))
        self.cards = [card for card in cards if card.name == self.model]

    def _cards(self) -> dict[str, Card]:
        """The card of each live worker that has one."""
        live = self._client.nthreads()
        if new := [worker for worker in live if worker not in self._answers]:
            self._answers |= self._client.run(_card, workers=new, on_error="return")
        return {worker: card for worker in live if isinstance(card := self._answers.get(worker), Card)}

    def map(
        self, task_of: Callable[[Job], Callable[[], Result]], jobs: Iterator[Job]
    ) -> Iterator[tuple[Job, Result | Error]]:
        """Each job with its task's result, as they finish. A job is drawn only when a card is free."""
        finished = threading.Event()
        running: dict[str, _Task[Job, Result]] = {}  # by card
        orphans: list[tuple[Job, int]] = []
        fresh = ((job, 1) for job in jobs)
        try:
            while True:
                finished.clear()
                cards = self._usable()
                for uuid, task in list(running.items()):
                    if task.future.status == "pending" and task.worker in cards:
                        continue
                    del running[uuid]
                    if (result := task.result()) is not None:
                        yield task.job, result
                    elif task.attempt < _ATTEMPTS:
                        orphans.append((task.job, task.attempt + 1))
                    else:
                        yield task.job, GpuError(f"{_ATTEMPTS} workers died while timing it")
                for worker, card in cards.items():
                    if card.uuid not in running and (
                        drawn := orphans.pop() if orphans else next(fresh, None)
                    ):
                        future = self._client.submit(task_of(drawn[0]), workers=[worker], pure=False)
                        future.add_done_callback(lambda _: finished.set())
                        running[card.uuid] = _Task(*drawn, worker, future)
                if not running:
                    return
                finished.wait(_POLL_SECONDS)
        finally:
            for task in running.values():
                task.future.cancel()

    def _usable(self) -> dict[str, Card]:
        """The workers with a card of the chosen model, once there are any."""
        deadline = time.monotonic() + _WORKER_SECONDS
        while time.monotonic() < deadline:
            if cards := {worker: card for worker, card in self._cards().items() if card.name == self.model}:
                return cards
            time.sleep(_POLL_SECONDS)
        raise NoGpu(f"the cluster has had no worker with a {self.model} for {_WORKER_SECONDS} s")

    def close(self) -> None:
        self._client.run(gpu.shutdown, workers=list(self._cards()), on_error="ignore", wait=True)
