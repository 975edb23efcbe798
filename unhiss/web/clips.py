"""The stretch of audio that the models are compared on, made worse if the visitor asks."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from unhiss.audio import degrade
from unhiss.audio.limits import Samples
from unhiss.audio.resample import resample
from unhiss.web import storage
from unhiss.web.sources import Source
from unhiss.web.spectrogram import loudest

NOISE_EXPONENTS = {"White": 0.0, "Pink": 1.0, "Brown": 2.0}


@dataclass(frozen=True)
class Recipe:
    start: float = 0
    seconds: float = 10
    """With `start`, the excerpt. A short recording is always taken whole."""
    noise: str = "None"
    snr_db: float = 5
    rt60: float = 0
    clipping_db: float = 0

    @property
    def damages(self) -> bool:
        return self.noise in NOISE_EXPONENTS or self.rt60 > 0 or self.clipping_db > 0


@dataclass(frozen=True)
class Track:
    """Audio kept on disk, so that idle visitors cost no memory and the sweeper deletes it."""

    path: Path

    @classmethod
    def keep(cls, audio: Samples, source: Source) -> Track:
        path = storage.new_folder(source.folder) / "samples.npy"
        np.save(path, audio)
        return cls(path)

    def load(self) -> Samples:
        return np.load(self.path)


@dataclass(frozen=True)
class Clip:
    source: Source
    start: float
    seconds: float
    noisy: Track
    reference: Track | None
    """At the source's rate. Its channels, and the last few samples, may differ from the clip's."""
    main_channel: int
    """The loudest, which is the one to plot and score: a mix of the channels could cancel."""
    top_power: float
    """The top of every plot's colour scale."""

    def main(self, audio: Samples) -> Samples:
        """The main channel of the clip, of an output, or of a reference with fewer channels."""
        return audio[:, min(self.main_channel, audio.shape[1] - 1)]


def make_clip(source: Source, reference: Source | None, recipe: Recipe) -> Clip:
    start, seconds = 0.0, source.seconds
    if source.is_long:
        seconds = min(recipe.seconds, source.longest_excerpt)
        start = max(0.0, min(recipe.start, source.seconds - seconds))
    rate = source.sample_rate
    audio = source.read(start, seconds)
    clean = resample(reference.read(start, seconds), reference.sample_rate, rate) if reference else None
    if recipe.damages:
        clean = audio if clean is None else clean
        audio = _damage(audio, rate, recipe)
        headroom = max(1.0, float(np.abs(audio).max()))
        audio, clean = audio / headroom, clean / headroom
    main_channel = int(audio.var(axis=0).argmax())
    return Clip(
        source,
        start,
        len(audio) / rate,
        noisy=Track.keep(audio, source),
        reference=None if clean is None else Track.keep(clean, source),
        main_channel=main_channel,
        top_power=loudest(audio[:, main_channel], rate),
    )


def _damage(audio: Samples, sample_rate: int, recipe: Recipe) -> Samples:
    """In the order in which it happens: the room, then noise, then an overloaded recorder."""
    rng = np.random.default_rng(0)
    channels = []
    for channel in audio.T:
        if recipe.rt60 > 0:
            channel = degrade.reverberate(channel, degrade.synthetic_room(recipe.rt60, sample_rate, rng))
        if recipe.noise in NOISE_EXPONENTS:
            noise = degrade.coloured_noise(len(channel), NOISE_EXPONENTS[recipe.noise], rng)
            channel = channel + degrade.noise_at_snr(noise, degrade.power(channel), recipe.snr_db)
        if recipe.clipping_db > 0:
            channel = degrade.clip_power(channel, recipe.clipping_db)
        channels.append(channel)
    return np.stack(channels, axis=1, dtype=np.float32)
