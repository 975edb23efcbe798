"""Submitted files, which reach the worker through the database."""

import itertools
from pathlib import Path

import sqlalchemy as sa

from unhiss.board.store.schema import entries, uploads, waiting

PART_BYTES = 4_000_000


def write(connection: sa.Connection, submission: str, source: Path) -> None:
    with source.open("rb") as file:
        for part, data in enumerate(iter(lambda: file.read(PART_BYTES), b"")):
            connection.execute(uploads.insert().values(submission=submission, part=part, data=data))


def read(connection: sa.Connection, submission: str, target: Path) -> None:
    query = sa.select(uploads.c.data).where(uploads.c.submission == submission)
    with target.open("wb") as file:
        for part in itertools.count():
            data = connection.scalar(query.where(uploads.c.part == part))
            if data is None:
                return
            file.write(data)


def kept(connection: sa.Connection) -> set[str]:
    return set(connection.scalars(sa.select(uploads.c.submission).distinct()))


def total_bytes(connection: sa.Connection) -> int:
    return connection.scalar(sa.select(sa.func.sum(sa.func.length(uploads.c.data)))) or 0


def drop_unneeded(connection: sa.Connection) -> None:
    connection.execute(
        uploads.delete().where(uploads.c.submission.not_in(sa.select(entries.c.id).where(waiting)))
    )
