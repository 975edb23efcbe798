"""The queue. A worker holds a job on a lease, and nothing that it says counts once the lease has gone."""

import secrets
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sa

from unhiss.board.records import Entry, Result
from unhiss.board.store import uploads
from unhiss.board.store.database import Database, mark_changed, now
from unhiss.board.store.entries import ENTRY_COLUMNS, scored, set_reference
from unhiss.board.store.schema import entries, rankings

MAX_ATTEMPTS = 3


@dataclass(frozen=True)
class Job:
    entry: Entry
    lease: str

    @property
    def held(self) -> sa.ColumnElement[bool]:
        return sa.and_(entries.c.status == "running", entries.c.lease == self.lease)


def claim(database: Database, within: Collection[str], lease_seconds: float) -> Job | None:
    """Leases the oldest job in the given rankings, after taking back the jobs of dead workers."""
    oldest = (
        sa.select(entries.c.id, entries.c.ranking)
        .join(rankings)
        .where(entries.c.status == "queued", entries.c.ranking.in_(within))
        # Of one submission's jobs, the quick one comes first.
        .order_by(entries.c.submitted_at, sa.func.json_array_length(rankings.c.file_ids))
        .limit(1)
    )
    lease = secrets.token_hex(16)
    with database.writing() as connection:
        time = now(connection)
        expired = sa.and_(entries.c.status == "running", entries.c.lease_expires < time)
        _retry(connection, expired, "its worker died")
        if (found := connection.execute(oldest).first()) is None:
            return None
        leased = entries.update().filter_by(id=found.id, ranking=found.ranking)
        leased = leased.values(
            status="running", attempts=entries.c.attempts + 1, lease=lease, lease_expires=time + lease_seconds
        )
        mark_changed(connection)
        return Job(Entry(*connection.execute(leased.returning(*ENTRY_COLUMNS)).one()), lease)


def save_upload(database: Database, job: Job, target: Path) -> None:
    with database.reading() as connection:
        uploads.read(connection, job.entry.id, target)


def heartbeat(database: Database, job: Job, progress: float, lease_seconds: float) -> bool:
    """False once the job has been withdrawn or given to another worker."""
    with database.writing() as connection:
        renewal = entries.update().where(job.held)
        renewal = renewal.values(progress=progress, lease_expires=now(connection) + lease_seconds)
        return connection.execute(renewal).rowcount == 1


def finish(database: Database, job: Job, result: Result) -> bool:
    with database.writing() as connection:
        accepted = _end_lease(connection, job.held, **scored(result))
        if accepted:
            set_reference(connection, job.entry.ranking, result)
        return accepted


def fail(database: Database, job: Job, reason: str) -> bool:
    """For a fault that another try would meet again."""
    with database.writing() as connection:
        return _end_lease(connection, job.held, status="failed", reason=reason)


def retry(database: Database, job: Job, reason: str) -> None:
    with database.writing() as connection:
        _retry(connection, job.held, reason)


def release(database: Database, job: Job) -> None:
    """Hands the job back without using up one of its tries."""
    with database.writing() as connection:
        _end_lease(connection, job.held, status="queued", progress=0, attempts=entries.c.attempts - 1)


def place_in_queue(database: Database, entry: Entry) -> int:
    earlier = sa.select(sa.func.count()).where(entries.c.submitted_at < entry.submitted_at)
    with database.reading() as connection:
        same_queue = earlier.where(entries.c.status == "queued", entries.c.ranking == entry.ranking)
        return connection.execute(same_queue).scalar_one() + 1


def _retry(connection: sa.Connection, which: sa.ColumnElement[bool], reason: str) -> None:
    spent = sa.and_(which, entries.c.attempts >= MAX_ATTEMPTS)
    _end_lease(connection, spent, status="failed", reason=f"{reason} (tried {MAX_ATTEMPTS} times)")
    _end_lease(connection, which, status="queued", progress=0, reason=reason)


def _end_lease(connection: sa.Connection, which: sa.ColumnElement[bool], **values: object) -> bool:
    ended = connection.execute(entries.update().where(which).values(lease=None, **values)).rowcount > 0
    if ended:
        uploads.drop_unneeded(connection)
        mark_changed(connection)
    return ended
