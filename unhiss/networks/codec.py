"""The encoder and the two decoders that MUSE++, AMUSE++ and MaTSE share.

Feature maps are (batch, channels, frames, bins), and channels-last in memory throughout.
"""

from typing import Literal, NamedTuple

import torch
from pydantic import Field
from torch import Tensor, nn

from unhiss.mamba.backend import operations_for
from unhiss.networks.base import Network, NetworkConfig, centred_unit_level
from unhiss.networks.layers import Conv, NormAct, zeroed
from unhiss.networks.spectrum import (
    Bands,
    Stft,
    compress,
    detailed_mask,
    expand,
    log_levels,
    phase_steps,
    squared_magnitude,
)

POWER = 0.3


class CodecConfig(NetworkConfig):
    fft_size: int = Field(default=512, ge=64, le=2048)
    hop: int = Field(default=256, ge=32, le=1024)
    root_window: bool = True
    bands: int = Field(default=96, ge=0, le=1025)
    """Fewer rows than bins for the network to work on, or 0 for every bin."""
    features: Literal["polar", "relative"] = "relative"
    """The papers' magnitude and phase, or levels and phase steps relative to the neighbours."""
    outputs: Literal["direct", "correction"] = "correction"
    """The papers' mask and outright phase, or corrections that start as the identity."""
    dense_depth: int = Field(default=2, ge=1, le=6)


class Analysis(NamedTuple):
    magnitude: Tensor  # compressed, like the spectrum
    spectrum: Tensor
    centred: Tensor
    smooth: Tensor
    length: int


class Estimate(NamedTuple):
    magnitude: Tensor  # compressed, like the spectrum
    spectrum: Tensor
    waveform: Tensor


class DenseBlock(nn.Module):
    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            nn.Sequential(Conv(width * (i + 1), width, 3, dilation=2**i), NormAct(width))
            for i in range(depth)
        )

    def forward(self, x: Tensor) -> Tensor:
        *early, last = self.layers
        for layer in early:
            x = torch.cat([layer(x), x], 1)
        return last(x)


class Widener(nn.Module):
    """Doubles the bins: a 1×1 convolution, a pixel shuffle, and a depthwise one that drops the odd rows."""

    def __init__(self, width: int, bins: int) -> None:
        super().__init__()
        self.bins = bins
        self.pointwise = nn.Conv2d(width, 4 * width, 1, bias=False)
        self.depthwise = Conv(width, width, (1, 3), depthwise=True, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        batch, width, frames, _ = x.shape
        # Only the rows that are kept are computed, in an order that makes the shuffle a view.
        weight = self.pointwise.weight.unflatten(0, (width, 2, 2))[:, 0].transpose(0, 1).flatten(0, 1)
        doubled = operations_for(x).convolve(x.permute(0, 2, 3, 1), weight, None, 1)
        wide = self.depthwise(doubled.reshape(batch, frames, -1, width).permute(0, 3, 1, 2))
        return wide if wide.shape[-1] == self.bins else wide[..., : self.bins]


def phase_angle(spectrum: Tensor) -> Tensor:
    """The small constants keep the gradient finite in silence."""
    return torch.atan2(spectrum.imag + 1e-10, spectrum.real + 1e-5)


class SpectralNetwork(Network):
    """Encodes a spectrum and decodes an estimate. A subclass puts its denoiser in between."""

    config: CodecConfig
    frame_multiple = 1

    def __init__(self, config: CodecConfig, width: int) -> None:
        super().__init__()
        self.config = config
        self.stft = Stft(config.fft_size, config.hop, config.root_window)
        self.bands = Bands(self.stft.bins, config.bands) if config.bands else None
        self.rows = config.bands or self.stft.bins
        self.encoder = nn.Sequential(
            Conv(2 if config.features == "polar" else 8, width, 1),
            NormAct(width),
            DenseBlock(width, config.dense_depth),
            nn.Conv2d(width, width, (1, 3), stride=(1, 2), padding=(0, 1)),
            NormAct(width),
        )
        if config.outputs == "direct":
            mask_layers = [Conv(width, 1, 1), NormAct(1), Conv(1, 1, 1)]
            phase_layers = [NormAct(width), Conv(width, 2, 1)]
            self.mask_slope = nn.Parameter(torch.ones(self.stft.bins))
        else:
            mask_layers, phase_layers = [zeroed(Conv(width, 3, 1))], [zeroed(Conv(width, 2, 1))]
        self.mask_decoder, self.phase_decoder = (
            nn.Sequential(DenseBlock(width, config.dense_depth), Widener(width, self.rows), *layers)
            for layers in (mask_layers, phase_layers)
        )

    def denoise(self, encoded: Tensor, auxiliary: bool) -> list[tuple[Tensor, Tensor]]:
        """The inputs of the two decoders; then those of an auxiliary branch, if asked for and present."""
        raise NotImplementedError

    def analyse(self, audio: Tensor) -> tuple[Tensor, Tensor]:
        """The compressed magnitude and spectrum, on the frames that an `Estimate` has."""
        return compress(self.stft(self.stft.pad(audio, self.frame_multiple)), POWER)

    def forward(self, noisy: Tensor, auxiliary: bool = False) -> list[Estimate]:
        """Takes audio of about unit variance. The main estimate comes first."""
        with torch.autocast(noisy.device.type, enabled=False):
            features, analysis = self._features(noisy)
        branches = self.denoise(self.encoder(features), auxiliary)
        decoded = [(self.mask_decoder(mask), self.phase_decoder(phase)) for mask, phase in branches]
        with torch.autocast(noisy.device.type, enabled=False):
            return [self._estimate(mask.float(), phase.float(), analysis) for mask, phase in decoded]

    def enhance(
        self, noisy: Tensor, steps: int | None = None, generator: torch.Generator | None = None
    ) -> Tensor:
        normal, level = centred_unit_level(noisy)
        return self(normal)[0].waveform * level

    def _features(self, noisy: Tensor) -> tuple[Tensor, Analysis]:
        magnitude, spectrum = self.analyse(noisy)
        level, centred, smooth = log_levels(magnitude)
        if self.config.features == "polar":
            planes = [magnitude, phase_angle(spectrum)]
        else:
            planes = [magnitude, level, centred, smooth, *phase_steps(magnitude, spectrum, self.stft)]
        features = torch.stack(planes, 1)
        if self.bands:
            features = self.bands.merge(features)
        analysis = Analysis(magnitude, spectrum, centred, smooth, noisy.shape[-1])
        return features.contiguous(memory_format=torch.channels_last), analysis

    def _estimate(self, mask: Tensor, phase: Tensor, noisy: Analysis) -> Estimate:
        mask, phase = mask.contiguous(), phase.contiguous()
        if self.bands:
            mask, phase = self.bands.split(mask), self.bands.split(phase)
        real, imaginary = phase.unbind(1)
        if self.config.outputs == "direct":
            magnitude = 2 * torch.sigmoid(self.mask_slope * mask[:, 0]) * noisy.magnitude
            spectrum = torch.polar(magnitude, torch.atan2(imaginary, real))
        else:
            gain = detailed_mask(mask, noisy.centred, noisy.smooth)
            spectrum = noisy.spectrum * torch.complex(gain * (1 + real), gain * imaginary)
            magnitude = (squared_magnitude(spectrum) + 1e-12).sqrt()
        return Estimate(magnitude, spectrum, self.stft.inverse(expand(spectrum, POWER), noisy.length))
