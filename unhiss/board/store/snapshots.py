"""A board as one SQLite file without its uploads, whichever database it lives in.

A snapshot is opened like any database, so migrations bring an old backup up to date too.
"""

from collections.abc import Callable, Collection
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sa

from unhiss.board.records import SHIPPED
from unhiss.board.store import uploads
from unhiss.board.store.database import Database, mark_changed
from unhiss.board.store.schema import entries, rankings, standing, state, waiting
from unhiss.errors import UnhissError

# Where a snapshot and the board disagree about an entry, the one that has got further is right.
_STAGE = {"queued": 0, "running": 0, "failed": 1, "done": 2, "withdrawn": 3}


@dataclass(frozen=True)
class Exported:
    revision: int
    uploads: set[str]


def export(database: Database, snapshot: Path, upload_folder: Path, skip: Collection[str]) -> Exported:
    """Writes the snapshot and, from the same instant, every upload that is not in `skip`."""
    with closing(Database.at(snapshot)) as copy, database.reading() as source, copy.writing() as target:
        for table in (rankings, entries):
            if rows := [row._asdict() for row in source.execute(table.select())]:
                target.execute(table.insert(), rows)
        kept = uploads.kept(source)
        for submission in kept.difference(skip):
            uploads.read(source, submission, upload_folder / submission)
        return Exported(source.execute(sa.select(state.c.revision)).scalar_one(), kept)


def merge(database: Database, snapshot: Path, fetch_upload: Callable[[str], Path | None]) -> None:
    """Adds what the snapshot knows and the board does not. Nothing on the board is lost."""
    # SQLite would take an empty file for an empty board.
    if snapshot.stat().st_size == 0:
        raise UnhissError(f"the backup's {snapshot.name} is empty")
    with closing(Database.at(snapshot)) as copy, copy.reading() as source:
        saved_rankings = source.execute(rankings.select()).all()
        saved_entries = source.execute(entries.select()).all()
    with database.reading() as connection:
        news = _news(connection, saved_entries)
    # Downloads come first, so that no other writer waits for them.
    needed = {row.id for row in news if _STAGE[row.status] == 0 and row.kind != "baseline"}
    files = {submission: fetch_upload(submission) for submission in needed}
    with database.writing() as connection:
        _merge_rankings(connection, saved_rankings)
        for row in _news(connection, news):
            connection.execute(entries.delete().filter_by(id=row.id, ranking=row.ranking))
            connection.execute(entries.insert(), row._asdict())
        for submission in needed - uploads.kept(connection):
            if file := files[submission]:
                uploads.write(connection, submission, file)
            else:
                _fail(
                    connection, sa.and_(entries.c.id == submission, waiting), "its file was not in the backup"
                )
        _fail_repeats(connection)
        uploads.drop_unneeded(connection)
        mark_changed(connection)


def _news(connection: sa.Connection, saved: Collection[sa.Row]) -> list[sa.Row]:
    here = connection.execute(sa.select(entries.c.id, entries.c.ranking, entries.c.status))
    stages = {(row.id, row.ranking): _STAGE[row.status] for row in here}
    return [row for row in saved if _STAGE[row.status] > stages.get((row.id, row.ranking), -1)]


def _merge_rankings(connection: sa.Connection, saved: Collection[sa.Row]) -> None:
    here = dict(connection.execute(sa.select(rankings.c.id, rankings.c.unprocessed)).all())
    for row in saved:
        values = row._asdict() | {"notice": None}
        if row.id not in here:
            connection.execute(rankings.insert(), values)
        elif here[row.id] is None:
            connection.execute(rankings.update().filter_by(id=row.id), values)


def _fail_repeats(connection: sa.Connection) -> None:
    """While the backup was out of reach, somebody may have submitted again what it held."""
    first: dict[tuple[str, str], sa.Row] = {}
    columns = entries.c["id", "ranking", "name", "fingerprint"]
    query = sa.select(*columns).where(standing, entries.c.account != SHIPPED).order_by(entries.c.submitted_at)
    for row in connection.execute(query).all():
        if (original := first.setdefault((row.ranking, row.fingerprint), row)) is not row:
            which = sa.and_(entries.c.id == row.id, entries.c.ranking == row.ranking)
            _fail(connection, which, f"it was already on the board, as “{original.name}”")


def _fail(connection: sa.Connection, which: sa.ColumnElement[bool], reason: str) -> None:
    failed = {"status": "failed", "reason": reason, "lease": None, "summary": None, "scores": None}
    connection.execute(entries.update().where(which).values(failed))
