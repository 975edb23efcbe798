import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import unhiss
from unhiss.audio import chunks
from unhiss.enhancers.pipeline import enhance_array, enhance_blocks
from unhiss.errors import UnhissError

CHUNK = 8 * 16_000
RATES = [8000, 16_000, 22_050, 44_100, 48_000, 96_000]


@given(length=st.integers(1, 500), size=st.integers(4, 60), pieces=st.integers(1, 20), data=st.data())
def test_joining_undoes_splitting(length, size, pieces, data):
    overlap = data.draw(st.integers(1, size // 4))
    audio = np.arange(length, dtype=np.float32)[:, None]
    cut = list(chunks.split(np.array_split(audio, pieces), size, overlap))
    assert [len(chunk) for chunk in cut] == [len(chunk) for chunk in chunks.split([audio], size, overlap)]
    assert all(min(length, size // 2) <= len(chunk) <= size for chunk in cut)
    np.testing.assert_array_equal(np.concatenate(list(chunks.join(cut, overlap))), audio)


@pytest.mark.parametrize("length", [1, 100, 3200, CHUNK - 1, CHUNK, CHUNK + 1, 2 * CHUNK + 1])
@pytest.mark.parametrize("rate", [16_000, 44_100])
def test_doing_nothing_returns_the_input(scaling, hiss, length, rate):
    audio = hiss(length) + 0.1
    np.testing.assert_array_equal(enhance_array(scaling(), audio, rate), audio)


@given(rate=st.sampled_from([*RATES, 4000, 11_025, 15_999]), length=st.integers(2, 60_000))
def test_a_gain_reaches_every_sample_and_band_without_a_shift(scaling, hiss, rate, length):
    audio = hiss(length)
    audio -= audio.mean()
    enhancer = scaling(0.5, chunk_seconds=1)
    np.testing.assert_allclose(enhance_array(enhancer, audio, rate), audio / 2, atol=1e-3)
    assert all(1 <= call.shape[1] <= 16_000 for call in enhancer.calls)


def test_a_short_input_reaches_the_model_whole_and_unpadded(scaling, hiss):
    enhancer = scaling()
    enhance_array(enhancer, hiss(CHUNK), 16_000)
    enhance_array(enhancer, hiss(3000), 48_000)
    assert [call.shape for call in enhancer.calls] == [(1, CHUNK), (1, 1000)]


def test_overlap_costs_little_and_each_chunk_has_its_own_seed(scaling, hiss):
    enhancer = scaling()
    enhance_array(enhancer, hiss(30 * 16_000), 16_000, seed=5)
    assert sum(call.size for call in enhancer.calls) < 1.04 * 30 * 16_000
    assert enhancer.seeds == [5, 6, 7, 8]


def test_chunks_that_disagree_are_joined_without_a_click(scaling):
    gains = iter([1.0, 0.5, 0.9, 0.4])
    tone = (0.5 * np.sin(2 * np.pi * 100 * np.arange(56_000) / 16_000)).astype(np.float32)
    cleaned = enhance_array(scaling(lambda _: next(gains), chunk_seconds=1.25), tone, 16_000)
    assert np.abs(np.diff(cleaned)).max() < 1.05 * np.abs(np.diff(tone)).max()


def test_the_stream_is_read_only_as_it_is_needed(scaling, hiss):
    seconds_read = []
    endless = (seconds_read.append(1) or hiss((16_000, 1)) for _ in iter(int, 1))
    seconds_out = 0
    for block in enhance_blocks(scaling(0.5), endless, 16_000):
        seconds_out += len(block) / 16_000
        assert len(seconds_read) - seconds_out < 18
        if seconds_out > 100:
            break


def test_channels_are_kept_apart(voice, hiss, decibels):
    left = voice(2) + hiss(32_000)
    audio = np.stack([left, -left, 0 * left, left[::-1], left, 0.01 * left], axis=1)
    cleaned = unhiss.enhance(audio, 16_000, "wiener")
    alone = unhiss.enhance(left, 16_000, "wiener")
    assert decibels(alone, left) > -3
    for channel, gain in {0: 1, 1: -1, 2: 0, 4: 1, 5: 0.01}.items():
        np.testing.assert_allclose(cleaned[:, channel], gain * alone, atol=1e-5)


def test_identical_and_silent_channels_cost_nothing_more(scaling, hiss):
    enhancer, mono = scaling(0.5), hiss(1000)
    enhance_array(enhancer, np.stack([mono, 0 * mono, mono], axis=1), 16_000)
    assert [call.shape for call in enhancer.calls] == [(1, 1000)]


@pytest.mark.parametrize("rate", RATES)
def test_speech_in_the_top_band_survives_and_noise_there_falls(scaling, voice, hiss, decibels, rate):
    def gate(audio):
        return np.where(np.convolve(audio[0] ** 2, np.ones(160), "same") > 0.01, 1, 0.1)

    speech = voice(3, rate)
    noisy = speech + hiss(len(speech), 0.001)
    cleaned = enhance_array(scaling(gate), noisy, rate)

    def top_band_gain(start, stop):
        pair = np.stack([cleaned, noisy])[:, int(start * rate) : int(stop * rate)]
        spectra = np.abs(np.fft.rfft(pair * np.hanning(pair.shape[1])))
        return decibels(*spectra[:, np.fft.rfftfreq(pair.shape[1], 1 / rate) > min(8200, 0.4 * rate)])

    assert top_band_gain(2.3, 2.45) == pytest.approx(0, abs=0.5)
    assert top_band_gain(2.55, 2.7) == pytest.approx(-20, abs=1)


def test_level_and_offset_do_not_change_the_enhancement(voice, hiss, decibels):
    noisy = voice(2, 48_000) + hiss(96_000)
    plain = unhiss.enhance(noisy, 48_000, "wiener")
    assert decibels(200 * unhiss.enhance(noisy / 200, 48_000, "wiener") - plain, plain) < -50
    assert decibels(unhiss.enhance(noisy + 0.2, 48_000, "wiener") - plain, plain) < -50


def test_silence_stays_silence_even_if_the_model_hums(scaling, voice, hiss):
    class Humming(scaling):
        def __call__(self, audio, **_):
            return audio + 0.01

    audio = voice(1) + hiss(16_000) + 0.05
    audio[6000:9000] = 0
    assert not enhance_array(Humming(), audio, 16_000)[6000:9000].any()
    assert not enhance_array(Humming(), np.zeros((500, 2)), 44_100).any()


def test_rebuilt_peaks_are_turned_down_and_not_clipped(scaling):
    tone = (0.3 * np.sin(2 * np.pi * 200 * np.arange(16_000) / 16_000)).astype(np.float32)
    tone[8000:] *= 3
    cleaned = enhance_array(scaling(2), tone, 16_000)
    np.testing.assert_allclose(cleaned[:7500], 2 * tone[:7500], atol=1e-5)
    np.testing.assert_allclose(cleaned[8500:], tone[8500:] / 0.9, atol=1e-5)


def test_floats_on_an_integer_scale_keep_their_level(scaling, hiss, decibels):
    loud = hiss(4000, 3000)
    assert decibels(enhance_array(scaling(0.5), loud, 16_000), loud) == pytest.approx(-6, abs=0.1)


@pytest.mark.parametrize("strength", [0, 0.3, 1])
def test_strength_blends(voice, hiss, strength):
    noisy = voice(1) + hiss(16_000)
    expected = (1 - strength) * noisy + strength * unhiss.enhance(noisy, 16_000, "wiener")
    np.testing.assert_allclose(
        unhiss.enhance(noisy, 16_000, "wiener", strength=strength), expected, atol=1e-6
    )


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        ([-32768, 0, 16384], "i2"),
        ([-32768, 0, 16384], ">i2"),
        ([-(2**31), 0, 2**30], "i4"),
        ([0, 128, 192], "u1"),
        ([-1, 0, 0.5], "f8"),
    ],
)
def test_integers_are_scaled(values, dtype):
    cleaned = unhiss.enhance(np.array(values, dtype), 16_000, "noisy")
    assert (cleaned.tolist(), cleaned.dtype) == ([-1, 0, 0.5], np.float32)


@pytest.mark.parametrize("strength", [0, 1])
def test_the_callers_array_is_neither_changed_nor_returned(hiss, strength):
    memory = hiss((8000, 4))
    strided = memory[::-2, ::2]
    strided.flags.writeable = False
    cleaned = unhiss.enhance(strided, 16_000, "wiener", strength=strength)
    np.testing.assert_array_equal(
        cleaned, unhiss.enhance(strided.copy(), 16_000, "wiener", strength=strength)
    )
    np.testing.assert_array_equal(memory, hiss((8000, 4)))
    assert not np.shares_memory(cleaned, memory)


@pytest.mark.parametrize(
    ("audio", "settings", "message"),
    [
        (np.zeros((2, 16_000)), {}, r"looks like \(channels, samples\)"),
        (np.zeros((1, 16_000)), {}, r"looks like \(channels, samples\)"),
        (np.zeros((1, 1, 16_000)), {}, "must be shaped"),
        (np.zeros(0), {}, "empty"),
        ([0.0, np.inf], {}, "not finite"),
        ([0, 1000], {}, "int64"),
        (np.zeros(9), {"sample_rate": 16}, "sample rate of 16 Hz"),
        (np.zeros(9), {"strength": 50}, "strength must be from 0 to 1"),
        (np.zeros(9), {"strength": np.nan}, "strength must be from 0 to 1"),
        (np.zeros(9), {"steps": 0}, "steps must be"),
        (np.zeros(9), {"seed": -1}, "seed must be"),
    ],
)
def test_mistakes_are_named(audio, settings, message):
    with pytest.raises(UnhissError, match=message):
        unhiss.enhance(audio, **{"sample_rate": 16_000, "model": "noisy", **settings})
