"""The metric discriminator, which learns to predict PESQ so that its gradient can stand in for PESQ's."""

import itertools

import numpy as np
import pesq
import torch
from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm

from unhiss.networks.base import SAMPLE_RATE
from unhiss.networks.codec import Estimate
from unhiss.networks.layers import NormAct


class MetricDiscriminator(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stages = nn.Sequential(
            *(
                nn.Sequential(spectral_norm(nn.Conv2d(narrow, wide, 4, 2, 1, bias=False)), NormAct(wide))
                for narrow, wide in itertools.pairwise((2, 16, 32, 64, 128))
            )
        )
        self.head = nn.Sequential(
            spectral_norm(nn.Linear(128, 64)), nn.Dropout(0.3), nn.PReLU(64), spectral_norm(nn.Linear(64, 1))
        )
        self.slope = nn.Parameter(torch.ones(1))
        self.without_score = 0
        """How many crops PESQ could not score."""

    def forward(self, clean: Tensor, candidate: Tensor) -> Tensor:
        """From two compressed magnitudes, (batch, frames, bins), to a quality between 0 and 1."""
        pooled = self.stages(torch.stack([clean.mT, candidate.mT], 1)).amax((2, 3))
        return torch.sigmoid(self.slope * self.head(pooled)[:, 0].float())

    def own_loss(self, target: Estimate, estimate: Estimate) -> Tensor:
        loss = (self(target.magnitude, target.magnitude) - 1).square().mean()
        rows = zip(target.waveform.cpu().numpy(), estimate.waveform.detach().cpu().numpy(), strict=True)
        quality = torch.tensor([_quality(*row) for row in rows], device=loss.device)
        scored = quality.isfinite()
        self.without_score += int((~scored).sum())
        if not scored.any():
            return loss
        predicted = self(target.magnitude[scored], estimate.magnitude.detach()[scored])
        return loss + (predicted - quality[scored]).square().mean()


def _quality(clean: np.ndarray, estimate: np.ndarray) -> float:
    if not (clean.any() and np.isfinite(estimate).all()):
        return np.nan
    try:
        return (pesq.pesq(SAMPLE_RATE, clean, estimate, "wb") - 1) / 3.5
    except pesq.PesqError, ValueError:
        return np.nan
