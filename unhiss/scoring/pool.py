"""Scoring in other processes. `pesq` holds the GIL and can crash, so a server never calls it itself."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from contextlib import ExitStack
from functools import cache, partial
from typing import Any, Self

from unhiss.cores import available_cores
from unhiss.errors import UnhissError
from unhiss.processes import start_workers
from unhiss.scoring.metrics import DEFAULT_METRICS, score_pair
from unhiss.scoring.metrics.signals import Samples


class ScoringPool:
    """Worker processes on one core each. Tasks may come from several threads."""

    crashes: tuple[type[Exception], ...] = (BrokenExecutor,)

    def __init__(self, workers: int | None = None, low_priority: bool = False) -> None:
        self.workers, self._low_priority = workers or available_cores(), low_priority
        self._lock = threading.Lock()
        self._executor = self._start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._executor.shutdown(kill_workers=True)

    def run[T](self, tasks: Iterable[Callable[[], T]]) -> Iterator[T | None]:
        """Each task's result in order, or None for a task that kills its process."""
        submitted = [(task, self._submit(task)) for task in tasks]
        with ExitStack() as stack:
            # A crash takes the whole pool down. Only running its tasks one by one shows which is to blame.
            quarantine = cache(lambda: stack.enter_context(ScoringPool(1)))
            for task, future in submitted:
                if isinstance(future.exception(), self.crashes):
                    future = quarantine()._submit(task)
                yield None if isinstance(future.exception(), BrokenExecutor) else future.result()

    def _submit[T](self, task: Callable[[], T]) -> Future[T]:
        with self._lock:
            try:
                return self._executor.submit(task)
            except BrokenExecutor:
                self._executor = self._start()
                return self._executor.submit(task)

    def _start(self) -> Any:
        return start_workers(self.workers, low_priority=self._low_priority)


class DaskPool(ScoringPool):
    """The workers of a Dask cluster, which need this version of unhiss but none of the files."""

    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise UnhissError("a cluster needs the dask extra: pip install '.[dask]' in a clone") from None
        try:
            # A client that is built on a malformed address hangs as it is collected.
            distributed.comm.get_address_host_port(address)
            self._client = distributed.Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError, NotImplementedError) as error:
            raise UnhissError(f"no Dask scheduler answers at {address}: {error}") from error
        self.crashes = (distributed.KilledWorker,)
        super().__init__(sum(self._client.nthreads().values()))

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def _start(self) -> Any:
        return self._client.get_executor(pure=False)


def score_isolated(
    clean: Samples | None, processed: Samples, names: Sequence[str] = DEFAULT_METRICS
) -> dict[str, float]:
    """`score_pair` in a shared pool of up to two processes, which starts at the first call.

    Safe from any thread. With no reference, pass None and `DNSMOS_METRICS`.
    """
    (scores,) = _shared_pool().run([partial(score_pair, clean, processed, tuple(names))])
    if scores is None:
        raise UnhissError("the scorer crashed on this recording")
    return scores


@cache
def _shared_pool() -> ScoringPool:
    """A visitor would rather have the audio and its plots first."""
    return ScoringPool(min(2, available_cores()), low_priority=True)
