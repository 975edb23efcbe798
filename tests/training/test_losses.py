import math

import numpy as np
import pytest
import torch

from unhiss.audio import degrade
from unhiss.networks.codec import Estimate
from unhiss.scoring.metrics import score_pair
from unhiss.training import losses
from unhiss.training.discriminator import MetricDiscriminator
from unhiss.training.objectives import OBJECTIVES
from unhiss.training.optimiser import orthogonalise
from unhiss.training.perceptual import PerceptualLoss
from unhiss.training.plan import make_plan
from unhiss.training.recipe import LossWeights, Recipe

EVERY_TERM = LossWeights(**dict.fromkeys(LossWeights.model_fields.keys() - {"recognition"}, 1))


def unit(clip):
    return torch.from_numpy(clip[None, :24_000] / clip[:24_000].std())


def test_the_waveform_terms_of_a_halved_signal():
    clean = torch.randn(2, 16_000, generator=torch.Generator().manual_seed(0))
    terms = losses.WaveformLosses(Recipe(losses=EVERY_TERM))(clean, clean / 2)
    assert terms["time"] == pytest.approx(math.sqrt(2 / math.pi) / 2, rel=0.02)
    assert terms["multi_resolution"] == pytest.approx(0.5 + math.log(2), rel=1e-3)
    assert terms["error_db"] == pytest.approx(10 * math.log10(251), abs=0.1)
    assert terms["perceptual"] < 0.01  # PESQ ignores gain


def test_the_spectral_terms_of_a_halved_and_turned_spectrum():
    spectrum = torch.polar(torch.full((1, 5, 7), 2.0), 6 * torch.rand(1, 5, 7))
    target, estimate = (
        Estimate(spectrum.abs(), spectrum, None),
        Estimate(spectrum.abs() / 2, 0.5j * spectrum, None),
    )
    terms = losses.spectral_terms(EVERY_TERM, lambda: target, estimate, lambda _: (None, 0 * spectrum))
    assert terms == pytest.approx(
        {"magnitude": 1, "phase": math.pi / 2, "complex": 5, "consistency": 1}, abs=1e-3
    )


def test_phase_errors_wrap():
    ramp = 0.1 * torch.arange(3.0).expand(1, 4, 3)
    assert losses.phase_error(ramp + 4 * math.pi, torch.zeros(1, 4, 3)) == pytest.approx(0.1 + 0.1, abs=1e-5)


def test_a_crop_in_a_pause_loses_only_the_undefined_terms(speech):
    clean = torch.cat([unit(speech[0]), torch.zeros(1, 24_000)])
    estimate = (clean + 0.1 * torch.randn_like(clean)).requires_grad_()
    measure = losses.WaveformLosses(Recipe(losses=EVERY_TERM))
    both, alone = measure(clean, estimate), measure(clean[:1], estimate[:1])
    assert measure.without_speech == 1
    assert torch.isclose(both["perceptual"], alone["perceptual"], rtol=1e-6)
    assert torch.isclose(both["multi_resolution"], alone["multi_resolution"], rtol=1e-6)
    sum(both.values()).backward()
    assert estimate.grad.isfinite().all()
    assert estimate.grad[1].any()


def test_the_perceptual_loss_tracks_pesq(speech):
    rng, loss, rows = np.random.default_rng(0), PerceptualLoss(), []
    for clip, snr, colour in zip(speech * 2, np.linspace(5, 45, 12), [0, 1, 2] * 4, strict=True):
        noisy = clip + degrade.noise_at_snr(
            degrade.coloured_noise(len(clip), colour, rng), degrade.power(clip), snr
        )
        mos = score_pair(clip, noisy, ["pesq"])["pesq"]
        raw = (3.8224 - math.log(4 / (mos - 0.999) - 1)) / 1.3669  # undoes P.862.2's mapping
        rows.append((raw, 4.5 - float(loss(*(torch.tensor(x / clip.std())[None] for x in (clip, noisy))))))
    assert np.corrcoef(np.transpose(rows))[0, 1] > 0.97
    assert np.abs(np.diff(rows)).mean() < 0.25


def test_the_discriminator_drops_only_crops_that_pesq_cannot_score(speech):
    clean = torch.cat([unit(speech[0]), torch.zeros(1, 24_000)])
    magnitude, judge = torch.rand(2, 40, 64), MetricDiscriminator().eval()
    target, estimate = Estimate(magnitude, None, clean), Estimate(magnitude / 2, None, clean)
    best = (4.644 - 1) / 3.5
    expected = (judge(magnitude, magnitude) - 1).square().mean() + (
        judge(magnitude, magnitude / 2)[0] - best
    ) ** 2
    assert judge.own_loss(target, estimate).item() == pytest.approx(expected.item(), abs=1e-3)
    assert judge.without_score == 1


def test_the_papers_step_has_seven_terms_and_the_auxiliary_and_trains_both_networks(speech):
    plan = make_plan("amusepp", "paper", ["network.depths=[1,1,1]", "network.preliminary_depth=1"])
    objective = OBJECTIVES["supervised"](plan.network, plan.recipe)
    clean = unit(speech[0])[:, 4_000:16_000]
    noisy = clean + 0.3 * torch.randn_like(clean)
    watched = objective.discriminator.slope, objective.network.mask_slope
    assert objective.learn(clean, noisy) > 0
    assert all((weight != 1).any() for weight in watched)
    seven = {"metric", "magnitude", "phase", "complex", "consistency", "time", "multi_resolution"}
    assert set(objective(clean, noisy)) == seven | {"auxiliary"}


@pytest.mark.parametrize("shape", [(3, 16, 100), (2, 100, 16)])
def test_orthogonalising_keeps_directions_and_evens_their_sizes(shape):
    matrices = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    sizes = (left.mT @ orthogonalise(matrices).float() @ right.mT).diagonal(dim1=1, dim2=2)
    assert 0.6 < sizes.min() < sizes.max() < 1.25


@pytest.mark.parametrize(
    ("model", "preset"),
    [("amusepp", None), ("matse", None), ("musepp", "paper"), ("semsb-paired", None), ("semsb", "paper")],
)
def test_mixed_precision_keeps_the_losses_in_float32(model, preset, speech, monkeypatch):
    """What a GPU run does, as far as a CPU can show it."""
    monkeypatch.setenv("UNHISS_BACKEND", "reference")
    plan = make_plan(model, preset, ["network.width=32", "network.blocks=1"] if "semsb" in model else [])
    objective = OBJECTIVES[plan.recipe.objective](plan.network, plan.recipe).eval()
    clean = unit(speech[0])[:, 8_000:12_000]
    noisy = clean + 0.3 * torch.randn_like(clean)

    def loss():
        torch.manual_seed(0)
        return sum(objective(clean, noisy).values())

    exact = loss()
    monkeypatch.setattr(f"{type(objective).__module__}.mixed_precision", lambda _: torch.autocast("cpu"))
    mixed = loss()
    mixed.backward()
    assert mixed.dtype == torch.float32
    assert mixed.item() == pytest.approx(exact.item(), rel=0.05)
