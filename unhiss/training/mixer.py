"""Makes pairs of clean and degraded speech on the fly."""

from collections.abc import Callable
from functools import partial

import numpy as np

from unhiss.audio import degrade
from unhiss.audio.degrade import Samples
from unhiss.networks.base import SAMPLE_RATE
from unhiss.training import augment
from unhiss.training.pools import Pool
from unhiss.training.recipe import Mixing

Generator = np.random.Generator
NoiseMaker = Callable[[int, Generator], Samples]


def crop(clip: np.ndarray, length: int, rng: Generator) -> Samples:
    """From a random offset along the last axis. A short clip gets zeros on the right."""
    start = rng.integers(max(clip.shape[-1] - length, 0) + 1)
    piece = np.zeros((*clip.shape[:-1], length), np.float32)
    piece[..., : clip.shape[-1]] = clip[..., start : start + length]
    return piece


def unit_level(pair: Samples) -> Samples:
    """(clean, noisy), centred and both scaled so that the noisy one has unit variance."""
    return (pair - pair.mean(-1, keepdims=True)) / max(pair[1].std(), 1e-8)


class Soundscape:
    """Noise from recordings, with the babble and the plain coloured noise that collections lack."""

    def __init__(self, recordings: Pool, voices: Pool, rooms: Pool | None, augmented: bool) -> None:
        self.recordings, self.voices, self.rooms, self.augmented = recordings, voices, rooms, augmented

    def __call__(self, length: int, rng: Generator) -> Samples:
        if not self.augmented:
            return self._recording(length, rng)
        noise = self._one_source(length, rng)
        if rng.random() < 0.5:
            noise += degrade.noise_at_snr(self._one_source(length, rng), 1.0, rng.uniform(-5, 15))
        return noise

    def _one_source(self, length: int, rng: Generator) -> Samples:
        kind, longest = rng.random(), length * 3 // 2
        if kind < 0.6:
            source = self._recording(longest, rng)
        elif kind < 0.85:
            source = self._babble(augment.source_length(length, 1.0), rng)
        else:
            source = degrade.coloured_noise(length, rng.uniform(0, 2), rng)
        return degrade.noise_at_snr(augment.varied_noise(source, length, rng), 1.0, 0)

    def _recording(self, length: int, rng: Generator) -> Samples:
        return degrade.loop_to_length(self.recordings[self.recordings.draw(rng)], length, rng).astype(
            np.float32
        )

    def _babble(self, length: int, rng: Generator) -> Samples:
        crowd = np.zeros(length, np.float32)
        for _ in range(rng.integers(3, 10)):
            voice = self.voices.draw(rng)
            gain = np.float32(10 ** rng.normal(0, 0.15) / np.sqrt(self.voices.powers[voice]))
            crowd += degrade.loop_to_length(self.voices[voice], length, rng) * gain
        return degrade.reverberate(crowd, random_room(self.rooms, rng), rng.uniform(0.7, 1))


def random_room(rooms: Pool | None, rng: Generator) -> Samples:
    if rooms is None or rng.random() < 0.5:
        return degrade.synthetic_room(rng.uniform(0.15, 1.0), SAMPLE_RATE, rng)
    return rooms[rooms.draw(rng)].astype(np.float32)


class Mixer:
    def __init__(self, speech: Pool, noise: NoiseMaker, rooms: Pool | None, mixing: Mixing) -> None:
        self.speech, self.noise, self.rooms, self.mixing = speech, noise, rooms, mixing

    def example(self, index: int, length: int, rng: Generator) -> Samples:
        """(clean, noisy) at about unit level."""
        pair = unit_level(self.degrade(*self._speech_crop(length, rng), rng))
        # A whole recording is levelled at once, so its parts come at other levels than this.
        return pair * np.float32(10 ** rng.uniform(-0.2, 0.15))

    def degrade(self, clean: Samples, speech_power: float, rng: Generator) -> Samples:
        """(clean, noisy). The SNR refers to `speech_power`, which is that of the whole utterance."""
        mixing, length = self.mixing, len(clean)
        speech, in_room = clean, None
        if rng.random() < mixing.reverberant:
            room, wet = random_room(self.rooms, rng), rng.uniform(*mixing.wet)
            in_room = partial(degrade.reverberate, response=room, wet=wet)
            speech = in_room(clean)
        pair = np.stack([clean if mixing.dereverberate else speech, speech])
        kind = rng.random()
        if kind < mixing.noise_only:
            pair[:] = 0
        if kind < 1 - mixing.noiseless:
            noise = degrade.noise_at_snr(self.noise(length, rng), speech_power, rng.uniform(*mixing.snr_db))
            pair[1] += in_room(noise) if in_room and mixing.noise_in_room else noise
        if rng.random() < mixing.band_limited:
            pair = augment.filtered(pair, augment.band_limit(length, rng))
        if rng.random() < mixing.clipped:
            pair[1] = degrade.clip_power(pair[1], rng.uniform(*mixing.clipping_db))
        if rng.random() < mixing.gapped:
            start = rng.integers(-length // 4, length)
            pair[:, max(start, 0) : max(start + rng.integers(length // 2), 0)] = 0
        return pair

    def _speech_crop(self, length: int, rng: Generator) -> tuple[Samples, float]:
        index = self.speech.draw(rng)
        clip, power = self.speech[index], self.speech.powers[index]
        if not self.mixing.augment:
            return crop(clip, length, rng), power
        speed = 1.0 if rng.random() < 0.4 else rng.uniform(0.9, 1.18)
        plain = crop(clip, augment.source_length(length, speed), rng)
        curve = augment.random_curve(length, rng, rng.uniform(0, 3), rng.normal(0, 0.6))
        if self.mixing.sibilant and rng.random() < self.mixing.sibilant:
            curve *= augment.sibilance(length, rng)
        varied = augment.stretched(plain, length, curve)
        return varied, power * (degrade.power(varied) + 1e-12) / (degrade.power(plain) + 1e-12)


class PairedSet:
    """Recorded pairs, in a new order each epoch, as they are or mixed afresh with each other's noise."""

    def __init__(self, clean: Pool, noisy: Pool, mixing: Mixing, seed: int) -> None:
        self.clean, self.noisy, self.mixing, self.seed = clean, noisy, mixing, seed
        self.usable = np.intersect1d(clean.usable, noisy.usable)
        self._mixer = Mixer(clean, self._noise, None, mixing)

    def pair(self, index: int) -> Samples:
        length = min(self.clean.lengths[index], self.noisy.lengths[index])
        return np.stack([self.clean[index][:length], self.noisy[index][:length]], dtype=np.float32)

    def example(self, index: int, length: int, rng: Generator) -> Samples:
        if self.mixing.dynamic and self.mixing.augment:
            return self._mixer.example(index, length, rng)
        epoch, place = divmod(index, len(self.usable))
        pair = self.pair(np.random.default_rng([self.seed, epoch]).permutation(self.usable)[place])
        if self.mixing.dynamic:
            pair = self._mixer.degrade(pair[0], degrade.power(pair[0]), rng)
        return crop(unit_level(pair), length, rng)

    def _noise(self, length: int, rng: Generator) -> Samples:
        clean, noisy = self.pair(int(rng.choice(self.usable)))
        take = augment.varied_noise if self.mixing.augment else degrade.loop_to_length
        return take(noisy - clean, length, rng)
