import csv
import json
from dataclasses import replace

import numpy as np
import pytest

from tests.board.helpers import add_entry, claim
from unhiss.board import analysis, shipped_results, suites
from unhiss.board.service import open_board
from unhiss.board.store import entries, jobs
from unhiss.cli import main
from unhiss.enhancers.catalogue import catalogue, find_weights
from unhiss.enhancers.checkpoint_header import file_sha256
from unhiss.scoring.report import Report, SuiteInfo, compare
from unhiss.scoring.suites import BUNDLED_SUITE, MAIN_SUITE

FILES = 200
# A tenth of the way from the unprocessed to the clean audio, in each metric.
STEP = np.array([[0.26], [0.01], [0.02], [2.7], [3.3], [0.17], [0.26], [0.24]])


@pytest.fixture
def wide(board):
    info = SuiteInfo(name="wide", title="Wide", version=1, size=FILES, ids_sha256="")
    ranking = suites.make_ranking(info, {str(index): 1 for index in range(FILES)})
    entries.add_ranking(board.database, ranking)
    return ranking


def places(board, ranking):
    return [(each.entry.name, each.rank, each.tied) for each in board.standings(ranking.id)]


def scatter(seed):
    noise = np.random.default_rng(seed).standard_normal((8, FILES))
    return STEP * (noise - noise.mean(axis=1, keepdims=True))


def test_perfect_quality_scores_alone_do_not_win(board, wide):
    add_entry(
        board, "gamed", wide, scores=STEP * [[10], [0], [0], [0], [0], [10], [10], [10]] + scatter(0) / 9
    )
    add_entry(board, "honest", wide, scores=STEP + scatter(1) / 9)
    assert places(board, wide) == [("honest", 1, False), ("gamed", 2, False)]


def test_ties_come_from_the_paired_test(board, wide):
    add_entry(board, "best", wide, scores=3 * STEP + scatter(0))
    add_entry(board, "a little worse, by chance", wide, scores=2.98 * STEP + scatter(1))
    add_entry(board, "a little worse on every file", wide, scores=2.96 * STEP + scatter(0))
    add_entry(board, "poor", wide, scores=STEP + scatter(2))
    add_entry(board, "as poor", wide, scores=STEP + scatter(2))
    assert [(rank, tied) for _, rank, tied in places(board, wide)] == [
        (1, True),
        (1, True),
        (3, False),
        (4, True),
        (4, True),
    ]


def test_flagged_failed_and_waiting_entries_have_no_rank(board, wide, tmp_path):
    add_entry(board, "copy", wide, scores=10 * STEP, flag="all files match")
    assert places(board, wide) == [("copy", None, False)]
    add_entry(board, "=1+1", wide, scores=-STEP)
    add_entry(board, "broken", wide)
    jobs.fail(board.database, claim(board, ranking=wide), "it broke")
    add_entry(board, "[bold]later", wide)
    assert (
        main(["board", "--suite", "wide", "--json", str(tmp_path / "j"), "--csv", str(tmp_path / "c")]) == 0
    )
    rows = [
        (row["name"], row["status"], row["rank"], bool(row["mean"]))
        for row in json.loads((tmp_path / "j").read_text())
    ]
    assert rows == [
        ("=1+1", "done", 1, True),
        ("copy", "done", None, True),
        ("broken", "failed", None, False),
        ("[bold]later", "queued", None, False),
    ]
    first = next(csv.DictReader((tmp_path / "c").read_text("utf-8-sig").splitlines()))
    assert (first["name"], float(first["pesq"]), float(first["fidelity"])) == pytest.approx(
        ("'=1+1", 1.74, -10)
    )


def test_each_scorer_version_and_set_of_files_has_its_own_ranking():
    info = SuiteInfo(name=MAIN_SUITE, title="", version=1, size=1, ids_sha256="a")
    changed = [
        info.model_copy(update=change) for change in ({"name": "x"}, {"version": 2}, {"ids_sha256": "b"})
    ]
    assert len({suites.ranking_id(info, 0), *map(suites.ranking_id, [info, *changed])}) == 5
    ranking = suites.make_ranking(info, {})
    assert suites.is_current(ranking) and not suites.is_current(replace(ranking, scorer_version=0))


def test_a_fresh_board_agrees_with_the_shipped_reports(wipe):
    first, second = (
        Report.load_all(shipped_results.results_folder() / MAIN_SUITE / f"{name}.json")[0]
        for name in ("logmmse", "wiener")
    )
    with open_board() as board:
        ranking = board.rankings()[0]
        (entry, ours), (_, theirs) = board.results(ranking, ["logmmse", "wiener"])
    assert (ranking.suite, len(ranking.file_ids), entry.summary["mean"]) == (MAIN_SUITE, 824, first.mean)
    found, expected = analysis.compare(ranking, ours, theirs)["pesq"], compare(first, second)["pesq"]
    assert (found.low, found.high) == pytest.approx((expected.low, expected.high), abs=1e-5)
    for grouping, column in suites.GROUPINGS.items():
        means = {
            label: found.mean for label, found in analysis.by_group(ranking, ours, grouping, "stoi").items()
        }
        expected = {label: summary.mean["stoi"] for label, summary in first.breakdown(column).items()}
        assert means == pytest.approx(expected, abs=1e-5) and list(means) == list(expected)


@pytest.mark.parametrize("suite_name", [MAIN_SUITE, BUNDLED_SUITE])
def test_the_shipped_results_are_of_the_shipped_weights_and_scorer(suite_name):
    """If this fails, run leaderboard/make_results.py for the model."""
    for path in (shipped_results.results_folder() / suite_name).glob("*.json"):
        report, model = Report.load_all(path)[0], catalogue()[path.stem]
        assert report.complete and suites.is_current(
            suites.make_ranking(report.suite, {}, report.scorer_version)
        )
        expected = None if model.is_baseline else file_sha256(find_weights(model.name))
        assert report.system.weights_sha256 == expected, path


def test_a_removed_shipped_entry_stays_away(wipe):
    with open_board() as board:
        board.remove("wpe")
        board.database.remember(shipped_digest="of an earlier release")
    with open_board() as board:
        assert board.entries(id="wpe") == [] and len(board.entries(id="wiener")) == 2
