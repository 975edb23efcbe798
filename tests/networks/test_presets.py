import pytest

from unhiss.networks.cost import macs_per_second
from unhiss.training.discriminator import MetricDiscriminator
from unhiss.training.plan import make_plan


def count(module):
    return sum(parameter.numel() for parameter in module.parameters())


@pytest.mark.parametrize(
    ("model", "preset", "parameters", "gmacs"),
    [
        ("amusepp", "1d-uni", 178_488, 2.92),
        ("musepp", "paper", 178_488, 2.92),
        ("amusepp", "1d-bi", 266_632, 3.75),
        ("amusepp", "2d-bi", 288_488, 5.53),
        ("amusepp", "2d-bi-pdm", 310_024, 6.51),
        ("amusepp", "paper", 310_024, 6.51),
        ("matse", "paper", 2_250_257, 42.8),
        ("semsb", "paper", 45_560_768, 10 * 45.1),
    ],
)
def test_the_papers_sizes(model, preset, parameters, gmacs):
    network = make_plan(model, preset).network
    assert count(network) == parameters
    assert macs_per_second(network) / 1e9 == pytest.approx(gmacs, rel=2e-3)


def test_the_discriminators_size():
    assert count(MetricDiscriminator()) == 181_650


def test_the_ablation_has_the_base_loss_and_fixed_pairs():
    def terms(recipe):
        return set(recipe.losses.model_dump(exclude_defaults=True)) - {"auxiliary"}

    base, full = make_plan("amusepp", "2d-bi-pdm").recipe, make_plan("amusepp", "paper").recipe
    assert terms(base) == {"metric", "magnitude", "phase", "complex"}
    assert terms(full) - terms(base) == {"consistency", "time", "multi_resolution"}
    assert (base.mixing.dynamic, full.mixing.dynamic) == (False, True)
