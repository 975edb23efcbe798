"""A few convolutions that correct a frame-wise network's estimate, bin by bin."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from unhiss.networks.layers import Conv, zeroed
from unhiss.networks.spectrum import Stft, phase_steps

_WIDTH, _HINTS = 16, 8


class Refiner(nn.Module):
    """A token a frame cannot tell each harmonic from the noise beside it, and does not see the phase."""

    def __init__(self, stft: Stft, bins: int, token_width: int) -> None:
        super().__init__()
        if bins > stft.bins:
            raise ValueError(f"{bins} bins cannot be refined, as the spectrum has {stft.bins}")
        self.stft, self.bins = stft, bins
        self.hints = nn.Linear(token_width, bins * _HINTS)
        self.first = Conv(_WIDTH, _WIDTH, 3)
        self.later = nn.ModuleList(Conv(_WIDTH, _WIDTH, 3, dilation=dilation) for dilation in (1, 2))
        self.output = zeroed(Conv(_WIDTH, 2, 1))

    def forward(
        self, estimate: Tensor, noisy: Tensor, magnitude: Tensor, views: list[Tensor], tokens: Tensor
    ) -> Tensor:
        """Spectra are compressed. `views` are three more planes of their shape."""
        noisy, magnitude, *views = (plane[..., : self.bins] for plane in (noisy, magnitude, *views))
        planes = torch.stack([magnitude, *views, *phase_steps(magnitude, noisy, self.stft)], -1)
        hints = self.hints(tokens).float().unflatten(-1, (self.bins, _HINTS))
        x = self.first(torch.cat([planes, hints], -1).permute(0, 3, 1, 2))
        for layer in self.later:
            x = x + layer(F.silu(x))
        change = torch.view_as_complex(self.output(F.silu(x)).permute(0, 2, 3, 1).float().contiguous())
        low, high = estimate.tensor_split([self.bins], -1)
        return torch.cat([low * (1 + change), high], -1)
