"""SE-MSB: two-way Mamba blocks, conditioned on time, that give the velocity along a bridge."""

from typing import Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from unhiss.mamba.layer import TwoWayMamba
from unhiss.networks import bridge
from unhiss.networks.base import Network, NetworkConfig, centred_unit_level
from unhiss.networks.layers import zeroed
from unhiss.networks.refiner import Refiner
from unhiss.networks.spectrum import (
    Stft,
    compress,
    detailed_mask,
    expand,
    log_levels,
    scaled,
    squared_magnitude,
)

_TIME_FREQUENCIES = 128


class SemsbConfig(NetworkConfig):
    front_end: Literal["waveform", "spectral"] = "spectral"
    window: int = Field(default=512, ge=16, le=2048, multiple_of=2)
    hop: int = Field(default=256, ge=8, le=1024, multiple_of=2)
    width: int = Field(default=128, ge=4, le=1024)
    blocks: int = Field(default=3, ge=1, le=24)
    states: int = Field(default=16, ge=1, le=128)
    expand: int = Field(default=1, ge=1, le=4)
    head_size: int = Field(default=32, ge=1, le=128)
    refined_bins: int = Field(default=0, ge=0, le=1025)
    """How many of the spectrum's lowest bins get a second look, and a correction of their phase."""
    two_way: bool = False
    """Whether the network is told the direction, as unpaired training with both directions needs."""
    variance: float = Field(default=0.002, ge=0, le=1)
    stochastic: bool = True
    """Whether sampling adds the bridge's noise."""
    steps: int = Field(default=1, ge=1, le=100)


class WaveformFrontEnd(nn.Module):
    """The paper's: the bridge runs on samples, at a root mean square of 2."""

    def __init__(self, config: SemsbConfig) -> None:
        super().__init__()
        if config.hop > config.window:
            raise ValueError(f"a hop of {config.hop} is longer than the window of {config.window}")
        self.hop = config.hop
        framing = (config.window, config.hop, (config.window - config.hop) // 2)
        self.to_tokens = nn.Conv1d(1, config.width, *framing, bias=False)
        self.from_tokens = nn.ConvTranspose1d(config.width, 1, *framing, bias=False)

    def encode(self, audio: Tensor) -> Tensor:
        return 2 * F.pad(audio, (0, -audio.shape[-1] % self.hop))

    def decode(self, point: Tensor, length: int) -> Tensor:
        return point[:, :length] / 2

    def forward(self, point: Tensor, time_left: Tensor, blocks: Blocks, condition: Tensor) -> Tensor:
        tokens = blocks(self.to_tokens(point[:, None]).mT.contiguous(), condition)
        return self.from_tokens(tokens.mT)[:, 0].float()


class SpectralFrontEnd(nn.Module):
    """The bridge runs on a square-root spectrum, and the network predicts its end as a mask."""

    def __init__(self, config: SemsbConfig) -> None:
        super().__init__()
        self.stft = Stft(config.window, config.hop, root_window=True)
        self.to_tokens = nn.Linear(2 * self.stft.bins, config.width)
        self.norm = nn.LayerNorm(config.width)
        self.from_tokens = zeroed(nn.Linear(config.width, 3 * self.stft.bins))
        self.refiner = Refiner(self.stft, config.refined_bins, config.width) if config.refined_bins else None

    def encode(self, audio: Tensor) -> Tensor:
        return compress(self.stft(self.stft.pad(audio) / 16), 0.5)[1]

    def decode(self, point: Tensor, length: int) -> Tensor:
        return 16 * self.stft.inverse(expand(point, 0.5), length)

    def forward(self, point: Tensor, time_left: Tensor, blocks: Blocks, condition: Tensor) -> Tensor:
        magnitude = squared_magnitude(point).sqrt()
        level, centred, smooth = log_levels(magnitude)
        tokens = self.norm(blocks(self.to_tokens(torch.cat([level + 1, centred], -1)).float(), condition))
        terms = self.from_tokens(tokens).float().unflatten(-1, (3, -1)).transpose(1, 2)
        mask = detailed_mask(terms, centred, smooth)
        end = scaled(point, mask)
        if self.refiner:
            end = self.refiner(end, point, magnitude, [mask, level, centred], tokens)
        return scaled(end - point, 1 / time_left[:, None, None])


class Block(nn.Module):
    def __init__(self, config: SemsbConfig) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(config.width)
        self.modulation = zeroed(nn.Linear(config.width, 2 * config.width))
        self.mixer = TwoWayMamba(config.width, config.states, config.expand, config.head_size)

    def forward(self, tokens: Tensor, condition: Tensor) -> Tensor:
        scale, shift = self.modulation(condition)[:, None].float().chunk(2, -1)
        return tokens + self.mixer(torch.addcmul(shift, self.norm(tokens), 1 + scale))


class Blocks(nn.ModuleList):
    def forward(self, tokens: Tensor, condition: Tensor) -> Tensor:
        for block in self:
            tokens = block(tokens, condition)
        return tokens


class Semsb(Network):
    architecture = "semsb"
    config_type = SemsbConfig
    config: SemsbConfig

    def __init__(self, config: SemsbConfig) -> None:
        super().__init__()
        self.config = config
        self.default_steps = config.steps
        self.front_end = (
            WaveformFrontEnd(config) if config.front_end == "waveform" else SpectralFrontEnd(config)
        )
        self.time_embedding = nn.Sequential(
            nn.Linear(2 * _TIME_FREQUENCIES, config.width), nn.SiLU(), nn.Linear(config.width, config.width)
        )
        self.direction_embedding = nn.Parameter(torch.randn(2, config.width, device="cpu"))
        self.blocks = Blocks(Block(config) for _ in range(config.blocks))

    def forward(self, point: Tensor, t: Tensor, direction: Tensor) -> Tensor:
        """The velocity at each row's point, time and direction."""
        angles = 1000 * t[:, None] * torch.logspace(0, -4, _TIME_FREQUENCIES, device=t.device)
        condition = self.time_embedding(torch.cat([angles.sin(), angles.cos()], -1))
        if self.config.two_way:
            condition = condition + self.direction_embedding[direction]
        return self.front_end(point, bridge.time_left(t, direction), self.blocks, condition)

    def enhance(
        self, noisy: Tensor, steps: int | None = None, generator: torch.Generator | None = None
    ) -> Tensor:
        normal, level = centred_unit_level(noisy)
        variance = self.config.variance if self.config.stochastic else 0.0
        start = self.front_end.encode(normal)
        end = bridge.sample(self, start, bridge.BACKWARD, steps or self.config.steps, variance, generator)
        return self.front_end.decode(end, noisy.shape[-1]) * level
