"""Real workers, killed outright at random moments."""

import os
import random
import re
import subprocess
import time
from collections import Counter
from contextlib import suppress

import psutil
import pytest

from tests.board.helpers import COMMAND, RATE, audio_zip, outputs, wait_until, write_suite
from unhiss.audio.decode import load_mono
from unhiss.board.service import open_board
from unhiss.scoring.metrics import score_pair


def scoring_processes(worker):
    """A job's process is the one that leads a process group."""
    found = []
    with suppress(psutil.NoSuchProcess, ProcessLookupError):
        found += [
            each
            for each in psutil.Process(worker.pid).children(recursive=True)
            if os.getpgid(each.pid) == each.pid
        ]
    return found


@pytest.mark.parametrize(
    ("job_count", "worker_count", "kill_count"),
    [(12, 2, 3), pytest.param(200, 4, 50, marks=pytest.mark.on_demand)],
)
def test_every_job_ends_once(each_database, tmp_path, monkeypatch, job_count, worker_count, kill_count):
    suite = write_suite(tmp_path / "tiny", files=2)
    monkeypatch.setenv("UNHISS_SUITE", str(suite))
    monkeypatch.setenv("UNHISS_LEASE_SECONDS", "3")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    chance = random.Random(0)
    with open_board() as board, (tmp_path / "log").open("a") as log:
        shares = [0.1 + 0.8 * index / job_count for index in range(job_count)]
        share_of = {board.submit(audio_zip(suite, share), "job").id: share for share in shares}
        ranking = board.rankings()[0].id

        def start():
            return subprocess.Popen([*COMMAND, "worker", "--cores", "1"], stderr=log)

        def unfinished():
            return sum(entry.waiting for entry in board.entries(ranking=ranking, scored=False))

        workers = [start() for _ in range(worker_count)]
        try:
            for kill in range(kill_count):
                # Spread over the run, and aimed at a worker that has a job if there is one.
                wait_until(lambda kill=kill: unfinished() < job_count * (1 - 0.8 * kill / kill_count))
                time.sleep(chance.uniform(0, 0.1))
                busy = [(worker, child) for worker in workers for child in scoring_processes(worker)]
                worker, child = chance.choice(busy) if busy else (chance.choice(workers), None)
                if child and kill % 3 == 1:
                    with suppress(psutil.NoSuchProcess):
                        child.kill()
                else:
                    worker.kill()
                    worker.wait()
                    workers[workers.index(worker)] = start()
            wait_until(lambda: unfinished() == 0)
            assert [worker.poll() for worker in workers] == [None] * worker_count
        finally:
            for worker in workers:
                worker.terminate()
                worker.wait()
        entries = board.entries(ranking=ranking)

    assert sorted(entry.id for entry in entries) == sorted(share_of)
    accepted = Counter(re.findall(r"Scored job \((\w+)\)", (tmp_path / "log").read_text()))
    clean = {path.stem: load_mono(path, RATE) for path in (suite / "clean").iterdir()}
    for entry in entries:
        if entry.status == "failed":
            assert "tried 3 times" in entry.reason and entry.summary is None and not accepted[entry.id]
        else:
            own = [
                score_pair(clean[name], audio, ["si_sdr"])
                for name, audio in outputs(suite, share_of[entry.id]).items()
            ]
            assert entry.summary["mean"]["si_sdr"] == pytest.approx(
                sum(each["si_sdr"] for each in own) / 2, abs=0.005
            )
            assert accepted[entry.id] <= 1
    print(
        Counter(entry.status for entry in entries),
        "tries lost:",
        sum(entry.attempts - 1 for entry in entries),
    )
