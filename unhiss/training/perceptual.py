"""A loss after the perceptual model of ITU-T P.862 (PESQ), for signals that are already aligned.

It follows the standard's steps, with formulas in place of its tables, so it tracks PESQ without equalling it.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from unhiss.networks.base import SAMPLE_RATE
from unhiss.networks.spectrum import Stft, raised, squared_magnitude

_SIZE, _BANDS = 512, 48
# The threshold of hearing, in Hz and dB.
_HEARING = (
    [30, 65, 100, 160, 230, 300, 450, 670, 1000, 1500, 2500, 8000],
    [64, 48, 36, 26, 16, 10, 1, -4, -6, -6, -3, -3],
)


def _bark(hertz: np.ndarray) -> np.ndarray:
    return 13 * np.arctan(0.00076 * hertz) + 3.5 * np.arctan((hertz / 7500) ** 2)


class PerceptualLoss(nn.Module):
    to_bands: Tensor
    speech_band: Tensor
    widths: Tensor
    threshold: Tensor
    exponent: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.stft = Stft(_SIZE, _SIZE // 2)
        hertz = np.fft.rfftfreq(_SIZE, 1 / SAMPLE_RATE)
        widths = np.geomspace(0.318, 0.578, _BANDS)
        edges = 0.157 + np.concatenate([[0], np.cumsum(widths)])
        centres = edges[:-1] + widths / 2
        members = np.searchsorted(edges, _bark(hertz))[:, None] - 1 == np.arange(_BANDS)
        hertz_per_bark = np.diff(np.interp(edges, _bark(hertz), hertz)) / widths
        # The wide-band input filter: a second-order high-pass at 100 Hz, with 9 dB of gain.
        input_filter = 7.94 * hertz**4 / (hertz**4 + 100**4)
        tables = {
            "to_bands": 6.91e-6 * input_filter[:, None] * members / members.sum(0).clip(1) * hertz_per_bark,
            # Sums to the mean square of the samples in this band.
            "speech_band": ((hertz >= 330) & (hertz <= 3300)) * 2 / (_SIZE * _SIZE * 3 / 8),
            "widths": widths,
            "threshold": 10 ** (np.interp(np.interp(centres, _bark(hertz), hertz), *_HEARING) / 10),
            "exponent": 0.23 * np.clip(6 / (centres + 2), 1, 2) ** 0.15,
        }
        for name, table in tables.items():
            self.register_buffer(name, torch.tensor(table, dtype=torch.float32), persistent=False)

    def forward(self, clean: Tensor, estimate: Tensor) -> Tensor:
        """For each row, about what PESQ takes off its best raw score of 4.5."""
        reference, degraded = self._equalise(self._band_powers(clean), self._band_powers(estimate))
        loud_reference, loud_degraded = self._loudness(reference), self._loudness(degraded)
        masked = 0.25 * torch.minimum(loud_reference, loud_degraded)
        disturbance = ((loud_degraded - loud_reference).abs() - masked).relu() * self.widths
        # What was added annoys more than what was lost.
        added = raised((degraded + 50) / (reference + 50), 1.2)
        asymmetric = (disturbance * torch.where(added < 3, 0, added.clamp_max(12))).sum(-1)
        symmetric = (disturbance.square().sum(-1) * self.widths.sum() + 1e-8).sqrt()
        emphasis = raised((self._audible(reference) + 1e5) / 1e7, -0.04)
        return 0.1 * _over_time(symmetric * emphasis) + 0.0309 * _over_time(asymmetric * emphasis)

    def _band_powers(self, audio: Tensor) -> Tensor:
        power = squared_magnitude(self.stft(audio))
        level = (power.mean(1) @ self.speech_band)[:, None, None]
        return power @ self.to_bands * (1e7 / (level + 1e-6))

    def _audible(self, bands: Tensor, margin: float = 1) -> Tensor:
        return (bands * (bands > margin * self.threshold)).sum(-1)

    def _equalise(self, reference: Tensor, degraded: Tensor) -> tuple[Tensor, Tensor]:
        """Listeners forgive a steady frequency response, and slow changes of gain."""
        active = (self._audible(reference, 100) >= 1e7)[..., None]
        reference_mean, degraded_mean = (
            (bands * (active & (bands > 100 * self.threshold))).mean(1, keepdim=True)
            for bands in (reference, degraded)
        )
        reference = reference * ((degraded_mean + 1000) / (reference_mean + 1000)).clamp(0.01, 100)
        gain = (self._audible(reference) + 5e3) / (self._audible(degraded) + 5e3)
        gain = 0.8 * gain + 0.2 * torch.cat([gain[:, :1], gain[:, :-1]], 1)
        return reference, degraded * gain.clamp(3e-4, 5)[..., None]

    def _loudness(self, bands: Tensor) -> Tensor:
        growth = raised(0.5 + 0.5 * bands / self.threshold, self.exponent) - 1
        return 0.1866 * raised(2 * self.threshold, self.exponent) * growth.relu()


def _over_time(disturbance: Tensor) -> Tensor:
    """The worst moments of each third of a second count most."""
    cubed = disturbance.clamp_max(45).pow(3)
    syllables = F.pad(cubed * cubed, (0, 19)).unfold(1, 20, 10).mean(-1)
    return raised(syllables + 1e-12, 1 / 3).mean(1).sqrt()
