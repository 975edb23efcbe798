"""Whole runs of `unhiss train` and `unhiss adapt`, on tiny networks."""

import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import torch

from tests.training.runs import TINY, TINY_BRIDGE, history, last_weights, options, train
from unhiss.cli import main
from unhiss.enhancers.checkpoint import load_checkpoint
from unhiss.networks.codec import SpectralNetwork
from unhiss.training.data import Batches


@pytest.fixture(scope="module", autouse=True)
def one_process():
    """Starting a second takes seconds, and patches would not reach it. test_team.py covers that."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="module")
def trained(mixable, tmp_path_factory):
    out = tmp_path_factory.mktemp("trained")
    # So short a run would spend SI-SDR on the perceptual loss.
    assert train(mixable, out, 120, "recipe.losses.perceptual=0") == 0
    return out


def test_training_improves_what_a_listener_hears(trained):
    (entry,) = history(trained)
    assert entry["scores"]["noisy"]["si_sdr"] > entry["unprocessed"]["noisy"]["si_sdr"] + 1
    record = load_checkpoint(trained).training
    assert (record.steps, record.audio_hours * 3600) == (120, pytest.approx(120))
    assert record.hours > 0


def test_init_counts_on_and_a_ruinous_run_keeps_the_good_weights(mixable, trained, tmp_path, capsys):
    assert train(mixable, tmp_path, 4, "recipe.rate=1.0", init=trained / "model.safetensors") == 0
    start, end = history(tmp_path)
    assert (start["steps"], end["steps"]) == (120, 124)
    assert end["merit"] < start["merit"]
    assert "No round beat the starting weights" in capsys.readouterr().err
    assert load_checkpoint(tmp_path).sha256 == load_checkpoint(trained).sha256


def test_a_killed_run_resumes_to_the_very_same_weights(paired, tmp_path):
    def command(out):
        return [
            sys.executable,
            "-m",
            "unhiss",
            "train",
            "musepp",
            *options(paired, out, 60, *TINY, "recipe.steps_per_round=10"),
        ]

    log = tmp_path / "killed/validation.jsonl"
    with subprocess.Popen(command(log.parent)) as process:
        while process.poll() is None and not (log.exists() and log.read_text().count("\n") >= 2):
            time.sleep(0.01)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert (
        "Resuming at step"
        in subprocess.run(command(log.parent), capture_output=True, text=True, check=True).stderr
    )
    subprocess.run(command(tmp_path / "whole"), check=True)
    torch.testing.assert_close(last_weights(log.parent), last_weights(tmp_path / "whole"))


def test_a_run_saved_before_a_setting_existed_resumes(paired, tmp_path):
    assert train(paired, tmp_path, 1) == 0
    state = torch.load(tmp_path / "resume.pt")
    del state["identity"]["config"]["states"]
    torch.save(state, tmp_path / "resume.pt")
    assert train(paired, tmp_path, 2, "network.states=8") == 1
    assert train(paired, tmp_path, 2) == 0
    assert [entry["steps"] for entry in history(tmp_path)] == [1, 2]


def test_a_time_budget_ends_the_run(paired, tmp_path):
    assert main(["train", "musepp", *options(paired, tmp_path, 10**9, *TINY), "--minutes", "0.01"]) == 0
    assert load_checkpoint(tmp_path).training.hours * 60 >= 0.01


def test_patience_ends_a_run_that_no_longer_learns(paired, tmp_path):
    assert (
        train(paired, tmp_path, 100, "recipe.rate=1e-30", "recipe.steps_per_round=1", "recipe.patience=2")
        == 0
    )
    assert len(history(tmp_path)) == 3


def poison(monkeypatch, is_bad):
    healthy = Batches.__getitem__
    monkeypatch.setattr(
        Batches, "__getitem__", lambda self, step: healthy(self, step) * (np.nan if is_bad(step) else 1)
    )


def test_a_bad_step_is_skipped_and_counted(paired, tmp_path, monkeypatch):
    poison(monkeypatch, lambda step: step in (1, 3))
    assert train(paired, tmp_path, 6) == 0
    assert history(tmp_path)[0]["skipped"]["steps"] == 2
    assert last_weights(tmp_path).isfinite().all()


def test_a_run_that_only_skips_stops_and_saves_nothing(paired, tmp_path, monkeypatch, capsys):
    poison(monkeypatch, lambda step: True)
    assert train(paired, tmp_path, 1000, "recipe.steps_per_round=8") == 1
    assert "not finite for 20 steps" in capsys.readouterr().err
    assert not (tmp_path / "model.safetensors").exists()


def test_validation_shows_an_output_that_has_gone_silent(paired, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(SpectralNetwork, "enhance", lambda self, noisy: 0 * noisy)
    train(paired, tmp_path, 1)
    (entry,) = history(tmp_path)
    assert entry["scores"]["noisy"]["stoi"] == 0 < entry["unprocessed"]["noisy"]["stoi"]
    assert "unprocessed" in capsys.readouterr().err


def test_other_weights_are_never_replaced(paired, trained, tmp_path, capsys):
    assert train(paired, trained, 1, "network.bands=24") == 1
    assert "another network" in capsys.readouterr().err
    (tmp_path / "model.safetensors").write_bytes(b"precious")
    assert train(paired, tmp_path, 1) == 1
    assert (tmp_path / "model.safetensors").read_bytes() == b"precious"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("recipe.rat=1", "rat"),
        ("rate=1", "recipe.rate"),
        ("network.head_size=7", "head size"),
        ("recipe.objective=bridge", "cannot train"),
    ],
)
def test_a_wrong_setting_is_named(paired, tmp_path, capsys, change, message):
    assert train(paired, tmp_path, 1, change) == 1
    assert message in capsys.readouterr().err


@pytest.fixture(scope="module")
def pools(mixable, tmp_path_factory):
    out = tmp_path_factory.mktemp("pools")
    assert main(["unpair", "--data", str(mixable), "--out", str(out)]) == 0
    return out


@pytest.mark.parametrize("model", ["amusepp", "musepp", "matse", "semsb", "semsb-paired"])
def test_every_paper_preset_trains_on_pairs_laid_out_as_voicebank_demand(model, paired, tmp_path):
    smaller = {
        "matse": ["network.width=16", "network.blocks=1"],
        "semsb": [*TINY_BRIDGE, "network.steps=2", "recipe.simulation_steps=2"],
    }.get(model.removesuffix("-paired"), ["network.depths=[1,1,1]"])
    run = options(paired, tmp_path, 4, "recipe.batch=2", "recipe.crop=8000", *smaller)
    assert main(["train", model, "--preset", "paper", *run]) == 0
    assert load_checkpoint(tmp_path).training.steps == 4
    assert "steps" not in history(tmp_path)[0]["skipped"]


def test_unpaired_training_and_then_adapting(pools, tmp_path):
    assert (
        main(
            [
                "train",
                "semsb",
                *options(pools, tmp_path / "base", 4, *TINY_BRIDGE, "recipe.steps_per_round=2"),
            ]
        )
        == 0
    )
    folders = [
        "--degraded",
        str(pools / "degraded"),
        "--clean",
        str(pools / "clean"),
        "--out",
        str(tmp_path / "own"),
    ]
    assert (
        main(["adapt", *folders, "--init", str(tmp_path / "base"), "--steps", "30", "--set=recipe.batch=2"])
        == 0
    )
    start, end = history(tmp_path / "own")
    assert end["steps"] == start["steps"] + 30
    assert end["merit"] > start["merit"]
