"""Compiles kernels, and runs them on as many threads as torch uses."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any

import numba
import torch


def _start_pool() -> AbstractContextManager[Any]:
    """Returns what must be held while the pool is in use."""
    threads = torch.get_num_threads()
    numba.get_num_threads()
    # Numba shares torch's OpenMP threads, and resets their count when it starts.
    torch.set_num_threads(threads)
    # The pool that Numba uses without OpenMP aborts the process if two threads enter it.
    return threading.Lock() if numba.threading_layer() == "workqueue" else nullcontext()


_pool = _start_pool()


def thread_count() -> int:
    return min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


def kernel(*argument_types: Any) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Compiles a function with a `prange` loop, or loads it from Numba's cache."""

    def decorate(function: Callable[..., None]) -> Callable[..., None]:
        compiled: Any = numba.njit(parallel=True, nogil=True, error_model="numpy")(function)
        # With neither the install folder nor the user's cache writable, each run compiles afresh.
        with suppress(RuntimeError):
            compiled.enable_caching()
        compiled.compile(argument_types)
        compiled.disable_compile()

        def run(*arguments: Any) -> None:
            with _pool:
                numba.set_num_threads(thread_count())
                compiled(*arguments)

        return run

    return decorate
