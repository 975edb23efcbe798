"""The tab's tables. Cells hold numbers, so that they sort as numbers, and show them formatted."""

import csv
from collections.abc import Iterable, Sequence
from typing import Any

from unhiss.board import analysis
from unhiss.board.records import Entry, Ranking
from unhiss.board.service import Board
from unhiss.board.standings import Standing
from unhiss.board.tables import scored_from, submitted_by
from unhiss.paths import shipped
from unhiss.scoring.metrics import METRICS

Cell = str | tuple[float | None, str]
Table = dict[str, Any]
"""A value for `gr.Dataframe`."""

RANKING_TEXT = ("Scored from", "Trained on", "By", "Id")
_PUBLISHED_TITLES = {"parameters": "Parameters", "gmacs_per_second": "GMAC/s"}
_PUBLISHED_TEXT = {"system": "System", "source": "Reported in", "note": "Note"}


def ranking_table(ranking: Ranking, standings: Sequence[Standing]) -> Table:
    headers = [
        "Rank",
        "Name",
        *(METRICS[name].title for name in ranking.metrics),
        "Parameters",
        *RANKING_TEXT,
    ]
    return _table(headers, (_ranking_row(ranking, standing, len(standings)) for standing in standings))


def queue_table(board: Board, entries: Sequence[Entry]) -> Table:
    rows = ([entry.name, board.describe(entry), submitted_by(entry), entry.id] for entry in entries)
    return _table(["Name", "Status", "By", "Id"], rows)


def groups_table(ranking: Ranking, scores: bytes) -> Table:
    rows: list[list[Cell]] = []
    for grouping, labels in ranking.groups.items():
        columns = {name: analysis.by_group(ranking, scores, grouping, name) for name in ranking.metrics}
        for label in columns[ranking.metrics[0]]:
            cells = [
                _score(name, (found := each[label]).mean, (found.low, found.high))
                for name, each in columns.items()
            ]
            count = labels.count(label)
            rows.append([f"{label} dB" if grouping == "SNR" else label, (count, str(count)), *cells])
    return _table(["Condition", "Files", *(METRICS[name].title for name in ranking.metrics)], rows)


def comparison_table(ranking: Ranking, first: tuple[Entry, bytes], second: tuple[Entry, bytes]) -> Table:
    rows: list[list[Cell]] = []
    for name, found in analysis.compare(ranking, first[1], second[1]).items():
        places = METRICS[name].decimals
        means = [_score(name, (entry.summary or {})["mean"][name]) for entry, _ in (first, second)]
        better = "tied" if found.is_tie else (first if found.mean > 0 else second)[0].name
        interval = (found.low, f"{found.low:+.{places}f} to {found.high:+.{places}f}")
        difference = (found.mean, f"{found.mean:+.{places}f}")
        rows.append(
            [
                METRICS[name].title,
                *means,
                difference,
                interval,
                (found.p_value, f"{found.p_value:.3f}"),
                better,
            ]
        )
    return _table(["Metric", "First", "Second", "Difference", "95% interval", "p", "Better"], rows)


def published_sets() -> list[str]:
    return list(dict.fromkeys(row["test_set"] for row in _published()))


def published_table(test_set: str) -> Table:
    rows = [row for row in _published() if row["test_set"] == test_set]
    keys = [key for key in rows[0] if key != "test_set" and any(row[key] for row in rows)]
    titles = {name: metric.title for name, metric in METRICS.items()} | _PUBLISHED_TITLES | _PUBLISHED_TEXT

    def cell(key: str, text: str) -> Cell:
        if key in _PUBLISHED_TEXT:
            return text
        return (float(text), f"{int(text):,}" if key == "parameters" else text) if text else (None, "")

    headers = [titles.get(key, key.upper()) for key in keys]
    return _table(headers, ([cell(key, row[key]) for key in keys] for row in rows))


def _published() -> list[dict[str, str]]:
    with shipped("eval/published.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def _ranking_row(ranking: Ranking, standing: Standing, count: int) -> list[Cell]:
    entry, summary = standing.entry, standing.entry.summary or {}
    rank = (
        (standing.rank, f"{'=' * standing.tied}{standing.rank}") if standing.rank else (count + 1, "flagged")
    )
    scores = [_score(name, summary["mean"][name], summary["interval"].get(name)) for name in ranking.metrics]
    parameters = (summary["efficiency"] or {}).get("parameters")
    size = (parameters, "" if parameters is None else f"{parameters:,}")
    return [
        rank,
        entry.name,
        *scores,
        size,
        scored_from(entry),
        entry.trained_on or "not stated",
        submitted_by(entry),
        entry.id,
    ]


def _score(metric: str, mean: float, interval: Sequence[float] | None = None) -> Cell:
    places = METRICS[metric].decimals
    margin = f" ±{(interval[1] - interval[0]) / 2:.{places}f}" if interval else ""
    return mean, f"{mean:.{places}f}{margin}"


def _table(headers: list[str], rows: Iterable[Sequence[Cell]]) -> Table:
    cells = [[(cell, cell) if isinstance(cell, str) else cell for cell in row] for row in rows]
    shown = [[text for _, text in row] for row in cells]
    return {
        "headers": headers,
        "data": [[value for value, _ in row] for row in cells],
        "metadata": {"display_value": shown},
    }
