"""Learns what degrades a pool of recordings, without any pairs, by collecting the noise that is in them."""

import numpy as np

from unhiss.audio import degrade
from unhiss.audio.degrade import Samples
from unhiss.enhancers.base import Enhancer
from unhiss.enhancers.pipeline import enhance_array
from unhiss.errors import UnhissError
from unhiss.networks.base import SAMPLE_RATE
from unhiss.training import augment
from unhiss.training.mixer import crop
from unhiss.training.pools import Pool

_CLIP = 10 * SAMPLE_RATE
_MOST_CLIPS = 400
_HOP = 256
_FEWEST_PAUSE_FRAMES = 25


class HarvestedNoise:
    """Makes noise from the latest harvest. A better model finds purer noise, which trains a better model."""

    def __init__(self, degraded: Pool) -> None:
        self.degraded = degraded
        self.noises: Pool

    def harvest(self, enhancer: Enhancer, rng: np.random.Generator) -> None:
        count = min(_MOST_CLIPS, max(len(self.degraded), int(self.degraded.lengths.sum()) // _CLIP))
        noises = []
        for _ in range(count):
            whole = self.degraded[self.degraded.draw(rng)]
            clip = crop(whole, min(len(whole), _CLIP), rng)
            noises.append(noise_in(clip, enhance_array(enhancer, clip, SAMPLE_RATE, steps=1)))
        self.noises = Pool.of(noises)
        if not len(self.noises.usable):
            raise UnhissError("no noise was found in the degraded recordings, so there is nothing to learn")

    def __call__(self, length: int, rng: np.random.Generator) -> Samples:
        noise = self._one(length, rng)
        if rng.random() < 0.4:
            noise += degrade.noise_at_snr(self._one(length, rng), 1.0, rng.uniform(0, 15))
        return noise

    def _one(self, length: int, rng: np.random.Generator) -> Samples:
        noise = self.noises[int(rng.choice(self.noises.usable))]
        take = augment.varied_noise if rng.random() < 0.75 else degrade.loop_to_length
        return degrade.noise_at_snr(take(noise, length, rng), 1.0, 0)


def noise_in(degraded: Samples, cleaned: Samples) -> Samples:
    """The clip's pauses, joined, if it has enough of them; otherwise what the cleaning removed.

    Pauses hold the whole noise, including the part that the cleaning does not yet know to remove.
    """
    if len(degraded) < 2 * _HOP * _FEWEST_PAUSE_FRAMES:
        return degraded - cleaned
    before, after = (
        np.lib.stride_tricks.sliding_window_view(audio, 2 * _HOP)[::_HOP] for audio in (degraded, cleaned)
    )
    pauses = np.flatnonzero(np.square(after).sum(1) < 0.25 * np.square(before).sum(1))
    if len(pauses) < _FEWEST_PAUSE_FRAMES:
        return degraded - cleaned
    # Neighbouring frames join without a seam, and others are cross-faded.
    frames = before[pauses] * np.hanning(2 * _HOP + 1)[:-1].astype(np.float32)
    return (frames[:-1, _HOP:] + frames[1:, :_HOP]).ravel()
