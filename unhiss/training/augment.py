"""Random variations that make a few hours of speech and noise stand for many."""

import functools

import numpy as np
from scipy import fft

from unhiss.audio.degrade import Samples, loop_to_length
from unhiss.networks.base import SAMPLE_RATE

Generator = np.random.Generator


@functools.lru_cache(maxsize=8)
def _octaves(length: int) -> Samples:
    """Each bin's distance from 1 kHz."""
    return np.log2(np.maximum(fft.rfftfreq(length, 1 / SAMPLE_RATE), 16) / 1000).astype(np.float32)


def _gain(db: np.ndarray) -> Samples:
    return np.exp(db.astype(np.float32) * np.float32(np.log(10) / 20))


def random_curve(length: int, rng: Generator, depth_db: float, tilt_db: float = 0) -> Samples:
    """An equaliser for the bins of `length` samples: a random gain at each octave, and a tilt per octave."""
    knots = np.arange(-7, 4) + rng.random()
    return _gain(np.interp(_octaves(length), knots, rng.normal(0, depth_db, len(knots)) + tilt_db * knots))


def narrow_peaks(length: int, rng: Generator) -> Samples:
    """Resonances and hums: a few peaks at random, or at the harmonics of one pitch."""
    count, bins = rng.integers(1, 9), length // 2 + 1
    harmonics = rng.uniform(45, 400) * np.arange(1, count + 1)
    curve = np.ones(bins, np.float32)
    for hertz in harmonics if rng.random() < 0.5 else 2 ** rng.uniform(6, 12.9, count):
        width = 2 ** rng.uniform(0, 5) * length / SAMPLE_RATE
        distance = (np.arange(bins, dtype=np.float32) - hertz * length / SAMPLE_RATE) / width
        curve += 10 ** rng.uniform(0.3, 1.3) / (1 + distance * distance)
    return curve


def rumble(length: int, rng: Generator) -> Samples:
    """A steep lift of the lowest notes, as in vehicles, wind and ventilation."""
    above_corner = _octaves(length) - np.log2(rng.uniform(25, 250) / 1000)
    lift = 10 ** rng.uniform(0.4, 1.7) / (1 + np.exp2(above_corner * rng.uniform(2, 4)))
    return (1 + lift).astype(np.float32)


def sibilance(length: int, rng: Generator) -> Samples:
    """A lift in the treble, which makes an "s" as loud as a vowel, as some voices and microphones do."""
    distance = (_octaves(length) - np.log2(rng.uniform(4000, 7000) / 1000)) / rng.uniform(0.15, 0.6)
    return _gain(rng.uniform(6, 20) * np.exp(-distance * distance))


def band_limit(length: int, rng: Generator) -> Samples:
    """A telephone's band half the time; otherwise only the top is missing, as after a low sample rate."""
    telephone = rng.random() < 0.5
    low, high = (
        (rng.uniform(150, 350), rng.uniform(3300, 3900)) if telephone else (10, rng.uniform(3700, 7000))
    )
    hertz = fft.rfftfreq(length, 1 / SAMPLE_RATE)
    edges = [low / 2, low, high, high + rng.uniform(100, 600)]
    return _gain(np.interp(hertz, edges, [-rng.uniform(20, 70), 0, 0, -rng.uniform(50, 100)]))


def filtered(audio: Samples, curve: np.ndarray) -> Samples:
    return fft.irfft(fft.rfft(audio) * curve.astype(np.float32, copy=False), audio.shape[-1])


def source_length(length: int, speed: float) -> int:
    """About how many samples play in `length` at this speed, rounded to suit the FFT."""
    return int(fft.next_fast_len(round(length * speed)))


def stretched(audio: np.ndarray, length: int, curve: Samples) -> Samples:
    """Changes speed and pitch so that the audio fills `length` samples, and equalises it in the same FFT."""
    spectrum = fft.rfft(audio.astype(np.float32))[: len(curve)]
    return fft.irfft(spectrum * curve[: len(spectrum)] * (length / len(audio)), length)


def wander(length: int, rng: Generator) -> Samples:
    """A gain that drifts over time."""
    knots = 2 + int(length / SAMPLE_RATE * 2 ** rng.uniform(-1, 3))
    return _gain(
        np.interp(np.arange(length), np.linspace(0, length, knots), rng.normal(0, rng.uniform(3, 9), knots))
    )


def bursts(length: int, rng: Generator) -> Samples:
    """A gain with sudden decaying jumps: clatter, steps and knocks."""
    gain = np.ones(length, np.float32)
    for start in rng.integers(length, size=rng.integers(1, 2 + 5 * length // SAMPLE_RATE)):
        decay = SAMPLE_RATE * 2 ** rng.uniform(-8, -3)
        tail = np.arange(min(length - start, int(8 * decay)), dtype=np.float32)
        gain[start : start + len(tail)] += 10 ** rng.uniform(0.2, 1.25) * np.exp(-tail / decay)
    return gain


def noise_curve(length: int, rng: Generator) -> Samples:
    curve = random_curve(length, rng, rng.uniform(1, 6), rng.normal(-0.5, 1.8))
    if rng.random() < 0.15:
        curve *= narrow_peaks(length, rng)
    if rng.random() < 0.3:
        curve *= rumble(length, rng)
    return curve


def varied_noise(clip: np.ndarray, length: int, rng: Generator) -> Samples:
    """A stretch of a noise at another speed, with another colour and course."""
    speed = 1.0 if rng.random() < 0.3 else rng.uniform(0.8, 1.35)
    noise = stretched(
        loop_to_length(clip, source_length(length, speed), rng), length, noise_curve(length, rng)
    )
    if rng.random() < 0.25:
        noise *= wander(length, rng)
    if rng.random() < 0.15:
        noise += filtered(noise * (bursts(length, rng) - 1), random_curve(length, rng, 5, 1.5))
    return noise
