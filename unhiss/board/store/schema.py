"""The tables as they are now. Any change needs a migration."""

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

metadata = MetaData()

# One row.
state = Table(
    "board_state",
    metadata,
    Column("revision", Integer, nullable=False),
    Column("shipped_digest", Text),
    Column("backup_revision", Integer),
    Column("backup_version", Text),
)

rankings = Table(
    "rankings",
    metadata,
    Column("id", Text, primary_key=True),
    Column("suite", Text, nullable=False),
    Column("suite_version", Text, nullable=False),
    Column("scorer_version", Integer, nullable=False),
    Column("title", Text, nullable=False),
    Column("private", Boolean, nullable=False),
    Column("metrics", JSON, nullable=False),
    Column("file_ids", JSON, nullable=False),
    Column("seconds", JSON, nullable=False),
    Column("groups", JSON, nullable=False),
    Column("unprocessed", LargeBinary),
    Column("notice", Text),
)

# A job and its result share a row, so a job cannot have two.
entries = Table(
    "entries",
    metadata,
    Column("id", Text, primary_key=True),
    Column("ranking", Text, ForeignKey("rankings.id"), primary_key=True),
    Column("name", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("source", Text, nullable=False),
    Column("trained_on", Text, nullable=False),
    Column("fingerprint", Text, nullable=False),
    Column("account", Text, nullable=False),
    Column("token_sha256", Text),
    Column("submitted_at", Double, nullable=False),
    Column("status", Text, nullable=False),
    Column("attempts", Integer, nullable=False, default=0),
    Column("progress", Double, nullable=False, default=0),
    Column("lease", Text),
    Column("lease_expires", Double),
    Column("reason", Text),
    Column("summary", JSON(none_as_null=True)),
    Column("scores", LargeBinary),
    Index("entries_by_status", "status", "submitted_at"),
)

# A submitted file, in parts so that nobody holds all of it in memory. Kept while it has a job to wait for.
uploads = Table(
    "uploads",
    metadata,
    Column("submission", Text, primary_key=True),
    Column("part", Integer, primary_key=True, autoincrement=False),
    Column("data", LargeBinary, nullable=False),
)

waiting = entries.c.status.in_(("queued", "running"))
standing = entries.c.status.in_(("queued", "running", "done"))
