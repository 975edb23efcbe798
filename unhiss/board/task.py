"""What a job's child process does: the same `evaluate` as `unhiss eval`, on a submitted file."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from unhiss.board import suites
from unhiss.board.archive import unpack_archive
from unhiss.board.child import Postponed
from unhiss.board.records import Entry, Ranking, Result
from unhiss.cores import available_cores
from unhiss.enhancers.base import Enhancer
from unhiss.enhancers.catalogue import from_checkpoint, load_enhancer
from unhiss.errors import UnhissError
from unhiss.scoring.download import HubUnavailable
from unhiss.scoring.pool import ScoringPool
from unhiss.scoring.runner import evaluate
from unhiss.scoring.suites import load_suite


class _InProcess(ScoringPool):
    workers = 1

    def __init__(self) -> None:
        """Starts no processes."""

    def run[T](self, tasks: Iterable[Callable[[], T]]) -> Iterator[T | None]:
        return (task() for task in tasks)


@dataclass(frozen=True)
class ScoringTask:
    entry: Entry
    ranking: Ranking
    suite: str | Path
    scratch: Path

    @property
    def upload(self) -> Path:
        return self.scratch / "upload"

    def __call__(self, progress: Callable[[int, int], None]) -> Result:
        with _postponing("a worker cannot read the suite"):
            suite = load_suite(self.suite)
        if suites.ranking_id(suite.info) != self.ranking.id:
            raise Postponed("a worker's copy of the suite has other files")
        system = self._system()
        # On one core a pool only costs time and memory. After a crash, it confines the next to one file.
        pool = _InProcess() if available_cores() == 1 and self.entry.attempts == 1 else None
        with _postponing("a worker cannot score the suite"):
            report = evaluate(
                system, suite, metrics=self.ranking.metrics, pool=pool, progress=progress, resume=True
            )
        result = suites.make_result(self.ranking, report)
        if not suites.same_data(self.ranking, result):
            raise Postponed(
                "a worker's copy of the suite has other audio than the entries before were scored on"
            )
        return result

    def _system(self) -> Enhancer | Path:
        if self.entry.kind == "audio":
            folder = self.scratch / self.entry.id
            unpack_archive(self.upload, self.ranking, folder)
            return folder
        if self.entry.kind == "baseline":
            return load_enhancer(self.entry.source)
        from unhiss.mamba.backend import default_device

        with _postponing("a worker lacks the device that it was told to use"):
            default_device()
        return from_checkpoint(self.upload, "the upload", self.entry.name)


@contextmanager
def _postponing(public_reason: str) -> Iterator[None]:
    """The cause may name a private suite's files, so only the worker's log gets it."""
    try:
        yield
    except HubUnavailable as error:
        raise Postponed(str(error)) from None
    except UnhissError as error:
        print(f"worker: {error}", file=sys.stderr)
        raise Postponed(public_reason) from None
