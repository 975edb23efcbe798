"""Outputs that come later or earlier than their inputs."""

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

import unhiss
from unhiss.audio.resample import resample
from unhiss.scoring.delay import common_delay
from unhiss.scoring.runner import evaluate
from unhiss.scoring.suites import load_suite
from unhiss.scoring.tables import build_tables

SUITE = load_suite("synthetic").first(4)


@pytest.fixture(scope="module")
def pairs():
    return [
        (clip.noisy, unhiss.enhance(clip.noisy, 16_000, "logmmse")) for clip in map(SUITE.load, SUITE.ids)
    ]


def delayed(audio, delay):
    return np.pad(audio, (delay, 0)) if delay >= 0 else audio[-delay:]


@given(delay=st.integers(-4000, 4000), gain=st.sampled_from([1, -1, 1e-3]))
def test_any_delay_is_found_to_the_sample(pairs, delay, gain):
    found = common_delay((noisy, gain * delayed(output, delay)) for noisy, output in pairs)
    assert found == (delay if abs(delay) > 1 else 0)


def test_no_delay_is_made_up(pairs):
    inputs, outputs = zip(*pairs, strict=True)
    for band in ([80, 7000], [300, 3400]):
        filters = signal.butter(2, band, "bandpass", fs=16_000, output="sos")
        assert common_delay((noisy, signal.sosfiltfilt(filters, output)) for noisy, output in pairs) == 0
    assert common_delay((noisy, delayed(output, 100 * i)) for i, (noisy, output) in enumerate(pairs)) == 0
    assert common_delay([(inputs[0], 0 * outputs[0])]) == common_delay([]) == 0
    for other in outputs[1:]:
        assert common_delay([(inputs[0], other)]) == 0


@pytest.mark.parametrize("delay", [480, -160])
def test_delayed_outputs_score_as_aligned_ones_and_the_table_says_so(pairs, delay, tmp_path, pool):
    reports = []
    for shift in (0, delay):
        (folder := tmp_path / f"by {shift}").mkdir()
        for name, (_, output) in zip(SUITE.ids, pairs, strict=True):
            soundfile.write(folder / f"{name}.wav", resample(delayed(output, shift), 16_000, 48_000), 48_000)
        reports.append(evaluate(folder, SUITE, metrics=["stoi", "si_sdr"], pool=pool))
    aligned, shifted = reports
    assert (aligned.system.delay_samples, shifted.system.delay_samples) == (0, delay)
    assert shifted.mean == pytest.approx(aligned.mean, rel=0.005)
    assert f"without its delay of {delay / 16:g} ms" in build_tables([shifted])[0].notes[-1]
