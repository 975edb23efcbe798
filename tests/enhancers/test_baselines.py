import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from unhiss.audio import degrade
from unhiss.audio.decode import find_audio, load_mono
from unhiss.enhancers.baselines import BASELINES, SpectralBaseline
from unhiss.enhancers.catalogue import catalogue, load_enhancer
from unhiss.paths import shipped
from unhiss.scoring.metrics import score_pair


@pytest.fixture(scope="module")
def speech():
    return np.concatenate(
        [load_mono(path, 16_000) for path in find_audio(shipped("eval/suites/synthetic/clean"))[:2]]
    )


def noise(length):
    return np.random.default_rng(0).standard_normal(length, dtype=np.float32) / 100


@given(length=st.integers(1, 3000), framing=st.sampled_from([(320, 160), (512, 128)]))
def test_frames_add_up_to_the_input(length, framing):
    class Transparent(SpectralBaseline):
        frame, hop = framing

        def filter(self, spectrum):
            return spectrum

    np.testing.assert_allclose(Transparent("", "")(noise(length)[None])[0], noise(length), atol=1e-8)


@pytest.mark.parametrize("name", BASELINES)
@pytest.mark.parametrize("length", [1, 100, 9000])
def test_any_length_and_level_gives_the_same_cleaning(name, length):
    audio = np.stack([noise(length), noise(length) / 1024, np.zeros(length, np.float32)])
    audio.flags.writeable = False
    loud, quiet, silent = load_enhancer(name)(audio)
    assert loud.dtype == np.float32 and np.isfinite(loud).all() and not silent.any()
    np.testing.assert_allclose(quiet * 1024, loud, atol=1e-7)


@pytest.mark.parametrize("name", ["wiener", "logmmse"])
def test_steady_noise_falls_with_no_pause_at_the_start_and_around_a_mute(name, speech):
    clean = speech[np.argmax(np.abs(speech) > 0.05) :]
    noisy = clean + degrade.noise_at_snr(noise(len(clean)), degrade.power(clean), 5)
    clean, noisy = (np.insert(each, 30_000, np.zeros(16_000)) for each in (clean, noisy))
    cleaned = load_enhancer(name)(noisy[None])[0]
    assert degrade.power(cleaned - clean) < degrade.power(noisy - clean) / 3


def test_wpe_shortens_reverberation(speech):
    echoed = degrade.reverberate(speech, degrade.synthetic_room(0.6, 16_000, np.random.default_rng(0)))
    before, after = (
        score_pair(speech, each, ["si_sdr"]) for each in (echoed, load_enhancer("wpe")(echoed[None])[0])
    )
    assert after["si_sdr"] > before["si_sdr"] + 0.5


def test_the_catalogue_and_the_baselines_need_no_torch():
    code = """if True:
        import sys, numpy
        from unhiss.cli import main
        from unhiss.enhancers.catalogue import BASELINES, load_enhancer
        main(["models"])
        for name in BASELINES:
            load_enhancer(name)(numpy.ones((1, 9000), "float32"))
        assert "torch" not in sys.modules
    """
    listing = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout
    assert set(catalogue()) <= {line.split()[0] for line in listing.splitlines() if line.strip()}
