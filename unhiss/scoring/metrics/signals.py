"""What every metric may assume of its input, and how long input is cut."""

import math

import numpy as np
from numpy.typing import NDArray

from unhiss.errors import UnhissError

SAMPLE_RATE = 16_000
FULL_SCALE = 32_768
# Codecs and framing move the end of a file by less. Beyond it, the two are not the same recording.
LENGTH_TOLERANCE = SAMPLE_RATE // 4

Samples = NDArray[np.float32]


class Unscorable(UnhissError):
    """The reference gives a metric nothing to measure against."""


def as_heard(audio: NDArray[np.floating]) -> Samples:
    """Clamps and rounds to 16 bits, so that no score rests on what a player would not play."""
    levels = np.rint(np.clip(audio, -1, 1 - 1 / FULL_SCALE) * FULL_SCALE)
    # Adding zero turns -0 into 0, which hashes as the same audio read from a file does.
    return (levels / FULL_SCALE + 0).astype(np.float32, copy=False)


def fit_length(audio: Samples, length: int) -> Samples:
    return np.pad(audio[:length], (0, max(0, length - len(audio))))


def is_silent(audio: Samples) -> bool:
    return len(audio) == 0 or bool(np.ptp(audio) == 0)


def length_fault(length: int, expected: int) -> str | None:
    if abs(length - expected) <= LENGTH_TOLERANCE:
        return None
    return f"lasts {length / SAMPLE_RATE:.2f} s instead of {expected / SAMPLE_RATE:.2f} s"


def speech_pieces(clean: Samples, processed: Samples, longest_seconds: int) -> list[tuple[Samples, Samples]]:
    """Cuts a pair into the fewest equal pieces that fit, less those 40 dB below the loudest reference."""
    count = math.ceil(len(clean) / (longest_seconds * SAMPLE_RATE))
    pieces = list(zip(np.array_split(clean, count), np.array_split(processed, count), strict=True))
    powers = [np.var(reference) for reference, _ in pieces]
    return [piece for piece, power in zip(pieces, powers, strict=True) if power >= max(powers) * 1e-4]
