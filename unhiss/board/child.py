"""Running one job in a child process, under limits on time and memory, and never leaving it behind."""

import multiprocessing
import os
import shutil
import signal
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Literal

import psutil

from unhiss.board.settings import Limits
from unhiss.errors import UnhissError
from unhiss.processes import leave_no_locks

Task = Callable[[Callable[[int, int], None]], Any]
"""Picklable work that reports (done, total) as it goes."""

_POLL_SECONDS = 0.1
_SECRETS = ("TOKEN", "SECRET", "PASSWORD", "DATABASE_URL")
# Children are forked from a process that has the scorer loaded but no threads, so a job starts at once.
_CONTEXT = multiprocessing.get_context("forkserver")
_PRELOAD = ["unhiss.board.task", "pesq", "pystoi"]


class Postponed(UnhissError):
    """The fault lies with this worker's suite, not with the submission."""


@dataclass(frozen=True)
class Outcome:
    kind: Literal["done", "failed", "retry", "postponed", "abandoned"]
    value: Any = None
    """The task's result, or the reason."""


def supervise(task: Task, scratch: Path, limits: Limits, still_wanted: Callable[[float], bool]) -> Outcome:
    """`still_wanted` is told the progress, from 0 to 1, several times a second."""
    _CONTEXT.set_forkserver_preload(_PRELOAD)
    ours, theirs = _CONTEXT.Pipe()
    process = _CONTEXT.Process(target=_run, args=(task, theirs, scratch))
    with ours:
        with theirs:
            process.start()
        assert process.pid is not None
        try:
            return _watch(process.pid, ours, limits, still_wanted)
        except EOFError, OSError, psutil.NoSuchProcess:
            return Outcome("retry", "the scoring process crashed")
        finally:
            process.kill()
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.join()
            process.close()


def _watch(pid: int, pipe: Connection, limits: Limits, still_wanted: Callable[[float], bool]) -> Outcome:
    started = heard = checked = time.monotonic()
    progress = 0.0
    while True:
        if pipe.poll(_POLL_SECONDS):
            message = pipe.recv()
            if isinstance(message, Outcome):
                return message
            progress, heard = message, time.monotonic()
        if (now := time.monotonic()) - checked < _POLL_SECONDS:
            continue
        checked = now
        if _megabytes(pid) > limits.job_memory_mb:
            return Outcome(
                "failed", f"it needed more than the limit of {limits.job_memory_mb:g} MB of memory"
            )
        if now - started > 60 * limits.job_minutes:
            return Outcome(
                "failed", f"it was {progress:.0%} done at the limit of {limits.job_minutes:g} minutes"
            )
        if now - heard > limits.stall_seconds:
            return Outcome("retry", f"it made no progress for {limits.stall_seconds:g} seconds")
        if not still_wanted(progress):
            return Outcome("abandoned")


def _megabytes(pid: int) -> float:
    """Resident memory, since a limit on address space would stop CUDA from starting."""
    process, total = psutil.Process(pid), 0
    for member in (process, *process.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += member.memory_info().rss
    return total / 1e6


def _run(task: Task, pipe: Connection, scratch: Path) -> None:
    os.setpgid(0, 0)
    leave_no_locks()
    for name in [name for name in os.environ if any(word in name for word in _SECRETS)]:
        del os.environ[name]
    watcher = threading.Thread(target=_end_with_worker, args=(pipe, scratch))
    watcher.start()

    def tell(message: float | Outcome) -> None:
        try:
            pipe.send(message)
        except OSError:
            # The worker has gone, so the watcher is about to end this process.
            watcher.join()

    try:
        outcome = Outcome("done", task(lambda done, total: tell(done / max(total, 1))))
    except Postponed as error:
        outcome = Outcome("postponed", str(error))
    except UnhissError as error:
        outcome = Outcome("failed", str(error))
    except Exception as error:
        # The details may name the operator's files, so they go to the log and not to the page.
        traceback.print_exc()
        outcome = Outcome("retry", f"scoring stopped with {type(error).__name__}")
    tell(outcome)
    watcher.join()


def _end_with_worker(pipe: Connection, scratch: Path) -> None:
    """The worker never writes, so the pipe becomes readable only when the worker has gone."""
    pipe.poll(None)
    shutil.rmtree(scratch, ignore_errors=True)
    os.killpg(0, signal.SIGKILL)
