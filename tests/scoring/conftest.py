import json
import shutil

import pytest

from unhiss.audio.decode import load_mono
from unhiss.cli import main
from unhiss.enhancers.base import Enhancer
from unhiss.paths import shipped
from unhiss.scoring.pool import ScoringPool

BUNDLED = shipped("eval/suites/synthetic")


class FunctionEnhancer(Enhancer):
    """Applies `function(audio, steps, seed)` to each batch."""

    def __init__(self, function, name="double", default_steps=None):
        self.function, self.name, self.title, self.default_steps = function, name, name, default_steps

    def __call__(self, audio, *, steps=None, seed=0):
        return self.function(audio, steps, seed).astype("float32")


@pytest.fixture
def enhancer_of():
    return FunctionEnhancer


@pytest.fixture(scope="session")
def bundled():
    return BUNDLED


@pytest.fixture(scope="session")
def pair():
    """A clean clip of the bundled suite, and the same under a fan at 7.5 dB."""
    return tuple(load_mono(BUNDLED / role / "synthetic_06.flac", 16_000) for role in ("clean", "noisy"))


@pytest.fixture
def folder(tmp_path):
    """A user's tidy folder of three pairs, a to c."""
    for role in ("clean", "noisy"):
        (tmp_path / "set" / role).mkdir(parents=True)
        for name, number in zip("abc", ("04", "10", "11"), strict=True):
            shutil.copy(BUNDLED / role / f"synthetic_{number}.flac", tmp_path / "set" / role / f"{name}.flac")
    return tmp_path / "set"


@pytest.fixture(scope="session")
def pool():
    with ScoringPool(2) as workers:
        yield workers


@pytest.fixture
def command(tmp_path, capsys):
    """Runs `unhiss eval` in this process, and returns its JSON report and what it printed."""

    def run(*arguments, status=0):
        target = tmp_path / "report.json"
        target.unlink(missing_ok=True)
        code = main(["eval", *map(str, arguments), "--jobs", "1", "--json", str(target)])
        printed = capsys.readouterr()
        assert code == status, printed.err
        return json.loads(target.read_text()) if target.exists() else None, printed

    return run
