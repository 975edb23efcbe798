"""Changing the sample rate without shifting the sound."""

from collections.abc import Iterable, Iterator

import numpy as np
import soxr

from unhiss.audio.limits import Samples


def resample(audio: Samples, from_rate: int, to_rate: int) -> Samples:
    """Resamples (samples,) or (samples, channels). At an equal rate the same array comes back."""
    return audio if from_rate == to_rate else soxr.resample(audio, from_rate, to_rate)


def resample_blocks(
    blocks: Iterable[Samples], from_rate: int, to_rate: int, channels: int
) -> Iterator[Samples]:
    """The same for a stream of (samples, channels)."""
    stream = soxr.ResampleStream(from_rate, to_rate, channels)
    for block in blocks:
        yield stream.resample_chunk(block)
    yield stream.resample_chunk(np.empty((0, channels), np.float32), last=True)
