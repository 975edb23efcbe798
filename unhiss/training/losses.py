"""The terms that compare an estimate with the clean signal, each named as in `LossWeights`."""

import math
from collections.abc import Callable, Mapping
from functools import partial

import torch
from torch import Tensor, nn

from unhiss.mamba.backend import operations_for
from unhiss.networks.codec import POWER, Estimate, phase_angle
from unhiss.networks.spectrum import Stft, squared_magnitude
from unhiss.training.perceptual import PerceptualLoss
from unhiss.training.recipe import LossWeights, Recipe
from unhiss.training.recognition import recognition_error

Terms = dict[str, Tensor]


def chosen_terms(weights: LossWeights, terms: Mapping[str, Callable[[], Tensor]]) -> Terms:
    """Computes the terms that have a weight, and applies it."""
    return {name: weight * term() for name, term in terms.items() if (weight := getattr(weights, name))}


def magnitude_error(target: Tensor, estimate: Tensor) -> Tensor:
    return (target - estimate).square().mean()


def complex_error(target: Tensor, estimate: Tensor) -> Tensor:
    return squared_magnitude(target - estimate).mean()


def time_error(target: Tensor, estimate: Tensor) -> Tensor:
    return (target - estimate).abs().mean()


def phase_error(target: Tensor, estimate: Tensor) -> Tensor:
    """The wrapped errors of the phase, of its step across bins, and of its step across frames."""
    error = target - estimate
    parts = torch.stack([_wrapped(part).mean() for part in (error, error.diff(dim=2), error.diff(dim=1))])
    return parts.sum()


def _wrapped(angle: Tensor) -> Tensor:
    return (angle - 2 * math.pi * (angle / (2 * math.pi)).round()).abs()


def spectral_terms(
    weights: LossWeights,
    target: Callable[[], Estimate],
    estimate: Estimate,
    analyse: Callable[[Tensor], tuple[Tensor, Tensor]],
) -> Terms:
    """The terms on the network's own frames."""
    return chosen_terms(
        weights,
        {
            "magnitude": lambda: magnitude_error(target().magnitude, estimate.magnitude),
            "phase": lambda: phase_error(phase_angle(target().spectrum), phase_angle(estimate.spectrum)),
            "complex": lambda: complex_error(target().spectrum, estimate.spectrum),
            "consistency": lambda: complex_error(estimate.spectrum, analyse(estimate.waveform)[1]),
        },
    )


class WaveformLosses(nn.Module):
    """The terms that need only the waveforms, whose noisy input has about unit level."""

    without_speech: Tensor

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.weights, self.recogniser = recipe.losses, recipe.recogniser
        self.paper_resolutions = nn.ModuleList(Stft(*sizes) for sizes in ((510, 100), (800, 200), (320, 80)))
        self.resolutions = nn.ModuleList(Stft(size, size // 2) for size in (256, 512, 1024))
        self.perceptual = PerceptualLoss()
        self.register_buffer("without_speech", torch.tensor(0), persistent=False)

    def skipped(self) -> dict[str, int]:
        """How many crops were left out of the terms that are undefined in a pause."""
        return {"crops without speech": int(self.without_speech)}

    def forward(self, clean: Tensor, estimate: Tensor) -> Terms:
        speech = clean.square().mean(-1) > 0.02
        weights = self.weights
        if self.training and (weights.multi_resolution or weights.perceptual or weights.recognition):
            self.without_speech += (~speech).sum()

        def on_speech(term: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
            # Masked and not picked out, so that every step has the same shapes.
            errors = term(clean, estimate.where(speech[:, None], clean))
            return errors.where(speech, 0).sum() / speech.sum().clamp_min(1)

        return chosen_terms(
            weights,
            {
                "time": lambda: time_error(clean, estimate),
                "multi_resolution": lambda: on_speech(self._multi_resolution),
                "compressed": lambda: self._compressed(clean, estimate),
                "perceptual": lambda: on_speech(self.perceptual),
                "recognition": lambda: on_speech(partial(recognition_error, self.recogniser)),
                # The floor, 30 dB under the input, keeps easy crops from drowning out the rest.
                "error_db": lambda: 10 * ((clean - estimate).square().mean(-1) / 1e-3 + 1).log10().mean(),
            },
        )

    def _multi_resolution(self, clean: Tensor, estimate: Tensor) -> Tensor:
        errors = []
        for stft in self.paper_resolutions:
            target, found = (
                squared_magnitude(stft(audio)).clamp_min(1e-7).sqrt() for audio in (clean, estimate)
            )
            convergence = (target - found).norm(dim=(1, 2)) / target.norm(dim=(1, 2))
            errors.append(convergence + (target / found).log().abs().mean((1, 2)))
        return torch.stack(errors).mean(0)

    def _compressed(self, clean: Tensor, estimate: Tensor) -> Tensor:
        distance = operations_for(clean).compressed_distance
        errors = [distance(stft(clean), stft(estimate), POWER) for stft in self.resolutions]
        return torch.stack(errors).mean()
