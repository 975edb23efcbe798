"""The process that takes jobs from the store and has them scored."""

import logging
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

from unhiss.board import suites
from unhiss.board.child import Outcome, supervise
from unhiss.board.records import Ranking
from unhiss.board.settings import Limits
from unhiss.board.store import entries, jobs
from unhiss.board.store.database import Database, StoreUnavailableError
from unhiss.board.task import ScoringTask
from unhiss.scoring.suites import load_suite

IDLE_SECONDS = 1.0
POSTPONE_SECONDS = 300.0
log = logging.getLogger(__name__)


class _Heartbeat:
    """Renews a lease from its own thread, so that a slow download or start does not pass for a death."""

    def __init__(self, database: Database, job: jobs.Job, lease_seconds: float) -> None:
        self._held, self._progress, self._ended = True, 0.0, threading.Event()
        self._thread = threading.Thread(target=self._beat, args=(database, job, lease_seconds), daemon=True)

    def __enter__(self) -> None:
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._thread.join()

    def still_wanted(self, progress: float) -> bool:
        self._progress = progress
        return self._held

    def _beat(self, database: Database, job: jobs.Job, lease_seconds: float) -> None:
        while self._held and not self._ended.wait(min(1.0, lease_seconds / 5)):
            # The work goes on through an outage. If the lease has gone meanwhile, the next beat says so.
            with suppress(StoreUnavailableError):
                self._held = jobs.heartbeat(database, job, self._progress, lease_seconds)


class Worker:
    def __init__(self, database: Database, limits: Limits) -> None:
        self.database = database
        self.limits = limits
        self.suite = suites.configured_suite()
        self.own_ranking = (
            suites.ranking_id(load_suite(self.suite).info) if isinstance(self.suite, Path) else None
        )
        self._postponed_until: dict[str, float] = {}
        self._next_probe = 0.0

    def run(self, *, once: bool = False) -> None:
        """With `once`, returns when nothing is left that this worker can score."""
        while True:
            try:
                if self.score_next():
                    continue
            except StoreUnavailableError as error:
                if once:
                    raise
                log.warning("%s", error)
                time.sleep(5 * IDLE_SECONDS)
            if once:
                return
            time.sleep(IDLE_SECONDS)

    def score_next(self) -> bool:
        """False if there was nothing to do."""
        rankings = {ranking.id: ranking for ranking in entries.list_rankings(self.database)}
        self._probe_hub(list(rankings.values()))
        servable = [id for id, ranking in rankings.items() if self._can_score(ranking)]
        job = jobs.claim(self.database, servable, self.limits.lease_seconds)
        if job is None:
            return False
        ranking = rankings[job.entry.ranking]
        log.info("Scoring %s (%s) on %s", job.entry.name, job.entry.id, ranking.title)
        try:
            outcome = self._score(job, ranking)
        except (OSError, EOFError) as error:
            log.warning("%s", error)
            outcome = Outcome("retry", "the worker could not start it")
        except KeyboardInterrupt:
            jobs.release(self.database, job)
            raise
        self._record(job, ranking, outcome)
        return True

    def _can_score(self, ranking: Ranking) -> bool:
        has_suite = ranking.id == self.own_ranking or suites.is_current(ranking)
        return has_suite and time.monotonic() >= self._postponed_until.get(ranking.id, 0)

    def _probe_hub(self, rankings: list[Ranking]) -> None:
        """Lets the page say that the Hub is out of reach before anybody has submitted."""
        main = next((each for each in rankings if each.suite == self.suite and self._can_score(each)), None)
        if main and time.monotonic() >= self._next_probe:
            self._next_probe = time.monotonic() + POSTPONE_SECONDS
            self._set_notice(main, suites.hub_fault(self.suite))

    def _set_notice(self, ranking: Ranking, notice: str | None) -> None:
        entries.set_notice(self.database, ranking.id, notice)
        if notice:
            self._postponed_until[ranking.id] = time.monotonic() + POSTPONE_SECONDS
        if notice and notice != ranking.notice:
            log.warning("Jobs on %s must wait: %s", ranking.title, notice)

    def _score(self, job: jobs.Job, ranking: Ranking) -> Outcome:
        heartbeat = _Heartbeat(self.database, job, self.limits.lease_seconds)
        with heartbeat, tempfile.TemporaryDirectory(prefix="unhiss-job-") as scratch:
            suite = self.suite if ranking.id == self.own_ranking else ranking.suite
            task = ScoringTask(job.entry, ranking, suite, Path(scratch))
            jobs.save_upload(self.database, job, task.upload)
            return supervise(task, Path(scratch), self.limits, heartbeat.still_wanted)

    def _record(self, job: jobs.Job, ranking: Ranking, outcome: Outcome) -> None:
        label = f"{job.entry.name} ({job.entry.id})"
        if outcome.kind == "done" and jobs.finish(self.database, job, outcome.value):
            self._set_notice(ranking, None)
            log.info("Scored %s: PESQ %.3f", label, outcome.value.summary["mean"]["pesq"])
        elif outcome.kind == "failed" and jobs.fail(self.database, job, outcome.value):
            log.info("Failed %s: %s", label, outcome.value)
        elif outcome.kind == "retry":
            jobs.retry(self.database, job, outcome.value)
            log.warning("Lost a try at %s: %s", label, outcome.value)
        elif outcome.kind == "postponed":
            jobs.release(self.database, job)
            self._set_notice(ranking, outcome.value)
        else:
            log.info("Dropped %s, which was withdrawn or given to another worker", label)
