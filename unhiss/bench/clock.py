"""Measuring time, and the machine's own speed to set it against."""

import time
from collections.abc import Callable

_MOST_TRIES = 7


def elapsed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def best_of(timed: Callable[[], float], patience: float = 1.0) -> float:
    """The lowest of several timings. Tries end once they add up to `patience` seconds."""
    timings = [timed()]
    while sum(timings) < patience and len(timings) < _MOST_TRIES:
        timings.append(timed())
    return min(timings)


def matmul_gflops() -> float:
    """What torch reaches on 2048×2048 in float32, with the threads that it has now."""
    import torch

    square = torch.randn(2048, 2048)
    return 2 * 2048**3 / 1e9 / best_of(lambda: elapsed(lambda: square @ square), 2)
