import shutil

import numpy as np
import pytest
import soundfile

from unhiss.audio import degrade
from unhiss.paths import shipped

SUITE = shipped("eval/suites/synthetic")


@pytest.fixture(scope="session")
def speech():
    """A few clean synthetic utterances."""
    return [soundfile.read(path, dtype="float32")[0] for path in sorted((SUITE / "clean").iterdir())[:6]]


@pytest.fixture(scope="session")
def mixable(tmp_path_factory, speech):
    folder, rng = tmp_path_factory.mktemp("mixable"), np.random.default_rng(0)
    clips = {
        "speech": [clip[:32_000] for clip in speech],
        "noise": [0.1 * degrade.coloured_noise(20_000, exponent, rng) for exponent in (0, 1, 2)],
        "rir": [0.5 * degrade.synthetic_room(0.3, 16_000, rng)],
    }
    for kind, audios in clips.items():
        (folder / kind).mkdir()
        for index, audio in enumerate(audios):
            soundfile.write(folder / kind / f"{index}.wav", audio, 16_000)
    return folder


@pytest.fixture(scope="session")
def paired(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paired")
    for role in ("clean", "noisy"):
        target = folder / f"{role}_trainset_28spk_wav"
        target.mkdir()
        for path in sorted((SUITE / role).iterdir())[:4]:
            shutil.copy(path, target)
    return folder
