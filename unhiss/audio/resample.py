"""Changing the sample rate without shifting the sound."""

import soxr

from unhiss.audio.limits import Samples


def resample(audio: Samples, from_rate: int, to_rate: int) -> Samples:
    """Resamples (samples,) or (samples, channels). At an equal rate the same array comes back."""
    return audio if from_rate == to_rate else soxr.resample(audio, from_rate, to_rate)
