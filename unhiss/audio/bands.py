"""Running a process at its own sample rate, while keeping the band that it cannot hear."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from unhiss.audio.limits import Samples
from unhiss.audio.resample import resample

_HOP_SECONDS = 0.008
_KNOT_SAMPLES = 32
# The part of the shared bandwidth, from the top, whose treatment the band above it copies.
_TOP_FRACTION = 0.25


def process_at_rate(
    process: Callable[[Samples], Samples], audio: Samples, sample_rate: int, process_rate: int
) -> Samples:
    """Mono audio through `process`. What resampling would lose follows the gain of the top band.

    If the process changes nothing, the very same array comes back.
    """
    if sample_rate == process_rate:
        before = audio
    else:
        # A few samples more, or rounding would leave the way back short and a tiny input empty.
        padded = np.pad(audio, (0, sample_rate // process_rate + 1))
        before = resample(padded, sample_rate, process_rate)
        before = before[: -(-len(audio) * process_rate // sample_rate)]
    after = process(before)
    if np.array_equal(before, after):
        return audio
    if sample_rate == process_rate:
        return after

    hop = round(_HOP_SECONDS * process_rate)
    gains = _top_band_gains(before, after, hop, min(1.0, sample_rate / process_rate))
    # The gain goes on all of the audio, and the process's own result then takes the place of the shared band.
    change = after - _gain_curve(gains, hop, len(before)) * before
    restored = resample(np.pad(change, (0, 1)), process_rate, sample_rate)[: len(audio)]
    return restored + _gain_curve(gains, hop * sample_rate / process_rate, len(audio)) * audio


def _gain_curve(gains: np.ndarray, hop: float, length: int) -> Samples:
    """Straight lines between gains that lie `hop` samples apart. np.interp is slow, so it only sets knots."""
    places = np.arange(0, length + _KNOT_SAMPLES, _KNOT_SAMPLES) / hop
    knots = np.interp(places, np.arange(len(gains)), gains).astype(np.float32)[:, None]
    ramp = np.linspace(0, 1, _KNOT_SAMPLES, endpoint=False, dtype=np.float32)
    return (knots[:-1] + np.diff(knots, axis=0) * ramp).ravel()[:length]


def _top_band_gains(before: Samples, after: Samples, hop: int, bandwidth: float) -> np.ndarray:
    """For a frame centred on each hop, how much of the top band the process let through."""
    frames = sliding_window_view(np.pad(np.stack([before, after]), ((0, 0), (hop, hop))), 2 * hop, axis=1)
    spectra = np.fft.rfft(frames[:, ::hop] * np.hanning(2 * hop).astype(np.float32))
    top = round(bandwidth * hop)
    levels = np.linalg.norm(spectra[..., round((1 - _TOP_FRACTION) * top) : top], axis=-1)
    return np.minimum(levels[1] / np.maximum(levels[0], 1e-20), 1)
