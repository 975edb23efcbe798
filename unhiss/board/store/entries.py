"""Adding, reading and withdrawing entries, and the rankings they stand in."""

import dataclasses
import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path

import sqlalchemy as sa

from unhiss.board.records import OPERATOR, Entry, Ranking, Result, Submission
from unhiss.board.settings import Limits
from unhiss.board.store import uploads
from unhiss.board.store.database import Database, mark_changed, now
from unhiss.board.store.schema import entries, rankings, standing, state, waiting
from unhiss.errors import UnhissError

DAY_SECONDS = 24 * 3600
ENTRY_COLUMNS = [entries.c[field.name] for field in dataclasses.fields(Entry)]
# What stays of a withdrawn entry: enough to count against a rate limit and to overrule a backup.
WITHDRAWN = {
    **dict.fromkeys(("name", "source", "trained_on", "fingerprint"), ""),
    **dict.fromkeys(("token_sha256", "lease", "reason", "summary", "scores")),
    "status": "withdrawn",
}


def list_rankings(database: Database) -> list[Ranking]:
    with database.reading() as connection:
        rows = connection.execute(
            rankings.select().order_by(rankings.c.scorer_version.desc(), rankings.c.title)
        )
        return [Ranking(*(getattr(row, field.name) for field in dataclasses.fields(Ranking))) for row in rows]


def add_ranking(database: Database, ranking: Ranking) -> None:
    with database.writing() as connection:
        _add_ranking(connection, ranking)


def set_notice(database: Database, ranking: str, notice: str | None) -> None:
    with database.writing() as connection:
        connection.execute(rankings.update().where(rankings.c.id == ranking).values(notice=notice))


def list_entries(database: Database, ranking: str | None, id: str | None, with_scored: bool) -> list[Entry]:
    """Oldest first, without the withdrawn."""
    hidden = ["withdrawn"] if with_scored else ["withdrawn", "done"]
    wanted = {key: value for key, value in (("ranking", ranking), ("id", id)) if value is not None}
    query = sa.select(*ENTRY_COLUMNS).where(entries.c.status.not_in(hidden)).filter_by(**wanted)
    with database.reading() as connection:
        return [
            Entry(*row) for row in connection.execute(query.order_by(entries.c.submitted_at, entries.c.id))
        ]


def list_results(
    database: Database, ranking: str, ids: Sequence[str] | None = None
) -> list[tuple[Entry, bytes]]:
    """The scored entries, oldest first, each with its per-file scores."""
    query = sa.select(*ENTRY_COLUMNS, entries.c.scores).filter_by(ranking=ranking, status="done")
    query = query if ids is None else query.where(entries.c.id.in_(ids))
    with database.reading() as connection:
        rows = connection.execute(query.order_by(entries.c.submitted_at, entries.c.id))
        return [(Entry(*row[:-1]), row[-1]) for row in rows]


def find_by_token(database: Database, token: str) -> str | None:
    with database.reading() as connection:
        return connection.scalar(sa.select(entries.c.id).filter_by(token_sha256=_digest(token)).limit(1))


def check_room(database: Database, account: str, limits: Limits) -> None:
    """Refuses a flood before its files are looked at."""
    with database.reading() as connection:
        _check_room(connection, account, limits, size=0)


def add_submission(
    database: Database,
    submission: Submission,
    targets: Sequence[str],
    upload: Path | None,
    token: str,
    limits: Limits,
) -> None:
    """Queues it in each of the target rankings that does not have it yet."""
    twins = sa.select(entries.c.ranking, entries.c.name).where(standing)
    with database.writing() as connection:
        taken = dict(connection.execute(twins.filter_by(fingerprint=submission.fingerprint)).all())
        if all(target in taken for target in targets):
            what = "audio is" if submission.kind == "audio" else "model is"
            raise UnhissError(f"this {what} already on the board, as “{taken[targets[0]]}”")
        _check_room(connection, submission.account, limits, upload.stat().st_size if upload else 0)
        shared = dataclasses.asdict(submission) | {
            "token_sha256": _digest(token),
            "status": "queued",
            "submitted_at": now(connection),
        }
        connection.execute(entries.insert(), [shared | {"ranking": id} for id in targets if id not in taken])
        if upload:
            uploads.write(connection, submission.id, upload)
        mark_changed(connection)


def put_results(
    database: Database, results: Iterable[tuple[Ranking, Submission, Result]], digest: str
) -> None:
    """Enters results that were scored elsewhere, in place of their earlier versions."""
    with database.writing() as connection:
        for ranking, submission, result in results:
            _add_ranking(connection, ranking)
            set_reference(connection, ranking.id, result)
            same = sa.and_(entries.c.id == submission.id, entries.c.ranking == ranking.id)
            if connection.scalar(sa.select(entries.c.status).where(same)) != "withdrawn":
                connection.execute(entries.delete().where(same))
                row = dataclasses.asdict(submission) | {
                    "ranking": ranking.id,
                    "submitted_at": now(connection),
                }
                connection.execute(entries.insert(), row | scored(result))
        connection.execute(state.update().values(shipped_digest=digest))
        mark_changed(connection)


def withdraw(database: Database, submission: str) -> str:
    """Takes the submission out of every ranking and deletes its file. Returns the name that it had."""
    present = sa.and_(entries.c.id == submission, entries.c.status != "withdrawn")
    with database.writing() as connection:
        name = connection.scalar(sa.select(entries.c.name).where(present).limit(1))
        if name is None:
            raise UnhissError(f"the board has no entry with the id {submission!r}")
        connection.execute(entries.update().where(present).values(WITHDRAWN))
        uploads.drop_unneeded(connection)
        mark_changed(connection)
    return name


def scored(result: Result) -> dict[str, object]:
    return {
        "status": "done",
        "progress": 1.0,
        "reason": None,
        "summary": result.summary,
        "scores": result.scores,
    }


def set_reference(connection: sa.Connection, ranking: str, result: Result) -> None:
    """A ranking's first result brings the unprocessed scores that later ones are checked against."""
    first = rankings.update().where(rankings.c.id == ranking, rankings.c.unprocessed.is_(None))
    connection.execute(first.values(unprocessed=result.unprocessed, groups=result.groups))


def _add_ranking(connection: sa.Connection, ranking: Ranking) -> None:
    if connection.scalar(sa.select(rankings.c.id).filter_by(id=ranking.id)) is None:
        connection.execute(rankings.insert(), dataclasses.asdict(ranking))
        mark_changed(connection)


def _check_room(connection: sa.Connection, account: str, limits: Limits, size: int) -> None:
    count = sa.select(sa.func.count(entries.c.id.distinct()))
    today = count.where(entries.c.account == account, entries.c.submitted_at > now(connection) - DAY_SECONDS)
    if account != OPERATOR and connection.execute(today).scalar_one() >= limits.daily_submissions:
        raise UnhissError(f"you have reached the limit of {limits.daily_submissions} submissions in 24 hours")
    if connection.execute(count.where(waiting)).scalar_one() >= limits.queue_length:
        raise UnhissError(
            f"the queue is full, with {limits.queue_length} submissions waiting; try again later"
        )
    if uploads.total_bytes(connection) + size > limits.queue_mb * 10**6:
        raise UnhissError(f"the queue is full: it holds {limits.queue_mb:g} MB of files; try again later")


def _digest(token: str) -> str:
    return hashlib.sha256(token.strip().encode(errors="replace")).hexdigest()
