"""`unhiss bench` reaches every interface for real. No test here judges a speed."""

import json

import numpy as np
import pytest
import soundfile

from unhiss.bench.recordings import Case, Recordings
from unhiss.cli import main


def bench(tmp_path, *arguments):
    assert main(["bench", *arguments, "--seconds", "1", "--json", str(tmp_path / "timings.json")]) == 0
    rows = json.loads((tmp_path / "timings.json").read_text())["rows"]
    return {(row["interface"], row["model"]): row["warm"] for row in rows}


def test_each_interface_is_timed_and_the_users_board_is_left_alone(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("UNHISS_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("UNHISS_DATABASE_URL", f"sqlite:///{tmp_path / 'board.db'}")
    found = bench(tmp_path, "wiener", "--through", "all")
    assert [interface for interface, _ in found] == ["library", "command", "page", "eval", "worker"]
    assert all(list(warm) == ["1 s mono 16 kHz", "1 s stereo 48 kHz"] for warm in found.values())
    assert "matmul at" in capsys.readouterr().out
    assert [path.name for path in tmp_path.iterdir()] == ["timings.json"]


def test_the_trainer_is_timed_for_a_model(tmp_path):
    assert list(bench(tmp_path, "semsb", "--through", "trainer")["trainer", "semsb"]) == ["1 s mono 16 kHz"]


def test_a_suite_holds_the_cases_audio_in_distinct_channels(tmp_path):
    recordings, case = Recordings(tmp_path), Case(25, 48_000, 2)
    parts = [soundfile.read(path)[0] for path in sorted((recordings.suite(case) / "noisy").iterdir())]
    whole, rate = soundfile.read(recordings.file(case))
    assert (len(parts), whole.shape, rate) == (3, (1_200_000, 2), 48_000)
    assert np.array_equal(np.concatenate(parts), whole)
    assert not np.array_equal(*whole.T)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["nothing"], "there is no model"), (["wiener", "--data", "nowhere"], "nowhere")],
)
def test_a_mistake_gets_one_line(arguments, message, capsys):
    assert main(["bench", *arguments]) == 1
    assert message in capsys.readouterr().err
