"""Training on pairs, for the networks that estimate a spectrum in one pass."""

import functools

from torch import Tensor

from unhiss.networks.codec import Estimate, SpectralNetwork
from unhiss.training.discriminator import MetricDiscriminator
from unhiss.training.losses import Terms, WaveformLosses, magnitude_error, spectral_terms, time_error
from unhiss.training.objectives.base import Objective, mixed_precision
from unhiss.training.optimiser import Optimiser
from unhiss.training.recipe import Recipe


class Supervised(Objective):
    network_type = SpectralNetwork
    network: SpectralNetwork

    def __init__(self, network: SpectralNetwork, recipe: Recipe) -> None:
        super().__init__(network, recipe)
        self.waveform_losses = WaveformLosses(recipe)
        self.discriminator = None
        if recipe.losses.metric:
            self.discriminator = MetricDiscriminator().to(next(network.parameters()).device)
            self.optimisers.append(Optimiser(self.discriminator, recipe))
            self.is_replayable = False  # PESQ runs on the CPU.

    def forward(self, clean: Tensor, noisy: Tensor) -> Terms:
        weights = self.recipe.losses
        target = functools.cache(lambda: Estimate(*self.network.analyse(clean), clean))
        with mixed_precision(noisy):
            estimate, *auxiliary = self.network(noisy, auxiliary=weights.auxiliary > 0)
        terms = spectral_terms(weights, target, estimate, self.network.analyse)
        terms |= self.waveform_losses(clean, estimate.waveform)
        for branch in auxiliary:
            error = magnitude_error(target().magnitude, branch.magnitude) + time_error(clean, branch.waveform)
            terms["auxiliary"] = weights.auxiliary * error
        if self.discriminator and self.training:
            own = self.optimisers[1]
            own.descend(own.gradient(self.discriminator.own_loss(target(), estimate)), self.rate)
            judged = self.discriminator(target().magnitude, estimate.magnitude)
            terms["metric"] = weights.metric * (judged - 1).square().mean()
        return terms

    def skipped(self) -> dict[str, int]:
        unscored = self.discriminator.without_score if self.discriminator else 0
        return self.waveform_losses.skipped() | {"crops without a PESQ": unscored}
