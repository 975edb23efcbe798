"""What every network offers to the code that loads, runs and trains it."""

from typing import ClassVar

import torch
from pydantic import BaseModel, ConfigDict
from torch import Tensor, nn

from unhiss.mamba.layer import Mamba2

SAMPLE_RATE = 16_000


class NetworkConfig(BaseModel):
    """The sizes and switches that rebuild a network. Every size is bounded, as files come from strangers."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Network(nn.Module):
    """A trainable enhancer. Its constructor takes the config alone, and works on the meta device."""

    architecture: ClassVar[str]
    config_type: ClassVar[type[NetworkConfig]]
    config: NetworkConfig
    chunk_seconds: float = 8.0
    default_steps: int | None = None

    def enhance(
        self, noisy: Tensor, steps: int | None = None, generator: torch.Generator | None = None
    ) -> Tensor:
        """Cleans (batch, samples) of any length and level, returning the same shape and level."""
        raise NotImplementedError

    def freeze(self) -> None:
        """For a network whose weights and device never change again. It then runs faster on short audio."""
        for module in self.modules():
            if isinstance(module, Mamba2):
                module.freeze()


def centred_unit_level(audio: Tensor) -> tuple[Tensor, Tensor]:
    """Each row with zero mean and unit variance, and the level that undoes it. Silence stays zero."""
    centred = audio - audio.mean(-1, keepdim=True)
    level = centred.square().mean(-1, keepdim=True).sqrt()
    return centred / level.clamp_min(1e-8), level
