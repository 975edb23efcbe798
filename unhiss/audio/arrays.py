"""Turning a caller's array into checked float audio."""

import numpy as np
from numpy.typing import ArrayLike

from unhiss.audio import limits
from unhiss.audio.limits import Samples
from unhiss.errors import UnhissError

_NAME = "the audio"


def checked_audio(audio: ArrayLike, sample_rate: int) -> Samples:
    """Float32 in the caller's shape, with integers scaled to [-1, 1]. It may share the caller's memory."""
    array = np.asarray(audio)
    if array.ndim not in (1, 2):
        raise UnhissError(f"{_NAME} must be shaped (samples,) or (samples, channels), not {array.shape}")
    if array.size == 0:
        raise UnhissError(f"{_NAME} is empty")
    channels = array.size // len(array)
    if len(array) <= limits.MAX_CHANNELS < channels:
        raise UnhissError(
            f"{_NAME} is shaped {array.shape}, which looks like (channels, samples); "
            "pass (samples, channels), for example audio.T"
        )
    limits.check_format(_NAME, sample_rate, channels)
    limits.check_length(_NAME, len(array) / sample_rate)
    samples = _to_float(array)
    limits.check_finite(_NAME, samples)
    return samples


def _to_float(array: np.ndarray) -> Samples:
    kind, size = array.dtype.kind, array.dtype.itemsize
    if kind == "f":
        return array.astype(np.float32, copy=False)
    # No recording has 64-bit integers: they come from Python lists, whose full scale is unknown.
    if kind not in "iu" or size > 4:
        raise UnhissError(f"{_NAME} holds {array.dtype}; pass floats, or integers of 8, 16 or 32 bits")
    scaled = array.astype(np.float32) / np.float32(2 ** (8 * size - 1))
    return scaled - 1 if kind == "u" else scaled
