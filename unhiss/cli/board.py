"""Show the leaderboard, export it, or remove an entry."""

import argparse
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from unhiss.files import replacing

if TYPE_CHECKING:
    from unhiss.board.records import Ranking


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--suite", metavar="S", help="the ranking to show (default: the one now being scored)"
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the rows as JSON")
    parser.add_argument("--csv", type=Path, metavar="FILE", help="also write the rows as CSV")
    parser.add_argument("--remove", metavar="ID", help="take this entry out of every ranking")


def run(arguments: argparse.Namespace) -> None:
    from unhiss.board.service import open_board
    from unhiss.board.tables import ranking_rows, write_csv

    with open_board() as board:
        if arguments.remove is not None:
            print(f"Removed “{board.remove(arguments.remove)}”")
            return
        if notice := board.notice():
            print(notice, file=sys.stderr)
        taking = board.open_rankings()
        current = next((each for each in taking if each.notice is None), taking[0])
        ranking = board.ranking(arguments.suite) if arguments.suite else current
        rows = ranking_rows(board, ranking)
        # A suite's name stands for its first ranking, and older ones go by their ids.
        keys = {each.id: each.id for each in board.rankings()}
        keys |= {board.ranking(each.suite).id: each.suite for each in board.rankings()}
        others = [key for id, key in keys.items() if id != ranking.id]
    _show(ranking, rows, others)
    if arguments.json:
        with replacing(arguments.json) as partial:
            partial.write_text(json.dumps(rows, indent=1) + "\n")
    if arguments.csv:
        write_csv(arguments.csv, ranking, rows)


def _show(ranking: Ranking, rows: list[dict[str, Any]], others: list[str]) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    from unhiss.scoring.metrics import METRICS

    shown = ("pesq", "stoi", "si_sdr")
    scores = [Column(METRICS[name].title, justify="right", no_wrap=True) for name in shown]
    name, id = Column("Name", overflow="fold"), Column("Id", no_wrap=True)
    table = Table("Rank", name, *scores, "Status", id, box=None, pad_edge=False)
    for row in rows:
        note = row.get("flag") or row["reason"]
        table.add_row(
            f"{'=' * row['tied']}{row['rank'] or ''}",
            row["name"],
            *(f"{row['mean'][key]:.{METRICS[key].decimals}f}" if row["mean"] else "" for key in shown),
            f"{row['status']}: {note}" if note else row["status"],
            row["id"],
        )
    console = Console(markup=False, emoji=False, highlight=False)
    console.print(ranking.label, table, sep="\n")
    if others:
        console.print(f"Other rankings, for --suite: {', '.join(others)}")
