import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import soundfile

import unhiss

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def requirements(name):
    return [line for line in (ROOT / name).read_text().splitlines() if line and not line.startswith("#")]


def test_the_requirements_files_equal_the_projects_lists():
    assert requirements("requirements.txt") == PROJECT["dependencies"]
    assert requirements("requirements-cuda.txt") == PROJECT["optional-dependencies"]["cuda"]


def install(source, target):
    options = [
        "--quiet",
        "--no-deps",
        "--no-build-isolation",
        "--no-index",
        "--no-compile",
        "--target",
        target,
    ]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, source], check=True)
    assert {path.name for path in target.iterdir()} == {
        "bin",
        "unhiss",
        f"unhiss-{unhiss.__version__}.dist-info",
    }
    return target


def test_a_wheel_cleans_a_file_away_from_the_checkout_and_offline(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    site = install(next(tmp_path.glob("*.whl")), tmp_path / "site")
    noisy = min((site / "unhiss/_data/eval/suites/synthetic/noisy").iterdir())
    code = f"""
import socket, sys
socket.socket.connect = socket.getaddrinfo = None
import unhiss.cli
assert unhiss.cli.__file__.startswith({str(site)!r})
sys.exit(unhiss.cli.main(["enhance", {str(noisy)!r}, "-o", "cleaned.wav"]))
"""
    subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)}, check=True
    )
    before, after = soundfile.read(noisy)[0], soundfile.read(tmp_path / "cleaned.wav")[0]
    assert 0.3 * before.std() < after.std() < before.std()


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this copy is no git repository")
def test_a_git_url_installs_the_weights_and_data_too(tmp_path):
    data = install(f"git+{ROOT.as_uri()}", tmp_path) / "unhiss/_data"
    for name in (
        "models/amusepp/model.safetensors",
        "hub_configs/amusepp.toml",
        "eval/published.csv",
        "leaderboard/results",
    ):
        assert (data / name).exists()
