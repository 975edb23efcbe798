"""The first tables. A released migration never changes: databases and backups depend on it."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def _required(kind: type, *names: str) -> list[sa.Column]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _optional(kind: type, *names: str) -> list[sa.Column]:
    return [sa.Column(name, kind) for name in names]


def upgrade() -> None:
    state = op.create_table(
        "board_state",
        *_required(sa.Integer, "revision"),
        *_optional(sa.Integer, "backup_revision"),
        *_optional(sa.Text, "shipped_digest", "backup_version"),
    )
    op.bulk_insert(state, [{"revision": 0}])
    op.create_table(
        "rankings",
        *_required(sa.Text, "id", "suite", "suite_version", "title"),
        *_required(sa.Integer, "scorer_version"),
        *_required(sa.Boolean, "private"),
        *_optional(sa.Text, "notice"),
        *_required(sa.JSON, "metrics", "file_ids", "seconds", "groups"),
        *_optional(sa.LargeBinary, "unprocessed"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "entries",
        *_required(sa.Text, "id", "ranking", "name", "kind", "source", "trained_on", "fingerprint"),
        *_required(sa.Text, "account", "status"),
        *_required(sa.Double, "submitted_at", "progress"),
        *_required(sa.Integer, "attempts"),
        *_optional(sa.Text, "token_sha256", "lease", "reason"),
        *_optional(sa.Double, "lease_expires"),
        *_optional(sa.JSON, "summary"),
        # Last, so that SQLite reads the other columns without passing through this one.
        *_optional(sa.LargeBinary, "scores"),
        sa.PrimaryKeyConstraint("id", "ranking"),
        sa.ForeignKeyConstraint(["ranking"], ["rankings.id"]),
    )
    op.create_index("entries_by_status", "entries", ["status", "submitted_at"])
    op.create_table(
        "uploads",
        *_required(sa.Text, "submission"),
        *_required(sa.Integer, "part"),
        *_required(sa.LargeBinary, "data"),
        sa.PrimaryKeyConstraint("submission", "part"),
    )
