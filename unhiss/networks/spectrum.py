"""From waveforms to compressed spectra and back, and fixed views of a spectrum."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.nn import functional as F


def squared_magnitude(spectrum: Tensor) -> Tensor:
    real, imaginary = torch.view_as_real(spectrum).unbind(-1)
    return real * real + imaginary * imaginary


def raised(base: Tensor, exponent: float | Tensor) -> Tensor:
    """base ** exponent for a positive base, several times faster than torch.pow on a CPU."""
    return (base.log() * exponent).exp()


class Stft(nn.Module):
    """Spectra are complex (batch, frames, bins). Frames are centred, with reflection at the ends."""

    window: Tensor

    def __init__(self, size: int, hop: int, root_window: bool = False) -> None:
        super().__init__()
        if 2 * hop > size:
            raise ValueError(f"a hop of {hop} is more than half the window of {size}")
        self.size, self.hop, self.bins = size, hop, size // 2 + 1
        window = torch.hann_window(size, device="cpu")
        self.register_buffer("window", window.sqrt() if root_window else window, persistent=False)

    def pad(self, audio: Tensor, frame_multiple: int = 1) -> Tensor:
        """Extends to the centre of a frame, since past the last centre the inverse is unstable."""
        length = audio.shape[-1]
        frames = -(-max(length, self.size) // self.hop) + 1
        frames += -frames % frame_multiple
        missing = (frames - 1) * self.hop + self.size % 2 - length
        # After zeros, the noise in the last frames would stand out like a sound worth keeping.
        mirrored = min(missing, length - 1)
        return F.pad(F.pad(audio, (0, mirrored), mode="reflect"), (0, missing - mirrored))

    def forward(self, audio: Tensor) -> Tensor:
        return _Transform.apply(F.pad(audio.float(), (self.size // 2, self.size // 2), mode="reflect"), self)

    def inverse(self, spectrum: Tensor, length: int) -> Tensor:
        """As torch.istft, but by shifted sums, whose gradient is far cheaper."""
        pieces = torch.fft.irfft(spectrum, self.size) * self.window
        weight = self.window.square().expand(1, spectrum.shape[1], -1)
        kept = slice(self.size // 2, self.size // 2 + length)
        return self.overlap_add(pieces)[:, kept] / self.overlap_add(weight)[:, kept]

    def overlap_add(self, pieces: Tensor) -> Tensor:
        parts = pieces.split(self.hop, -1)
        first, *others = (
            F.pad(part, (0, self.hop - part.shape[-1], shift, len(parts) - 1 - shift))
            for shift, part in enumerate(parts)
        )
        return sum(others, first).flatten(1)


class _Transform(torch.autograd.Function):
    """As torch.stft, but its gradient takes a real FFT and shifted sums, not a complex one and a scatter."""

    @staticmethod
    def forward(ctx: Any, audio: Tensor, stft: Stft) -> Tensor:
        ctx.stft, ctx.length = stft, audio.shape[-1]
        return torch.fft.rfft(audio.unfold(-1, stft.size, stft.hop) * stft.window)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_spectrum: Tensor) -> tuple[Tensor, None]:
        stft = ctx.stft
        # The inverse counts every bin twice, except those that are their own mirror image.
        d_spectrum = d_spectrum.clone()
        d_spectrum[..., :: stft.bins - 1 + stft.size % 2] *= 2
        d_audio = stft.overlap_add(torch.fft.irfft(d_spectrum, stft.size) * (stft.window * (stft.size / 2)))
        return F.pad(d_audio, (0, ctx.length - d_audio.shape[-1])), None


def compress(spectrum: Tensor, power: float) -> tuple[Tensor, Tensor]:
    """The magnitude raised to `power`, and the complex spectrum that has it."""
    squared = squared_magnitude(spectrum) + 1e-9
    magnitude = raised(squared, power / 2)
    return magnitude, scaled(spectrum, magnitude * squared.rsqrt())


def expand(compressed: Tensor, power: float) -> Tensor:
    return scaled(compressed, raised(squared_magnitude(compressed) + 1e-12, (1 / power - 1) / 2))


def scaled(spectrum: Tensor, gain: Tensor) -> Tensor:
    """A complex spectrum times a real gain, without making the gain complex first."""
    real, imaginary = torch.view_as_real(spectrum).unbind(-1)
    return torch.complex(real * gain, imaginary * gain)


def log_levels(magnitude: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The log magnitude; the same less each bin's mean over time; and that again after 3×3 smoothing."""
    padded = F.pad(magnitude, (1, 1), mode="replicate")
    across = padded[..., :-2] + padded[..., 1:-1] + padded[..., 2:]
    padded = torch.cat([across[:, :1], across, across[:, -1:]], 1)
    smooth = (padded[:, :-2] + padded[:, 1:-1] + padded[:, 2:]) / 9
    level, smooth = (magnitude + 0.0316).log(), (smooth + 0.0316).log()
    return level, level - level.mean(1, keepdim=True), smooth - smooth.mean(1, keepdim=True)


def phase_steps(magnitude: Tensor, spectrum: Tensor, stft: Stft) -> list[Tensor]:
    """The phase's change from the last bin and the last frame, as vectors as long as the magnitude."""
    # Softened, since where there is no sound the phase is only rounding error.
    back = scaled(spectrum.conj_physical(), (magnitude.square() + 0.01).rsqrt())
    # A steady tone in the middle of a bin turns this much in a frame.
    turn = torch.arange(spectrum.shape[-1], device=spectrum.device) * stft.hop % stft.size
    steady = torch.exp(turn * (-2j * torch.pi / stft.size))
    along_bins = spectrum * F.pad(back[..., :-1], (1, 0))
    along_frames = spectrum * F.pad(back[:, :-1], (0, 0, 1, 0)) * steady
    return [along_bins.real, along_bins.imag, along_frames.real, along_frames.imag]


def detailed_mask(terms: Tensor, centred: Tensor, smooth: Tensor) -> Tensor:
    """A mask from (batch, 3, frames, bins): an offset, and weights for the two centred log levels.

    The weights let a coarse network follow single harmonics. All zeros give a mask of 1.
    """
    offset, sharp_weight, smooth_weight = terms.unbind(1)
    return 1.2 * torch.sigmoid(np.log(5) + offset + sharp_weight * centred + smooth_weight * smooth)


class Bands(nn.Module):
    """The lowest bins as they are, and as many log-spaced triangles for all the rest."""

    triangles: Tensor
    means: Tensor

    def __init__(self, bins: int, bands: int) -> None:
        super().__init__()
        if not 8 <= bands <= bins:
            raise ValueError(f"the bands must number from 8 to the {bins} bins, not {bands}")
        self.exact = bands // 2
        centres = np.geomspace(self.exact, bins - 1, bands - self.exact)
        upper = np.arange(self.exact, bins)
        triangles = np.stack([np.interp(upper, centres, peak) for peak in np.eye(len(centres))]).astype(
            np.float32
        )
        means = triangles.T / np.maximum(triangles.sum(1), 1e-6)
        self.register_buffer("triangles", torch.from_numpy(triangles), persistent=False)
        self.register_buffer("means", torch.from_numpy(means), persistent=False)

    def merge(self, per_bin: Tensor) -> Tensor:
        return torch.cat([per_bin[..., : self.exact], per_bin[..., self.exact :] @ self.means], -1)

    def split(self, per_band: Tensor) -> Tensor:
        return torch.cat([per_band[..., : self.exact], per_band[..., self.exact :] @ self.triangles], -1)
