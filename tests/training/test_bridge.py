"""The paper's two-phase training, on a problem whose Schrödinger bridge is known."""

import math
from types import SimpleNamespace

import pytest
import torch
from torch import nn

from unhiss.networks import bridge
from unhiss.training.objectives import OBJECTIVES
from unhiss.training.recipe import Recipe

VARIANCE, SPREADS, MEANS = 1.0, (1.0, 1.5), (-1.0, 2.0)


class Line(nn.Module):
    """Between Gaussians the velocity is linear in the point, with coefficients that follow the time."""

    config = SimpleNamespace(two_way=True, variance=VARIANCE)
    front_end = SimpleNamespace(encode=lambda points: points)

    def __init__(self):
        super().__init__()
        self.coefficients = nn.Parameter(torch.zeros(2, 4, 2))

    def forward(self, point, t, direction):
        basis = torch.cos(t[:, None] * math.pi * torch.arange(4))
        slope, offset = (basis @ self.coefficients)[direction, torch.arange(len(t))].T
        return slope[:, None] * point + offset[:, None]


def draw(end, count):
    return MEANS[end] + SPREADS[end] * torch.randn(count, 1)


def covariance_of_the_ends(objective):
    degraded = draw(1, 20_000)
    clean = bridge.sample(objective.average, degraded, bridge.BACKWARD, 100, VARIANCE)
    assert clean.mean() == pytest.approx(MEANS[0], abs=0.1)
    assert clean.std() == pytest.approx(SPREADS[0], abs=0.08)
    return float(torch.cat([clean, degraded], 1).T.cov()[0, 1])


def test_fine_tuning_finds_the_coupling_of_the_closed_form():
    torch.manual_seed(0)
    recipe = Recipe(
        optimiser="adamw", rate=0.02, weight_decay=0, average=0.99, fine_tuning=0.5, simulation_steps=40
    )
    objective = OBJECTIVES["bridge"](Line(), recipe)
    covariances = []
    for objective.progress in (0.0, 1.0):
        for _ in range(600):
            objective.learn(draw(0, 512), draw(1, 512))
        covariances.append(covariance_of_the_ends(objective))
    # Entropic optimal transport between Gaussians (Bunne et al., 2023).
    exact = (math.sqrt(4 * (SPREADS[0] * SPREADS[1]) ** 2 + VARIANCE**2) - VARIANCE) / 2
    before, after = (abs(covariance - exact) for covariance in covariances)
    assert after < 0.04 < before
