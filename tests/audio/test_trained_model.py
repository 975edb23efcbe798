"""What only trained weights can show, through the whole pipeline."""

import numpy as np
import pytest

import unhiss
from tests.audio.reading import read_audio
from unhiss.audio.decode import find_audio, load_mono
from unhiss.audio.resample import resample
from unhiss.paths import shipped
from unhiss.scoring.metrics import score_pair

RATE = 16_000


@pytest.fixture(scope="module")
def speech():
    files = find_audio(shipped("eval/suites/synthetic/clean"))[:2]
    return np.concatenate([load_mono(path, RATE) for path in files])


@pytest.fixture(scope="module")
def noisy(speech, hiss):
    return speech + hiss(len(speech), 0.3 * speech.std())


def test_a_long_pause_is_suppressed_and_not_raised(speech, hiss, decibels):
    # Long enough that one chunk holds nothing but noise.
    clean = np.concatenate([speech[: 5 * RATE], np.zeros(13 * RATE, np.float32), speech])
    noisy = clean + hiss(len(clean), 0.3 * speech.std())
    cleaned = unhiss.enhance(noisy, RATE)
    seconds = [slice(second * RATE, (second + 1) * RATE) for second in range(6, 17)]
    assert max(decibels(cleaned[second], noisy[second]) for second in seconds) < -15
    assert decibels(cleaned, clean) == pytest.approx(0, abs=1.5)


def test_clean_speech_passes_nearly_untouched(speech, decibels):
    assert decibels(unhiss.enhance(speech, RATE) - speech, speech) < -20


def test_level_and_offset_do_not_change_the_enhancement(noisy, decibels):
    loud = noisy * 10 ** (-3 / 20) / np.abs(noisy).max()
    cleaned, quieter = unhiss.enhance(loud, RATE), 10 ** (-47 / 20)
    assert decibels(unhiss.enhance(loud * quieter + 0.1, RATE) / quieter - cleaned, cleaned) < -40


@pytest.mark.parametrize("rate", [8000, 44_100])
def test_other_rates_are_cleaned_and_do_not_fade(speech, noisy, decibels, rate):
    clean, before = resample(speech, RATE, rate), resample(noisy, RATE, rate)
    after = unhiss.enhance(before, rate)
    assert decibels(after - clean, before - clean) < -3
    assert decibels(after, clean) == pytest.approx(0, abs=1.5)


def test_hiss_above_8_khz_falls_with_the_rest(speech, hiss, decibels):
    clean = resample(speech, RATE, 48_000)
    before = clean + hiss(len(clean), 0.3 * speech.std())
    top = np.fft.rfftfreq(len(clean), 1 / 48_000) > 9000
    after = unhiss.enhance(before, 48_000)
    assert decibels(*(np.abs(np.fft.rfft(audio))[top] for audio in (after, before))) < -6


def test_clipped_speech_gains_no_clipping(speech):
    clipped = np.clip(4 * speech / np.abs(speech).max(), -1, 1)
    cleaned = np.abs(unhiss.enhance(clipped, RATE))
    assert cleaned.max() <= 1
    assert np.mean(cleaned > 0.999) < 0.1 * np.mean(np.abs(clipped) > 0.999)


@pytest.mark.parametrize("length", [1, 100, 3200])
def test_scraps_come_back_at_their_length(noisy, length):
    assert unhiss.enhance(noisy[-length:], 48_000).shape == (length,)


@pytest.mark.parametrize("name", ["air-conditioner-48k", "cafe-16k", "running-water-16k", "street-48k"])
def test_real_recordings_gain_in_dnsmos(real_data, name):
    audio, rate = read_audio(real_data / "real-recordings" / f"{name}.flac")
    before, after = (
        score_pair(None, resample(each[:, 0], rate, RATE), ["dnsmos_ovrl"])["dnsmos_ovrl"]
        for each in (audio, unhiss.enhance(audio, rate))
    )
    print(f"DNSMOS OVRL of {name}: {before:.2f} before, {after:.2f} after")
    assert after > before
