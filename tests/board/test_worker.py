import json
import shutil
import subprocess
import sys
from functools import partial

import psutil
import pytest
import soundfile

from tests.board import tasks
from tests.board.helpers import COMMAND, audio_zip, wait_until, write_suite
from unhiss.board.child import supervise
from unhiss.board.service import open_board
from unhiss.board.settings import Limits
from unhiss.board.worker import Worker
from unhiss.cli import main
from unhiss.paths import shipped


def work(board):
    Worker(board.database, board.limits).run(once=True)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("task", "limits", "kind", "reason"),
    [
        (tasks.hang, Limits(stall_seconds=0.3), "retry", "no progress for 0.3 seconds"),
        (tasks.dawdle, Limits(job_minutes=0.01), "failed", "limit of 0.01 minutes"),
        (tasks.hoard, Limits(job_memory_mb=500), "failed", "limit of 500 MB"),
        (tasks.mention_a_path, Limits(), "retry", "scoring stopped with FileNotFoundError"),
    ],
)
def test_a_job_that_misbehaves_is_stopped(wipe, tmp_path, task, limits, kind, reason):
    outcome = supervise(task, tmp_path, limits, lambda _: True)
    assert outcome.kind == kind and reason in outcome.value and "private" not in outcome.value


def test_a_crash_leaves_no_process_and_a_withdrawal_stops_the_work(wipe, tmp_path):
    outcome = supervise(
        partial(tasks.crash_leaving_a_process, tmp_path / "pid"), tmp_path, Limits(), lambda _: True
    )
    assert (outcome.kind, outcome.value) == ("retry", "the scoring process crashed")
    pid = int((tmp_path / "pid").read_text())
    wait_until(lambda: not psutil.pid_exists(pid) or is_gone(psutil.Process(pid)), 30)
    assert supervise(tasks.dawdle, tmp_path, Limits(), lambda progress: progress < 0.25).kind == "abandoned"


def test_audio_is_scored_as_eval_scores_it_and_a_copy_of_the_references_is_flagged(
    each_database, board, suite, tmp_path
):
    honest = audio_zip(suite)
    ids = [board.submit(path, "entry").id for path in (honest, audio_zip(suite, noise_left=0))]
    shutil.unpack_archive(honest, tmp_path / "outputs")
    honest.unlink()
    work(board)
    command = [
        "eval",
        "--enhanced",
        tmp_path / "outputs",
        "--data",
        suite,
        "--json",
        tmp_path / "report.json",
    ]
    assert main(list(map(str, command))) == 0
    report = json.loads((tmp_path / "report.json").read_text())
    first, second = board.standings(board.rankings()[0].id)
    assert [first.entry.id, second.entry.id] == ids
    assert {
        key: first.entry.summary[key] for key in ("mean", "interval", "data_sha256")
    }.items() <= report.items()
    assert (first.rank, second.rank, second.entry.flag) == (1, None, "3 of 3 files match the clean audio")
    known = repr([board.rankings(), board.entries()])
    assert "secret sentence" not in known and str(suite) not in known


def test_a_job_waits_for_a_worker_that_has_the_right_copy_of_the_suite(board, suite, tmp_path, monkeypatch):
    board.submit("wiener", "first")
    work(board)
    id = board.submit("logmmse", "second").id
    for folder, status, notice in [
        (write_suite(tmp_path / "another"), "queued", None),
        (write_suite(tmp_path / "noisier" / suite.name, noise=0.04), "queued", "has other audio"),
        (shutil.copytree(suite, tmp_path / "elsewhere" / suite.name), "done", None),
    ]:
        monkeypatch.setenv("UNHISS_SUITE", str(folder))
        work(board)
        assert board.entries(id=id)[0].status == status
        assert notice in board.notice() if notice else board.notice() is None
    assert board.entries(id=id)[0].attempts == 1


def test_a_silent_reference_is_left_out_for_audio_and_models_alike(suite):
    soundfile.write(suite / "clean/take1.wav", [0.0] * 20_000, 16_000)
    with open_board() as board:
        board.submit(audio_zip(suite), "audio")
        board.submit("wiener", "model")
        work(board)
        assert [each.entry.summary["count"] for each in board.standings(board.rankings()[0].id)] == [2, 2]


def test_without_the_hub_the_bundled_suite_is_scored_at_once_and_the_main_one_waits(
    wipe, hub, make_checkpoint, tmp_path, capsys
):
    hub.down = True
    assert main(["submit", str(make_checkpoint()), "--name", "Tiny"]) == 0
    token = capsys.readouterr().out.split()[-1]
    worker = [sys.executable, shipped("leaderboard/worker.py"), "--once"]
    assert "Warning" not in subprocess.run(worker, check=True, capture_output=True, text=True).stderr
    assert main(["board", "--json", str(tmp_path / "rows.json")]) == 0
    assert "the Hub cannot be reached" in capsys.readouterr().err
    (row,) = (row for row in json.loads((tmp_path / "rows.json").read_text()) if row["name"] == "Tiny")
    assert (row["suite"], row["status"], row["scored_from"]) == ("synthetic", "done", "model run")
    assert main(["submit", "--status", token]) == 0
    waiting, done = capsys.readouterr().out.splitlines()
    assert "number 1 in the queue; it must wait" in waiting and "done: PESQ" in done


def test_a_local_copy_of_a_suite_shares_its_ranking(wipe, tmp_path, monkeypatch):
    monkeypatch.setenv(
        "UNHISS_SUITE", str(shutil.copytree(shipped("eval/suites/synthetic"), tmp_path / "mine"))
    )
    with open_board() as board:
        (ranking,) = board.open_rankings()
        assert ranking.suite == "synthetic" and board.results(ranking, ["wiener"])


def test_a_worker_told_to_stop_hands_its_job_back(board, make_checkpoint):
    id = board.submit(make_checkpoint(steps=100), "slow").id
    with subprocess.Popen([*COMMAND, "worker"]) as worker:
        wait_until(
            lambda: board.entries(id=id)[0].status == "running" and psutil.Process(worker.pid).children()
        )
        family = psutil.Process(worker.pid).children(recursive=True)
        worker.terminate()
    assert worker.returncode == 0
    assert (board.entries(id=id)[0].status, board.entries(id=id)[0].attempts) == ("queued", 0)
    wait_until(lambda: all(map(is_gone, family)), 120)
