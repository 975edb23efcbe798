"""The leaderboard as the page and the commands use it."""

import secrets
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from unhiss.board import backup, intake, shipped_results, suites
from unhiss.board.records import OPERATOR, Entry, Ranking, Submission
from unhiss.board.settings import Limits
from unhiss.board.sources import file_or_hub_id
from unhiss.board.standings import Standing, rank
from unhiss.board.store import entries, jobs
from unhiss.board.store.database import Database
from unhiss.enhancers.catalogue import catalogue, find_weights
from unhiss.errors import UnhissError
from unhiss.scoring.suites import BUNDLED_SUITE, load_suite


@dataclass(frozen=True)
class Receipt:
    id: str
    token: str
    """Shown once. The board keeps only its hash."""


class Board:
    """Safe to share between threads."""

    def __init__(self, database: Database, limits: Limits) -> None:
        self.database = database
        self.limits = limits
        shipped_results.enter(database)
        self.suite = suites.configured_suite()
        # The bundled suite stands in while the Hub is out of reach, and gives a first answer within seconds.
        open_suites = [self.suite, BUNDLED_SUITE] if suites.hub_source(self.suite) else [self.suite]
        self._open_ids = [self._register(suite) for suite in open_suites]
        self._ranked: dict[str, tuple[int, list[Standing]]] = {}
        self._ranking_lock = threading.Lock()

    def rankings(self) -> list[Ranking]:
        """Those that take submissions come first, led by the main one."""
        known = {ranking.id: ranking for ranking in entries.list_rankings(self.database)}
        return [known[id] for id in dict.fromkeys([*self._open_ids, *known])]

    def open_rankings(self) -> list[Ranking]:
        return self.rankings()[: len(self._open_ids)]

    def ranking(self, key: str) -> Ranking:
        """By id, or by its suite's name."""
        rankings = self.rankings()
        for ranking in rankings:
            if key in (ranking.id, ranking.suite):
                return ranking
        raise UnhissError(f"there is no ranking {key!r}, only {', '.join(each.suite for each in rankings)}")

    def notice(self) -> str | None:
        main, *others = self.open_rankings()
        if main.notice is None:
            return None
        meanwhile = f" Models are scored on {others[0].title} at once." if others else ""
        return f"Submissions wait for their {main.title} scores, because {main.notice}.{meanwhile}"

    def submit(
        self, source: Path | str, name: object, trained_on: object = "", account: str = OPERATOR
    ) -> Receipt:
        """Checks and queues a file, or a Hub id given as text. The operator may also name a path or model."""
        name = intake.one_line(name, "the name", intake.MAX_NAME)
        trained_on = intake.one_line(trained_on, "the training data's description", intake.MAX_TRAINED_ON)
        if not name:
            raise UnhissError("an entry needs a name")
        entries.check_room(self.database, account, self.limits)
        receipt = Receipt(secrets.token_hex(5), secrets.token_hex(16))
        with tempfile.TemporaryDirectory() as scratch:
            checked = self._check(source, account, Path(scratch))
            submission = Submission(
                receipt.id, name, checked.kind, checked.source, trained_on, checked.fingerprint, account
            )
            targets = [ranking.id for ranking in checked.rankings]
            entries.add_submission(
                self.database, submission, targets, checked.file, receipt.token, self.limits
            )
        return receipt

    def id_for(self, token: str) -> str:
        id = entries.find_by_token(self.database, token)
        if id is None:
            raise UnhissError("no entry has that token; it may have been withdrawn already")
        return id

    def remove(self, id: str) -> str:
        return entries.withdraw(self.database, id)

    def entries(
        self, *, ranking: str | None = None, id: str | None = None, scored: bool = True
    ) -> list[Entry]:
        return entries.list_entries(self.database, ranking, id, with_scored=scored)

    def results(self, ranking: Ranking, ids: Sequence[str]) -> list[tuple[Entry, bytes]]:
        """Those of the entries that have been scored, in the order asked for, with their per-file scores."""
        found = {result[0].id: result for result in entries.list_results(self.database, ranking.id, ids)}
        return [found[id] for id in ids if id in found]

    def standings(self, ranking_id: str) -> list[Standing]:
        with self._ranking_lock:
            revision = self.database.state().revision
            if self._ranked.get(ranking_id, (None,))[0] != revision:
                results = entries.list_results(self.database, ranking_id)
                self._ranked[ranking_id] = revision, rank(self.ranking(ranking_id), results)
            return self._ranked[ranking_id][1]

    def describe(self, entry: Entry) -> str:
        """Where a job stands, in words."""
        if entry.status == "queued":
            again = f", to be tried again because {entry.reason}" if entry.reason else ""
            return f"number {jobs.place_in_queue(self.database, entry)} in the queue{again}"
        if entry.status == "running":
            return f"being scored, {entry.progress:.0%} done"
        if entry.summary is None:
            return f"failed: {entry.reason}"
        scores = "PESQ {pesq:.3f}, STOI {stoi:.3f}, SI-SDR {si_sdr:.2f} dB".format(**entry.summary["mean"])
        return f"done: {scores}" + (f"; not ranked, because {entry.flag}" if entry.flag else "")

    def progress(self, id: str) -> list[str]:
        """One line for each ranking that a submission is in."""
        mine = {entry.ranking: entry for entry in self.entries(id=id)}
        return [
            f"{ranking.title}: {self.describe(entry)}"
            + (
                f"; it must wait, because {ranking.notice}"
                if ranking.notice and entry.status == "queued"
                else ""
            )
            for ranking in self.rankings()
            if (entry := mine.get(ranking.id))
        ]

    def _check(self, source: Path | str, account: str, scratch: Path) -> intake.Checked:
        rankings, max_bytes = self.open_rankings(), round(self.limits.upload_mb * 1e6)
        if isinstance(source, str) and account == OPERATOR:
            if model := catalogue().get(source):
                if model.is_baseline:
                    return intake.check_baseline(source, rankings)
                source = find_weights(source)
            else:
                source = file_or_hub_id(source)
        if isinstance(source, str):
            return intake.check_hub_id(source, rankings, max_bytes, scratch)
        return intake.check_file(source, rankings, max_bytes)

    def _register(self, suite: str | Path) -> str:
        for ranking in entries.list_rankings(self.database):
            if ranking.suite == suite and suites.is_current(ranking):
                return ranking.id
        loaded = load_suite(suite)
        id = suites.ranking_id(loaded.info)
        if all(ranking.id != id for ranking in entries.list_rankings(self.database)):
            entries.add_ranking(
                self.database, suites.make_ranking(loaded.info, suites.measure_seconds(loaded))
            )
        return id


@contextmanager
def open_board() -> Iterator[Board]:
    """The board that the environment names, restored from its backup and saved to it again."""
    limits, place = Limits.configured(), backup.configured_place()
    with closing(Database.configured()) as database, backup.backed_up(database, place):
        yield Board(database, limits)
