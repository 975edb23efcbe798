"""The fixed delay of a streaming system or a codec, which would ruin every metric but PESQ."""

from collections.abc import Iterable
from statistics import median_low

import numpy as np
from scipy import fft

from unhiss.scoring.metrics.signals import LENGTH_TOLERANCE, SAMPLE_RATE, Samples, is_silent

_LONGEST = 20 * SAMPLE_RATE
_AGREEING_SHARE = 0.75
# In standard deviations of the other lags. Unrelated audio stays under half of this.
_CLEAR_PEAK = 15


def common_delay(pairs: Iterable[tuple[Samples, Samples]]) -> int:
    """By how many samples the outputs follow the inputs, or 0 unless most (input, output) pairs agree."""
    lags = [_lag(*pair) for pair in pairs if not any(map(is_silent, pair))]
    found = [lag for lag in lags if lag is not None]
    delay = median_low(found) if found else 0
    # A delay at another sample rate may fall between two of our samples.
    agreeing = sum(abs(lag - delay) <= 1 for lag in found)
    # One sample is a filter's own phase response, which is the system's to answer for.
    return delay if abs(delay) > 1 and agreeing >= _AGREEING_SHARE * len(lags) else 0


def without_delay(audio: Samples, delay: int) -> Samples:
    """Keeps the length, with zeros for what the system had not yet given or had cut off."""
    padded = np.pad(audio, (max(-delay, 0), max(delay, 0)))
    return padded[max(delay, 0) :][: len(audio)]


def _lag(given: Samples, output: Samples) -> int | None:
    """From the phases alone, since the waveforms of a vowel also match a whole period later."""
    given, output = given[:_LONGEST], output[:_LONGEST]
    size = fft.next_fast_len(max(len(given), len(output)) + 2 * LENGTH_TOLERANCE + 1, real=True)
    cross = fft.rfft(output, size) * fft.rfft(given, size).conj()
    lags = np.arange(-LENGTH_TOLERANCE, LENGTH_TOLERANCE + 1)
    match = np.abs(fft.irfft(cross / (np.abs(cross) + 1e-20), size)[lags])
    is_clear = match.max() > _CLEAR_PEAK * np.sqrt(np.mean(match**2))
    return int(lags[match.argmax()]) if is_clear else None
