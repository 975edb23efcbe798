"""What must hold for every trained model in models/."""

import numpy as np
import pytest
import soundfile
from scipy import signal

import unhiss
from unhiss.audio import degrade
from unhiss.audio.decode import find_audio, load_mono
from unhiss.audio.resample import resample
from unhiss.enhancers.catalogue import catalogue, load_enhancer
from unhiss.enhancers.checkpoint import load_checkpoint
from unhiss.paths import shipped
from unhiss.scoring.metrics import score_pair
from unhiss.training.plan import make_plan

MODELS = [name for name, entry in catalogue().items() if not entry.is_baseline]
PINNED_PESQ = {"amusepp": 1.716, "musepp": 1.632, "matse": 1.744, "semsb": 1.936, "semsb-paired": 2.163}

pytestmark = pytest.mark.parametrize("model", MODELS)


@pytest.fixture(scope="module")
def pair():
    return [
        soundfile.read(min(shipped(f"eval/suites/synthetic/{role}").iterdir()), dtype="float32")[0]
        for role in ("clean", "noisy")
    ]


def test_the_card_and_the_recipe_describe_these_weights(model):
    entry = catalogue()[model]
    checkpoint, card = load_checkpoint(entry.folder), (entry.folder / "README.md").read_text()
    assert checkpoint.sha256 in card
    assert f"{checkpoint.training.steps:,} steps" in card
    assert checkpoint.network.config == make_plan(model).network.config


def test_size_and_cost(model):
    enhancer = load_enhancer(model)
    assert enhancer.macs_per_second(steps=4) <= 2.6e9
    assert (catalogue()[model].folder / "model.safetensors").stat().st_size < 10_000_000
    assert enhancer.parameter_count <= 1.1 * {"amusepp": 310_024, "musepp": 178_488}.get(model, np.inf)


def test_the_score_on_a_bundled_clip(model, pair):
    cleaned = unhiss.enhance(pair[1], 16_000, model=model)
    assert score_pair(pair[0], cleaned, ["pesq"])["pesq"] == pytest.approx(PINNED_PESQ[model], abs=0.005)


def test_the_kernels_give_the_references_audio(model, pair, monkeypatch):
    fast = unhiss.enhance(pair[1], 16_000, model=model)
    monkeypatch.setenv("UNHISS_BACKEND", "reference")
    assert np.abs(unhiss.enhance(pair[1], 16_000, model=model) - fast).max() < 1 / 32_768


def through_gsm(speech, folder):
    soundfile.write(folder / "gsm.wav", resample(speech, 16_000, 8_000), 8_000, "GSM610")
    return resample(soundfile.read(folder / "gsm.wav", dtype="float32")[0], 8_000, 16_000)


def test_unusual_speech_is_neither_erased_nor_faded(model, real_data, tmp_path):
    rooms = find_audio(real_data / "valid/rir")
    telephone = signal.butter(8, [300, 3400], "bandpass", fs=16_000, output="sos")
    for index, path in enumerate(find_audio(real_data / "valid/speech")[::12]):
        clean = load_mono(path, 16_000)[:96_000]
        cases = {
            "clean": clean,
            "very quiet": clean * 1e-3,
            "band-limited": signal.sosfilt(telephone, clean).astype(np.float32),
            "reverberant": degrade.reverberate(clean, load_mono(rooms[4 * index], 16_000), wet=1),
            "clipped": degrade.clip_power(clean, 2),
            "through a codec": through_gsm(clean, tmp_path),
        }
        for name, speech in cases.items():
            cleaned = unhiss.enhance(speech, 16_000, model=model)
            # Each second on its own, so that a fade cannot hide in the mean.
            before, after = (
                np.square(x[: len(x) // 16_000 * 16_000]).reshape(-1, 16_000).mean(1)
                for x in (speech, cleaned)
            )
            spoken = before > 0.1 * before.max()
            assert (10 * np.log10(after / before)[spoken]).min() > -3, f"{name} {path.name}"
