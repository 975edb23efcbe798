"""Opening the database, and its two kinds of transaction."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import alembic.command
import alembic.config
import alembic.util
import sqlalchemy as sa

from unhiss.board.store.schema import state
from unhiss.errors import UnhissError
from unhiss.paths import home

WAIT_SECONDS = 60
# For each dialect: how a reader begins, how a writer begins, and the time in seconds.
_SQL = {
    "sqlite": ("BEGIN", "BEGIN IMMEDIATE", "SELECT (julianday('now') - 2440587.5) * 86400"),
    "postgresql": (
        "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ",
        # The timeout frees the lock if its holder's machine vanishes.
        f"SELECT set_config('idle_in_transaction_session_timeout', '{WAIT_SECONDS // 2}s', true), "
        "pg_advisory_xact_lock(8628477)",
        "SELECT extract(epoch FROM clock_timestamp())",
    ),
}
# Alembic keeps the running migration in a global.
_MIGRATING = threading.Lock()


class StoreUnavailableError(UnhissError):
    """The database did not answer, or could not do the work."""


class Database:
    def __init__(self, url: str | sa.URL) -> None:
        """Opens the database, making it or bringing its tables up to date first."""
        self.engine = _make_engine(url)
        self._begin_read, self._begin_write, _ = _SQL[self.engine.dialect.name]
        config = alembic.config.Config()
        config.set_main_option("script_location", "unhiss.board.store:migrations")
        with _MIGRATING, self.writing() as connection:
            config.attributes["connection"] = connection
            try:
                alembic.command.upgrade(config, "head")
            except alembic.util.CommandError:
                raise UnhissError(f"the database {self} was written by a newer unhiss") from None

    @classmethod
    def configured(cls) -> Database:
        url = os.environ.get("UNHISS_DATABASE_URL")
        return cls(url) if url else cls.at(home() / "board" / "board.sqlite")

    @classmethod
    def at(cls, path: Path) -> Database:
        return cls(sa.URL.create("sqlite", database=str(path)))

    def __str__(self) -> str:
        return str(self.file or self.engine.url.set(query={}).render_as_string(hide_password=True))

    @property
    def file(self) -> Path | None:
        return Path(self.engine.url.database or "") if self.engine.dialect.name == "sqlite" else None

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """One consistent view, which blocks nobody."""
        with self._transaction(self._begin_read) as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """Waits until no other process is writing. Writes are few and short, so one lock serves."""
        with self._transaction(self._begin_write) as connection:
            yield connection

    def state(self) -> sa.Row:
        with self.reading() as connection:
            return connection.execute(sa.select(state)).one()

    def remember(self, **values: object) -> None:
        with self.writing() as connection:
            connection.execute(state.update().values(values))

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sa.Connection]:
        try:
            with self.engine.begin() as connection:
                connection.exec_driver_sql(begin)
                yield connection
        except sa.exc.DBAPIError as error:
            reason = str(error.orig).partition("\n")[0]
            raise StoreUnavailableError(f"the database {self} cannot be used: {reason}") from error


def now(connection: sa.Connection) -> float:
    """The database's clock, since the clocks of workers on other machines may be wrong."""
    return float(connection.exec_driver_sql(_SQL[connection.dialect.name][2]).scalar_one())


def mark_changed(connection: sa.Connection) -> None:
    """Tells the page's cache and the backup that there is news."""
    connection.execute(state.update().values(revision=state.c.revision + 1))


def _make_engine(given: str | sa.URL) -> sa.Engine:
    try:
        url = sa.make_url(given)
    except sa.exc.ArgumentError, ValueError:
        url = sa.URL.create("unknown")
    if url.get_backend_name() in {"postgres", "postgresql"}:
        try:
            return sa.create_engine(
                url.set(drivername="postgresql+psycopg"),
                pool_pre_ping=True,
                connect_args={"connect_timeout": 10},
            )
        except ImportError:
            raise UnhissError('PostgreSQL needs an extra: pip install ".[postgres]"') from None
    if url.get_backend_name() != "sqlite" or url.database in {None, "", ":memory:"}:
        raise UnhissError("UNHISS_DATABASE_URL must be postgresql://user@host/name or sqlite:///file")
    Path(url.database or "").parent.mkdir(parents=True, exist_ok=True)
    engine = sa.create_engine(url, connect_args={"timeout": WAIT_SECONDS, "isolation_level": None})
    sa.event.listen(engine, "connect", _prepare_sqlite)
    return engine


def _prepare_sqlite(connection: Any, _: object) -> None:
    from filelock import FileLock

    connection.execute("PRAGMA foreign_keys = ON")
    if connection.execute("PRAGMA journal_mode").fetchone()[0] != "wal":
        # SQLite does not wait its turn for this one statement, so two first users would collide.
        with FileLock(connection.execute("PRAGMA database_list").fetchone()[2] + ".lock"):
            connection.execute("PRAGMA journal_mode = WAL")
