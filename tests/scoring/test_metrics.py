import importlib
import sys
from functools import partial
from types import SimpleNamespace

import numpy as np
import pesq
import pystoi
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import solve_toeplitz, toeplitz

from unhiss.errors import UnhissError
from unhiss.scoring.metrics import (
    DEFAULT_METRICS,
    DNSMOS_METRICS,
    METRICS,
    SCORER_VERSION,
    dnsmos,
    resolve_metrics,
    score_pair,
)
from unhiss.scoring.metrics.distortion import SpectralDistances
from unhiss.scoring.metrics.signals import Unscorable, as_heard

RATE = 16_000
FLOORS = {"pesq": 1, "stoi": 0, "estoi": 0, "si_sdr": -50, "ssnr": -10, "csig": 1, "cbak": 1, "covl": 1}


def test_scores_move_only_with_the_scorer_version(pair):
    expected = {
        "pesq": 1.193,
        "stoi": 0.917,
        "estoi": 0.706,
        "si_sdr": 7.494,
        "ssnr": -0.54,
        "csig": 2.493,
        "cbak": 1.833,
        "covl": 1.777,
        "csig_muse": 2.776,
        "cbak_muse": 2.053,
        "covl_muse": 1.997,
    }
    assert SCORER_VERSION == 1
    assert score_pair(*pair, list(expected)) == pytest.approx(expected, abs=2e-3)


@settings(max_examples=8)
@given(length=st.integers(20_000, 40_000))
def test_pesq_and_stoi_equal_their_packages(pair, length):
    clean, noisy = (audio[:length].astype(np.float64) for audio in pair)
    assert score_pair(clean, noisy, ["pesq", "stoi", "estoi"]) == pytest.approx(
        {
            "pesq": pesq.pesq(RATE, clean, noisy, "wb"),
            "stoi": pystoi.stoi(clean, noisy, RATE),
            "estoi": pystoi.stoi(clean, noisy, RATE, extended=True),
        },
        abs=1e-5,
    )


def test_llr_equals_its_definition_frame_by_frame(pair):
    clean, noisy = (audio[8000:16_000] for audio in pair)
    window = 0.5 * (1 - np.cos(2 * np.pi * np.arange(1, 481) / 481))
    ratios = []
    for start in range(0, (len(clean) - 480) // 120 * 120, 120):
        frames = (audio[start : start + 480] * window for audio in (clean, noisy))
        lags = [np.correlate(frame, frame, "full")[479:496] for frame in frames]
        ours, theirs = (np.r_[1, -solve_toeplitz(r[:16], r[1:])] for r in lags)
        ratios.append(np.log(theirs @ toeplitz(lags[0]) @ theirs / (ours @ toeplitz(lags[0]) @ ours)))
    expected = np.sort(ratios)[: round(0.95 * len(ratios))].mean()
    assert SpectralDistances(clean, noisy).llr == pytest.approx(expected, abs=1e-4)


@given(gain=st.floats(0.2, 1.5), offset=st.floats(-0.05, 0.05))
def test_si_sdr_ignores_gain_and_offset(pair, gain, offset):
    clean, noisy = pair
    assert score_pair(clean, noisy * gain + offset, ["si_sdr"])["si_sdr"] == pytest.approx(7.49, abs=0.01)


def test_a_perfect_output_scores_the_finite_top_of_every_scale(pair):
    top = {"pesq": 4.644, "stoi": 1, "estoi": 1, "si_sdr": 100, "ssnr": 35, "csig": 5, "cbak": 5, "covl": 5}
    assert score_pair(pair[0], pair[0]) == pytest.approx(top, abs=1e-3)


def test_a_sample_beyond_full_scale_scores_as_it_would_play(pair):
    clean, noisy = pair
    spiked, clipped = noisy.copy(), noisy.copy()
    spiked[0], clipped[0] = 666, 1
    assert score_pair(clean, spiked) == score_pair(clean, clipped)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda audio: audio * 0,
        lambda audio: audio * 1e-6,
        lambda audio: audio * 0 + 0.3,
        lambda audio: np.where(np.arange(len(audio)) == 5, np.nan, audio),
        lambda audio: np.where(np.arange(len(audio)) == 5, np.inf, audio),
        lambda audio: audio[: len(audio) // 2],
        lambda audio: audio[:0],
    ],
    ids=["silent", "below one bit", "constant", "nan", "infinite", "half as long", "empty"],
)
def test_a_broken_output_takes_the_floors(pair, spoil):
    assert score_pair(pair[0], spoil(pair[1])) == FLOORS


@pytest.mark.parametrize("value", [0, 1e-7, np.nan])
def test_a_broken_reference_is_refused(pair, value):
    with pytest.raises(Unscorable, match="reference"):
        score_pair(pair[0] * value, pair[1])


@pytest.mark.parametrize(
    ("metric", "length"), [("pesq", 3200), ("stoi", 100), ("estoi", 6500), ("ssnr", 100), ("covl", 599)]
)
def test_a_metric_that_needs_more_says_too_short(pair, metric, length):
    with pytest.raises(Unscorable, match="too short"):
        score_pair(*(audio[8000 : 8000 + length] for audio in pair), [metric])


def test_digital_silence_gives_no_nan_no_reward_and_no_chance(pair):
    clean, noisy = pair
    muted = noisy.copy()
    muted[12_000:24_000] = 0
    np.random.seed(1)
    scores, untouched = score_pair(clean, muted), score_pair(clean, noisy)
    assert np.random.random() == np.random.RandomState(1).random()
    assert scores == score_pair(clean, muted)
    assert all(scores[name] < untouched[name] for name in ("pesq", "stoi", "estoi", "csig", "covl"))
    assert SpectralDistances(clean, muted).llr > SpectralDistances(clean, noisy).llr
    padded = np.pad(clean, 8000)
    assert np.isfinite(list(score_pair(padded, np.pad(noisy, 8000)).values())).all()
    assert SpectralDistances(padded, padded).llr == 0


def test_seventy_bursts_are_scored_in_pieces(pair, pool):
    clean, noisy = (np.tile(np.pad(audio[9000:17_000], (0, 6400)), 70) for audio in pair)
    pieces = zip(np.array_split(clean, 5), np.array_split(noisy, 5), strict=True)
    expected = np.mean([pesq.pesq(RATE, *piece, "wb") for piece in pieces])
    assert list(pool.run([partial(score_pair, clean, noisy, ["pesq"])])) == [
        {"pesq": pytest.approx(expected)}
    ]


def test_in_a_long_file_a_pause_is_skipped_and_a_muted_piece_takes_the_floor(pair):
    clean, noisy = (np.resize(audio, 8 * RATE) for audio in pair)
    alone = score_pair(clean, noisy, ["pesq"])["pesq"]
    assert score_pair(np.r_[clean, clean * 1e-3], np.r_[noisy, noisy], ["pesq"])["pesq"] == alone
    assert score_pair(np.r_[clean, clean], np.r_[noisy, noisy * 0], ["pesq"])["pesq"] == (alone + 1) / 2


@pytest.fixture
def speechmos_dnsmos(monkeypatch):
    """The package's own scorer, less the P.808 model, which alone needs librosa."""
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    for absent in ("librosa", "requests"):
        monkeypatch.setitem(sys.modules, absent, SimpleNamespace(session=None))
    module = importlib.import_module("speechmos.dnsmos")
    monkeypatch.setattr(module.DNSMOS, "audio_melspec", lambda self, audio: np.zeros((900, 120)))
    yield module
    del sys.modules["speechmos.dnsmos"]


def test_dnsmos_equals_the_package(pair, speechmos_dnsmos):
    audio = pair[1][:45_000]
    theirs = speechmos_dnsmos.run(audio, RATE)
    expected = {f"dnsmos_{name}": theirs[f"{name}_mos"] for name in ("sig", "bak", "ovrl")}
    assert score_pair(None, audio, DNSMOS_METRICS) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("length", [100, 72_080, 144_159, 144_160, 160_000, 280_000, 600_000])
def test_dnsmos_looks_at_the_windows_that_the_package_does(speechmos_dnsmos, length):
    audio = as_heard(np.random.default_rng(0).uniform(-1, 1, length))
    seen = []
    theirs = object.__new__(speechmos_dnsmos.DNSMOS)
    theirs.onnx_sess = SimpleNamespace(run=lambda _, given: seen.append(given["input_1"][0]) or [[[1, 1, 1]]])
    theirs.p808_onnx_sess = SimpleNamespace(run=lambda *_: [[[1]]])
    theirs(audio, RATE, False)
    np.testing.assert_array_equal(dnsmos._windows(audio), seen)


def test_metric_names_are_taken_as_typed():
    assert resolve_metrics([" SI-SDR", "default", ""]) == (
        "si_sdr",
        *(n for n in DEFAULT_METRICS if n != "si_sdr"),
    )
    assert resolve_metrics(["all"]) == tuple(METRICS)
    with pytest.raises(UnhissError, match="no metric 'polqa'"):
        resolve_metrics(["polqa"])


def test_one_pair_refuses_what_it_cannot_define(pair):
    with pytest.raises(UnhissError, match="does not define fad"):
        score_pair(*pair, ["fad"])
    with pytest.raises(UnhissError, match="without clean references"):
        score_pair(None, pair[1], ["pesq"])
