"""Ways to make clean mono speech worse, shared by training, the suites and the demo."""

import numpy as np
from numpy.typing import NDArray
from scipy import fft

Samples = NDArray[np.float32]


def power(audio: Samples) -> float:
    return float(np.mean(np.square(audio)))


def loop_to_length(audio: Samples, length: int, rng: np.random.Generator) -> Samples:
    """`length` samples from a random offset, repeating the audio if it is too short."""
    spare = len(audio) - length
    if spare >= 0:
        start = rng.integers(spare + 1)
        return audio[start : start + length]
    return np.resize(np.roll(audio, rng.integers(len(audio))), length)


def noise_at_snr(noise: Samples, speech_power: float, snr_db: float) -> Samples:
    """The noise, scaled to lie `snr_db` below speech of the given mean square."""
    return noise * np.float32(np.sqrt(speech_power / max(power(noise), 1e-20) / 10 ** (snr_db / 10)))


def coloured_noise(length: int, exponent: float, rng: np.random.Generator) -> Samples:
    """Unit-power noise whose spectrum falls as f^-exponent: 0 is white, 1 pink, 2 brown."""
    size = fft.next_fast_len(length, real=True)
    # Level below 1/400 of the rate (40 Hz at 16 kHz), or inaudible drift would hold all the power.
    slope = np.maximum(fft.rfftfreq(size), 1 / 400).astype(np.float32) ** (-exponent / 2)
    noise = fft.irfft(fft.rfft(rng.standard_normal(size, dtype=np.float32)) * slope, size)[:length]
    return noise_at_snr(noise, 1.0, 0.0)


def synthetic_room(rt60: float, sample_rate: int, rng: np.random.Generator) -> Samples:
    """An impulse response: the direct sound, 3 ms of nothing, then a tail that falls 60 dB in `rt60` s."""
    time = np.arange(int(rt60 * sample_rate)) / sample_rate
    tail = rng.standard_normal(len(time)) * 10 ** (-3 * time / rt60) * (time > 0.003)
    # A distant microphone, with 10 dB more tail than direct sound.
    response = tail * np.sqrt(10 / np.sum(tail**2))
    response[0] = 1
    return response.astype(np.float32)


def reverberate(audio: Samples, response: Samples, wet: float = 0.3) -> Samples:
    """Blends the audio with its convolution at equal power. The default blend is the SE-MSB paper's."""
    magnitude = np.abs(response)
    response = response[np.argmax(magnitude >= 0.1 * magnitude.max()) :][: len(audio)]
    size = fft.next_fast_len(len(audio) + len(response), real=True)
    echoed = fft.irfft(fft.rfft(audio, size) * fft.rfft(response, size), size)[: len(audio)]
    return wet * noise_at_snr(echoed, power(audio), 0.0) + (1 - wet) * audio


def clip_power(audio: Samples, loss_db: float) -> Samples:
    """Clips symmetrically, at the threshold that takes `loss_db` off the power."""
    wanted = power(audio) * 10 ** (-loss_db / 10)
    low, high = 0.0, float(np.abs(audio).max())
    for _ in range(25):
        middle = (low + high) / 2
        low, high = (middle, high) if power(np.clip(audio, -middle, middle)) < wanted else (low, middle)
    return np.clip(audio, -high, high)
