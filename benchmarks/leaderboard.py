"""Times the leaderboard's table and a paired comparison with 1,000 entries of 824 files each.

python benchmarks/leaderboard.py [URL of an empty database]
"""

import os
import sys
import tempfile
import time
from dataclasses import replace

import gradio as gr
import numpy as np

from unhiss.board.records import OPERATOR, Result, Submission, pack
from unhiss.board.service import Board, open_board
from unhiss.board.store import entries
from unhiss.scoring.efficiency import describe_hardware
from unhiss.scoring.statistics import draw_counts
from unhiss.web.leaderboard import tables

ENTRIES = 1000


def fill(board: Board) -> None:
    """Made-up entries, scattered around the Wiener filter's scores."""
    ranking = board.rankings()[0]
    ((model, scores),) = board.results(ranking, ["wiener"])
    base, rng = ranking.unpack(scores), np.random.default_rng(0)
    template = Submission("", "", "checkpoint", "", "made up", "", OPERATOR)

    def made_up(index: int) -> tuple:
        shift = rng.normal(0, 0.3) + rng.normal(0, 0.2, base.shape)
        result = Result(model.summary, pack(base + shift * base.std(axis=1, keepdims=True)), b"", {})
        return (
            ranking,
            replace(template, id=str(index), name=f"Entry {index}", fingerprint=str(index)),
            result,
        )

    count = ENTRIES - len(board.standings(ranking.id))
    entries.put_results(board.database, map(made_up, range(count)), board.database.state().shipped_digest)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(
            UNHISS_HOME=folder, UNHISS_DATABASE_URL="".join(sys.argv[1:]), UNHISS_SUITE="", UNHISS_BACKUP=""
        )
        with open_board() as board:
            if any(entry.account != "shipped" for entry in board.entries()):
                sys.exit("that database is in use; give an empty one")
            fill(board)
            draw_counts.cache_clear()
            ranking, component = board.rankings()[0], gr.Dataframe()

            def table() -> dict:
                return tables.ranking_table(ranking, board.standings(ranking.id))

            def comparison() -> dict:
                return tables.comparison_table(ranking, *board.results(ranking, ["1", "2"]))

            print(f"{board.database.engine.dialect.name} on {describe_hardware()}")
            for title, make in (
                ("table, after a change", table),
                ("table, again", table),
                ("comparison", comparison),
            ):
                wall, cpu = time.perf_counter(), time.process_time()
                component.postprocess(make()).model_dump_json()
                print(
                    f"{title}: {time.perf_counter() - wall:.3f} s ({time.process_time() - cpu:.3f} s of CPU)"
                )


if __name__ == "__main__":
    main()
