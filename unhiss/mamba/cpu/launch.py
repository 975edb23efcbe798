"""Compiles kernels, and runs them on as many threads as torch uses."""

import functools
import threading
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import torch

from unhiss.mamba.cpu.simd import inlined


def _start_pool() -> bool:
    """Returns whether several threads may use the pool at once. The one without OpenMP would abort."""
    threads = torch.get_num_threads()
    numba.get_num_threads()
    # Numba shares torch's OpenMP threads, and resets their count when it starts.
    torch.set_num_threads(threads)
    return bool(numba.threading_layer() != "workqueue")


_POOL_IS_SHAREABLE = _start_pool()
_pool_in_use = threading.Lock()
_SOURCE_VERSION = zlib.crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parents[1].rglob("*.py")))))


def thread_count() -> int:
    return min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


@inlined
def share(jobs: int, worker: int, workers: int) -> tuple[int, int]:
    """The range of jobs that falls to one worker."""
    index: Any = numba.types.intp(worker)  # `prange` counts unsigned
    return index * jobs // workers, (index + 1) * jobs // workers


def kernel(*argument_types: Any) -> Callable[[Any], Callable[..., None]]:
    """For a function with a `prange` loop. Its first call compiles it, or loads it from Numba's cache."""

    def decorate(function: FunctionType) -> Callable[..., None]:
        @functools.cache
        def compiled(parallel: bool) -> Any:
            # Numba's cache goes by the function's name and file, and not by its options or what it calls.
            variant = FunctionType(function.__code__, function.__globals__)
            variant.__qualname__ += f"_{_SOURCE_VERSION}" + "_alone" * (not parallel)
            dispatcher: Any = numba.njit(parallel=parallel, nogil=True, error_model="numpy")(variant)
            # With neither the install folder nor the user's cache writable, each run compiles afresh.
            with suppress(RuntimeError):
                dispatcher.enable_caching()
            dispatcher.compile(argument_types)
            dispatcher.disable_compile()
            return dispatcher

        def ready(parallel: bool) -> Any:
            with compiling:
                return compiled(parallel)

        def run(*arguments: Any) -> None:
            threads = thread_count()
            numba.set_num_threads(threads)
            if _POOL_IS_SHAREABLE or threads == 1:
                ready(_POOL_IS_SHAREABLE)(*arguments)
            else:
                with _pool_in_use:
                    ready(True)(*arguments)

        compiling = threading.Lock()
        return run

    return decorate
