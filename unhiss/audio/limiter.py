"""Keeping peaks under a ceiling without clipping them."""

import numpy as np

from unhiss.audio.limits import Samples

_STEP_SECONDS = 0.01


def limit_peaks(audio: Samples, sample_rate: int, ceiling: float = 1.0) -> Samples:
    """Turns (samples, channels) down smoothly around each peak above the ceiling, and nowhere else."""
    magnitude = np.abs(audio)
    if not magnitude.max(initial=0) > ceiling:
        return audio
    step = round(_STEP_SECONDS * sample_rate)
    peaks = np.maximum.reduceat(magnitude, np.arange(0, len(audio), step)).max(axis=1)
    allowed = np.pad(ceiling / np.maximum(peaks, ceiling), 1, mode="edge")
    # Each boundary takes the lower gain of its two steps, so the line between two never exceeds either.
    boundaries = np.minimum(allowed[:-1], allowed[1:])
    gain = np.interp(np.arange(len(audio)) / step, np.arange(len(boundaries)), boundaries)
    return np.clip(audio * gain.astype(np.float32)[:, None], -ceiling, ceiling)
