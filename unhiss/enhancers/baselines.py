"""The untrained systems that give a model's scores a meaning. They need no torch."""

from abc import abstractmethod

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from unhiss.enhancers.base import Enhancer

Spectrum = NDArray[np.complex128]
Real = NDArray[np.float64]


class Baseline(Enhancer):
    chunk_seconds = 30.0

    def __init__(self, name: str, title: str) -> None:
        self.name = name
        self.title = title


class Unprocessed(Baseline):
    def __call__(
        self, audio: NDArray[np.float32], *, steps: int | None = None, seed: int = 0
    ) -> NDArray[np.float32]:
        return audio.copy()


class SpectralBaseline(Baseline):
    """Hann frames in, overlap-add out. The frames add up to a constant, so no second window is needed."""

    frame: int
    hop: int

    @abstractmethod
    def filter(self, spectrum: Spectrum) -> Spectrum:
        """Maps (frames, bins) of a signal that peaks at 1 to the same shape."""

    def __call__(
        self, audio: NDArray[np.float32], *, steps: int | None = None, seed: int = 0
    ) -> NDArray[np.float32]:
        cleaned = np.zeros_like(audio)
        for source, target in zip(audio, cleaned, strict=True):
            if peak := float(np.abs(source).max()):
                spectrum = self.filter(self._analyse(source.astype(np.float64) / peak))
                target[:] = peak * self._synthesise(spectrum)[: len(source)]
        return cleaned

    def _analyse(self, samples: Real) -> Spectrum:
        lead = self.frame - self.hop
        # Zeros at the edges would pass for the quietest frames.
        padded = np.pad(samples, (lead, lead + -len(samples) % self.hop), mode="reflect")
        frames = sliding_window_view(padded, self.frame)[:: self.hop]
        return np.fft.rfft(frames * np.hanning(self.frame + 1)[:-1])

    def _synthesise(self, spectrum: Spectrum) -> Real:
        overlap = self.frame // self.hop
        parts = np.fft.irfft(spectrum, self.frame).reshape(len(spectrum), overlap, self.hop)
        summed = np.zeros((len(spectrum) + overlap - 1, self.hop))
        for index in range(overlap):
            summed[index : index + len(spectrum)] += parts[:, index]
        return summed.ravel()[self.frame - self.hop :] * (2 / overlap)


class DecisionDirected(SpectralBaseline):
    """A gain for each bin, from the a priori SNR of Ephraim and Malah and a noise spectrum kept in pauses."""

    frame = 320
    hop = 160
    SMOOTHING = 0.98
    MIN_PRIOR_SNR = 10 ** (-25 / 10)
    # Twice the textbook's 120 ms, since the very quietest frames understate the noise.
    NOISE_FRAMES = 24
    SPEECH_THRESHOLD = 0.15
    FLOOR = 1e-16

    @abstractmethod
    def gain(self, wiener: Real, posterior: Real) -> Real:
        """From ξ/(1+ξ) and γ, the a priori and a posteriori SNR."""

    def filter(self, spectrum: Spectrum) -> Spectrum:
        powers = spectrum.real**2 + spectrum.imag**2 + self.FLOOR
        energy = powers.mean(axis=1)
        # Digital silence says nothing about the noise around it.
        sounding = np.flatnonzero(energy > 10 * self.FLOOR)
        noise = powers[sounding[np.argsort(energy[sounding])[: self.NOISE_FRAMES]]].mean(axis=0)
        speech = noise
        gains = np.zeros_like(powers)
        for index in sounding:
            power = powers[index]
            posterior = power / noise
            prior = self.SMOOTHING * speech / noise + (1 - self.SMOOTHING) * np.maximum(posterior - 1, 0)
            prior = np.maximum(prior, self.MIN_PRIOR_SNR)
            wiener = prior / (1 + prior)
            gains[index] = gain = self.gain(wiener, posterior)
            speech = gain * gain * power
            if (posterior @ wiener - np.log1p(prior).sum()) / len(power) < self.SPEECH_THRESHOLD:
                noise = self.SMOOTHING * noise + (1 - self.SMOOTHING) * power
        return spectrum * gains


class Wiener(DecisionDirected):
    """Scalart and Filho (1996), with the square-root gain of Loizou's textbook."""

    def gain(self, wiener: Real, posterior: Real) -> Real:
        return np.sqrt(wiener)


class LogMMSE(DecisionDirected):
    """Ephraim and Malah (1985)."""

    def gain(self, wiener: Real, posterior: Real) -> Real:
        from scipy.special import exp1

        return wiener * np.exp(0.5 * exp1(wiener * posterior))


class WPE(SpectralBaseline):
    """Weighted prediction error dereverberation, with the settings of the SE-MSB paper."""

    frame = 512
    hop = 128
    TAPS = 20
    DELAY = 3

    def filter(self, spectrum: Spectrum) -> Spectrum:
        from nara_wpe.wpe import wpe_v8

        # With barely more frames than taps the filter would predict, and so remove, the speech itself.
        if len(spectrum) < 3 * self.TAPS:
            return spectrum
        by_bin = np.ascontiguousarray(spectrum.T[:, None])
        return wpe_v8(by_bin, taps=self.TAPS, delay=self.DELAY, iterations=5)[:, 0].T


BASELINES: dict[str, type[Baseline]] = {
    "noisy": Unprocessed,
    "wiener": Wiener,
    "logmmse": LogMMSE,
    "wpe": WPE,
}
