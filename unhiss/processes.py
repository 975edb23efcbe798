"""Worker processes that keep to their share of the cores, and end with their parent."""

import multiprocessing
import os
import signal
import threading
import time
from contextlib import suppress
from typing import Any

import loky
import psutil

from unhiss.cores import thread_limits
from unhiss.memory import keep_freed_memory


def start_workers(count: int, threads: int = 1, low_priority: bool = False) -> Any:
    """A `concurrent.futures` executor, whose `shutdown` also takes `kill_workers`."""
    # loky would take a model's loading for a leak, and restart the worker.
    environment = thread_limits(threads) | {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e12"}
    return loky.ProcessPoolExecutor(
        count, initializer=_set_up, initargs=(os.getpid(), low_priority), env=environment
    )


def leave_no_locks() -> None:
    """For a child that ends by being killed. Only under fork do Numba's and tqdm's locks have no name."""
    if os.name == "posix":
        multiprocessing.set_start_method("fork", force=True)


def _set_up(parent: int, low_priority: bool) -> None:
    if low_priority:
        os.nice(10)
    keep_freed_memory()
    leave_no_locks()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to answer.
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()


def _end_with(parent: int) -> None:
    """A parent that is killed outright cannot end its workers."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    os._exit(1)
