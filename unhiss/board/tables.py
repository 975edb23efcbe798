"""A ranking as rows, for the page, the terminal and exports."""

import csv
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from unhiss.board.records import SHIPPED, Entry, Ranking
from unhiss.board.service import Board
from unhiss.board.standings import Standing, families_of
from unhiss.files import replacing
from unhiss.scoring.formats import spreadsheet_text

Row = dict[str, Any]


def ranking_rows(board: Board, ranking: Ranking) -> list[Row]:
    """The ranked entries in order, then the flagged, the waiting and the failed, which have no rank."""
    standings = board.standings(ranking.id)
    scored = {standing.entry.id for standing in standings}
    others = [entry for entry in board.entries(ranking=ranking.id, scored=False) if entry.id not in scored]
    unranked = [Standing(entry, None, False, None, {}) for entry in others]
    return [row_of(ranking, standing) for standing in standings + unranked]


def row_of(ranking: Ranking, standing: Standing) -> Row:
    entry = standing.entry
    return {
        "id": entry.id,
        "name": entry.name,
        "status": entry.status,
        "rank": standing.rank,
        "tied": standing.tied,
        "mean_rank": standing.mean_rank,
        "families": standing.families,
        "mean": {},
        "interval": {},
        **(entry.summary or {}),
        "reason": entry.reason,
        "scored_from": scored_from(entry),
        "source": entry.source,
        "trained_on": entry.trained_on,
        "submitted_by": submitted_by(entry),
        "submitted_at": datetime.fromtimestamp(entry.submitted_at, UTC).isoformat(timespec="seconds"),
        "suite": ranking.suite,
        "suite_version": ranking.suite_version,
        "scorer_version": ranking.scorer_version,
    }


def scored_from(entry: Entry) -> str:
    return "audio given" if entry.kind == "audio" else "model run"


def submitted_by(entry: Entry) -> str:
    kind, _, who = entry.account.partition(":")
    return {"hub": f"@{who}", "address": "visitor", SHIPPED: "unhiss"}.get(kind, kind)


def write_csv(path: Path, ranking: Ranking, rows: Sequence[Row]) -> None:
    first = ["rank", "tied", "name", "status", "mean_rank"]
    last = ["scored_from", "trained_on", "submitted_by", "submitted_at", "source", "flag", "reason", "id"]
    last += ["suite", "suite_version", "scorer_version", "data_sha256"]
    costs = ["parameters", "macs_per_second", "real_time_factor", "hardware"]
    settings = ["weights_sha256", "steps", "seed"]
    bounds = [name + end for name in ranking.metrics for end in ("", "_low", "_high")]
    # The mark at the start tells Excel that this is UTF-8.
    with replacing(path) as partial, partial.open("w", encoding="utf-8-sig", newline="") as file:
        columns = [*first, *families_of(ranking), *bounds, *costs, *last, *settings]
        writer = csv.DictWriter(file, columns, extrasaction="ignore", quoting=csv.QUOTE_NONNUMERIC)
        writer.writeheader()
        for row in rows:
            flat = row | row["families"] | row["mean"] | (row.get("efficiency") or {}) | row.get("system", {})
            flat["source"] = row["source"]
            for name, (low, high) in row["interval"].items():
                flat |= {f"{name}_low": low, f"{name}_high": high}
            writer.writerow(
                {key: spreadsheet_text(cell) if isinstance(cell, str) else cell for key, cell in flat.items()}
            )
