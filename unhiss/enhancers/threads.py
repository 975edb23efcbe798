"""Runs independent pieces of audio side by side, each on its share of the cores.

Splitting every operation across the cores leaves them idle during the many small ones.
"""

import functools
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice

import torch

# Each worker holds one piece's working memory.
_MOST_WORKERS = 8
_thread = threading.local()


def side_by_side[T, R](work: Callable[[T], R], pieces: Iterable[T]) -> Iterator[R]:
    """As `map`, reading only a few pieces ahead. Too few to fill the cores get them all in turn."""
    cores = 1 if hasattr(_thread, "is_worker") else torch.get_num_threads()
    workers = -(-cores // -(-cores // _MOST_WORKERS))
    pieces = iter(pieces)
    first = list(islice(pieces, workers))
    if 2 * len(first) <= workers or workers == 1:
        yield from map(work, chain(first, pieces))
        return
    pool = _pool(workers, cores)
    pending: deque[Future[R]] = deque()
    try:
        for piece in chain(first, pieces):
            pending.append(pool.submit(work, piece))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


@functools.cache
def _pool(workers: int, cores: int) -> ThreadPoolExecutor:
    pool, all_started = ThreadPoolExecutor(workers, "unhiss"), threading.Barrier(workers + 1)

    def start() -> None:
        _thread.is_worker = True
        torch.get_num_threads()  # A thread's first call would otherwise come later, and undo the next line.
        torch.set_num_threads(cores // workers)
        all_started.wait()

    for _ in range(workers):
        pool.submit(start)
    all_started.wait()
    # Each thread has its own count, but a new one starts from the last that was set.
    torch.set_num_threads(cores)
    return pool
