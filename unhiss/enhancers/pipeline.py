"""The one way from a recording to its cleaned version, for the page, the commands and scoring."""

import numbers
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unhiss.audio import chunks
from unhiss.audio.arrays import checked_audio
from unhiss.audio.bands import process_at_rate
from unhiss.audio.limiter import limit_peaks
from unhiss.audio.limits import Samples
from unhiss.enhancers.base import Enhancer
from unhiss.errors import UnhissError

MAX_STEPS = 1000
MAX_SEED = 2**32 - 1
_OVERLAP_SECONDS = 0.25
# Zeros for this long are an edit or a mute, not a waveform passing through.
_SILENCE_SECONDS = 0.02


def enhance_array(
    enhancer: Enhancer,
    audio: ArrayLike,
    sample_rate: int,
    *,
    strength: float = 1.0,
    steps: int | None = None,
    seed: int = 0,
) -> Samples:
    """Cleans (samples,) or (samples, channels) into a new float32 array of the same shape and level.

    A broken model's NaN is passed on, so that scoring can count it.
    """
    samples = checked_audio(audio, sample_rate)
    blocks = [samples.reshape(len(samples), -1)]
    cleaned = enhance_blocks(enhancer, blocks, int(sample_rate), strength=strength, steps=steps, seed=seed)
    return np.concatenate(list(cleaned)).reshape(samples.shape)


def enhance_blocks(
    enhancer: Enhancer,
    blocks: Iterable[Samples],
    sample_rate: int,
    *,
    strength: float = 1.0,
    steps: int | None = None,
    seed: int = 0,
) -> Iterator[Samples]:
    """Cleans a stream of checked (samples, channels), holding only a few chunks at a time."""
    check_settings(strength, steps, seed)
    if strength == 0:
        return iter(blocks)

    def clean(numbered: tuple[int, Samples]) -> Samples:
        chunk_seed, chunk = numbered
        model = partial(_run, enhancer, steps=steps, seed=chunk_seed)
        channel = partial(_clean_channel, model, sample_rate=sample_rate, model_rate=enhancer.sample_rate)
        cleaned = _map_distinct_channels(enhancer, channel, chunk)
        # Cleaning clipped speech rebuilds peaks above full scale, which saving would clip again.
        cleaned = limit_peaks(cleaned, sample_rate, ceiling=max(1.0, float(np.abs(chunk).max())))
        return blend(chunk, cleaned, strength)

    size = int(enhancer.chunk_seconds * sample_rate)
    overlap = min(round(_OVERLAP_SECONDS * sample_rate), size // 4)
    # Each chunk has its own seed, or a sampling model would repeat its noise every few seconds.
    return chunks.join(enhancer.map(clean, enumerate(chunks.split(blocks, size, overlap), seed)), overlap)


def blend(original: Samples, cleaned: Samples, strength: float) -> Samples:
    """From the original at strength 0 to the cleaned audio at 1."""
    return cleaned if strength == 1 else original + np.float32(strength) * (cleaned - original)


def check_settings(strength: float = 1.0, steps: int | None = None, seed: int = 0) -> None:
    if not (isinstance(strength, numbers.Real) and 0 <= float(strength) <= 1):
        raise UnhissError(f"strength must be from 0 to 1, not {strength!r}")
    if steps is not None and not (isinstance(steps, numbers.Integral) and 1 <= steps <= MAX_STEPS):
        raise UnhissError(f"steps must be a whole number from 1 to {MAX_STEPS}, not {steps!r}")
    if not (isinstance(seed, numbers.Integral) and 0 <= seed <= MAX_SEED):
        raise UnhissError(f"seed must be a whole number from 0 to {MAX_SEED}, not {seed!r}")


def _run(enhancer: Enhancer, audio: Samples, steps: int | None, seed: int) -> Samples:
    return enhancer(audio[None], steps=steps, seed=seed)[0]


def _map_distinct_channels(
    enhancer: Enhancer, clean: Callable[[Samples], Samples], chunk: Samples
) -> Samples:
    """Cleans each channel on its own, but copies the result to any channel that repeats another."""
    channels = np.ascontiguousarray(chunk.T)
    firsts = [
        next((i for i in range(index) if np.array_equal(channels[i], channel)), index)
        for index, channel in enumerate(channels)
    ]
    distinct = sorted(set(firsts))
    cleaned = dict(zip(distinct, enhancer.map(clean, (channels[i] for i in distinct)), strict=True))
    return np.stack([cleaned[i] for i in firsts], axis=1, dtype=np.float32)


def _clean_channel(
    model: Callable[[Samples], Samples], audio: Samples, sample_rate: int, model_rate: int
) -> Samples:
    if not audio.any():
        return audio
    sounding = ~_digital_silence(audio, round(_SILENCE_SECONDS * sample_rate))
    # A DC offset would upset the model's own level normalisation. A constant has nothing else to show it.
    offset = audio.mean(where=sounding, dtype=np.float64) if np.ptp(audio) else 0
    centred = (audio - np.float32(offset)) * sounding
    cleaned = process_at_rate(model, centred, sample_rate, model_rate)
    return audio if cleaned is centred else cleaned * sounding


def _digital_silence(audio: Samples, shortest: int) -> NDArray[np.bool_]:
    """Marks every run of at least `shortest` zeros."""
    silent = np.zeros(len(audio), bool)
    runs = np.flatnonzero(np.diff(audio == 0, prepend=False, append=False)).reshape(-1, 2)
    for start, stop in runs[runs[:, 1] - runs[:, 0] >= shortest]:
        silent[start:stop] = True
    return silent
