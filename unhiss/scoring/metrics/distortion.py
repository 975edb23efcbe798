"""SI-SDR, and the frame measures behind the composites of Hu and Loizou (2008): SSNR, LLR and WSS."""

from functools import cache, cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from unhiss.scoring.metrics.signals import Samples, Unscorable

Array = NDArray[np.float64]

SI_SDR_RANGE = (-50.0, 100.0)
SSNR_RANGE = (-10.0, 35.0)
_EPSILON = 2.0**-52
_FRAME, _HOP, _FFT_SIZE = 480, 120, 1024
_LAGS = 17
# Small enough for a block's spectra to stay in the cache, and for memory to stay flat.
_BLOCK_FRAMES = 64
_WINDOW = np.hanning(_FRAME + 2)[1:-1].astype(np.float32)
# fmt: off
_BAND_CENTRES_HZ = np.array([
    50, 120, 190, 260, 330, 400, 470, 540, 617.372, 703.378, 798.717, 904.128, 1020.38, 1148.30, 1288.72,
    1442.54, 1610.70, 1794.16, 1993.93, 2211.08, 2446.71, 2701.97, 2978.04, 3276.17, 3597.63,
])
_BANDWIDTHS_HZ = np.array([
    70, 70, 70, 70, 70, 70, 70, 77.3724, 86.0056, 95.3398, 105.411, 116.256, 127.914, 140.423, 153.823,
    168.154, 183.457, 199.776, 217.153, 235.631, 255.255, 276.072, 298.126, 321.465, 346.136,
])
# fmt: on


def si_sdr(clean: Samples, processed: Samples) -> float:
    """Of the signals less their means, so that a DC offset, which nobody hears, does not count."""
    reference, estimate = (audio - audio.mean(dtype=np.float64) for audio in (clean, processed))
    target = reference * (estimate @ reference / (reference @ reference))
    error = estimate - target
    with np.errstate(divide="ignore"):
        return float(np.clip(10 * np.log10(target @ target / (error @ error)), *SI_SDR_RANGE))


def segmental_snr(clean: Samples, processed: Samples) -> float:
    def energy(audio: Samples) -> Array:
        return np.einsum("fk,k->f", _frames(np.square(audio)), np.square(_WINDOW)).astype(np.float64)

    ratio = energy(clean) / (energy(clean - processed) + _EPSILON)
    return float(np.clip(10 * np.log10(ratio + _EPSILON), *SSNR_RANGE).mean())


class SpectralDistances:
    """LLR and WSS of one pair, from one FFT of each frame."""

    def __init__(self, clean: Samples, processed: Samples) -> None:
        features = np.stack([_lags_and_bands(clean), _lags_and_bands(processed)])
        self._lags, self._bands = features[:, :_LAGS], features[:, _LAGS:]

    @cached_property
    def llr(self) -> float:
        """A silent output frame has the flat predictor, as faint hiss does. Silent references are skipped."""
        lags = self._lags[..., self._lags[0, 0] > 0]
        if lags.size == 0:
            raise Unscorable("the reference is silent")
        predictors = _linear_predictors(lags)
        errors = lags[0, 0] * np.sum(predictors**2, axis=1)
        for lag in range(1, _LAGS):
            errors += 2 * lags[0, lag] * np.sum(predictors[:, lag:] * predictors[:, :-lag], axis=1)
        errors = np.maximum(errors, _EPSILON * lags[0, 0])
        return _mean_of_lowest(np.log(errors[1] / errors[0]))

    def wss(self, scale: float = 1.0) -> float:
        """Klatt's weighted spectral slope distance, with both signals multiplied by `scale`."""
        level = 10 * np.log10(np.maximum(self._bands * scale**2, 1e-10))
        slope = np.diff(level, axis=1)
        below_highest = level.max(axis=1, keepdims=True) - level[:, :-1]
        below_peak = _nearby_peaks(level, slope > 0) - level[:, :-1]
        weight = np.sum(20 / (20 + below_highest) / (1 + below_peak), axis=0)
        return _mean_of_lowest(np.sum(weight * (slope[0] - slope[1]) ** 2, axis=0) / weight.sum(axis=0))


def _frames(audio: Samples) -> Samples:
    count = (len(audio) - _FRAME) // _HOP
    if count < 1:
        raise Unscorable("too short for SSNR and the composites, which need 0.04 s")
    return sliding_window_view(audio, _FRAME)[::_HOP][:count]


def _lags_and_bands(audio: Samples) -> Array:
    """Each frame's autocorrelation and critical-band powers, as (17 + 25, frames)."""
    from scipy.fft import rfft

    frames = _frames(audio)
    features = []
    for start in range(0, len(frames), _BLOCK_FRAMES):
        spectrum = rfft(frames[start : start + _BLOCK_FRAMES] * _WINDOW, _FFT_SIZE)
        features.append(np.square(np.abs(spectrum), dtype=np.float64) @ _power_projection())
    return np.concatenate(features).T


@cache
def _power_projection() -> Array:
    """Both the lags and the bands are linear in the power spectrum, as the FFT is long enough not to wrap."""
    bins = np.arange(_FFT_SIZE // 2 + 1)[:, None]
    lags = 2 / _FFT_SIZE * np.cos(2 * np.pi * bins * np.arange(_LAGS) / _FFT_SIZE)
    lags[[0, -1]] /= 2
    bins_per_hz = 512 / 8000
    offset = (bins - np.floor(_BAND_CENTRES_HZ * bins_per_hz)) / (_BANDWIDTHS_HZ * bins_per_hz)
    bands = 70 / _BANDWIDTHS_HZ * np.exp(-11 * offset**2)
    return np.hstack([lags, np.where(bands > np.exp(-30 / 4.606), bands, 0)])


def _linear_predictors(lags: Array) -> Array:
    """The Levinson-Durbin recursion on (signals, lags, frames), for all frames at once."""
    predictors = np.zeros_like(lags)
    predictors[:, 0] = 1
    error = lags[:, 0].copy()
    for order in range(1, _LAGS):
        residual = np.sum(predictors[:, :order] * lags[:, order:0:-1], axis=1)
        reflection = np.divide(-residual, error, out=np.zeros_like(error), where=error > 0)
        predictors[:, 1 : order + 1] += reflection[:, None] * predictors[:, order - 1 :: -1]
        error *= 1 - reflection**2
    return predictors


def _nearby_peaks(level: Array, rising: NDArray[np.bool_]) -> Array:
    """Uphill this stops one band short of the top, as Loizou's code does and every paper's score with it."""
    count = rising.shape[1]
    band = np.arange(count)[:, None]
    next_fall = np.minimum.accumulate(np.where(rising, count, band)[:, ::-1], axis=1)[:, ::-1]
    last_rise = np.maximum.accumulate(np.where(rising, band, -1), axis=1)
    return np.take_along_axis(level, np.where(rising, next_fall - 1, last_rise + 1), axis=1)


def _mean_of_lowest(distances: Array) -> float:
    return float(np.sort(distances)[: round(0.95 * len(distances))].mean())
