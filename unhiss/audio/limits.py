"""What counts as acceptable audio, however it arrives."""

import numpy as np
from numpy.typing import NDArray

from unhiss.errors import UnhissError

Samples = NDArray[np.float32]

MAX_SECONDS = 24 * 3600
MAX_BYTES = 64 * 2**30
MAX_CHANNELS = 32
MIN_RATE, MAX_RATE = 4_000, 384_000
# Files stream; this bounds the callers that need one whole, at 1 GiB of floats.
MAX_SAMPLES_IN_MEMORY = 2**28


def check_format(name: str, sample_rate: float, channels: int) -> None:
    if not MIN_RATE <= sample_rate <= MAX_RATE:
        raise UnhissError(
            f"{name} has a sample rate of {sample_rate} Hz; it must be from {MIN_RATE} to {MAX_RATE} Hz"
        )
    if channels > MAX_CHANNELS:
        raise UnhissError(f"{name} has {channels} channels; the limit is {MAX_CHANNELS}")


def check_length(name: str, seconds: float, max_seconds: float = MAX_SECONDS) -> None:
    if seconds > max_seconds:
        raise UnhissError(f"{name} is longer than the limit of {spoken(max_seconds)}")


def check_finite(name: str, audio: Samples) -> None:
    if not np.isfinite(audio).all():
        raise UnhissError(f"{name} holds samples that are not finite numbers (NaN or infinity)")


def spoken(seconds: float) -> str:
    """A length as one would say it, such as "90 seconds" or "3 hours"."""
    for unit, size in (("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds:.3g} seconds"
