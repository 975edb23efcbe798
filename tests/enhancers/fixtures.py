"""Fixtures that the board's tests use too."""

import pytest

from tests.enhancers.loopback_hub import LoopbackHub

TINY = {"window": 64, "hop": 32, "width": 8, "blocks": 1, "states": 2, "head_size": 4}


def tiny_network(seed=0, **changes):
    """Untrained, and moved off its start, where it would return its input."""
    import torch

    from unhiss.networks import ARCHITECTURES

    torch.manual_seed(seed)
    kind = ARCHITECTURES["semsb"]
    network = kind(kind.config_type(**TINY | changes))
    with torch.no_grad():
        for parameter in network.parameters():
            parameter += 0.02 * torch.randn_like(parameter)
    return network


@pytest.fixture
def make_checkpoint(tmp_path):
    from unhiss.enhancers.checkpoint import TrainingRecord, save_checkpoint

    def make(name="tiny.safetensors", seed=0, steps_trained=7, **changes):
        save_checkpoint(tmp_path / name, tiny_network(seed, **changes), TrainingRecord(steps=steps_trained))
        return tmp_path / name

    return make


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A Hub on loopback for this process and its children, with an empty cache and no login."""
    from huggingface_hub import constants

    with LoopbackHub() as server:
        settings = {
            "HF_HUB_CACHE": str(tmp_path / "hub-cache"),
            "HF_TOKEN_PATH": str(tmp_path / "no-token"),
            "HF_HUB_DISABLE_XET": True,
            "HF_HUB_DISABLE_TELEMETRY": True,
            "HF_HUB_OFFLINE": False,
            # The host may set a wait of over 24 days, which overflows in the HTTP client.
            "HF_HUB_ETAG_TIMEOUT": constants.DEFAULT_ETAG_TIMEOUT,
        }
        for name, value in settings.items():
            monkeypatch.setattr(constants, name, value)
            monkeypatch.setenv(name, str(value))
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        for name in ("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"):
            monkeypatch.delenv(name, raising=False)
        yield server
        server.shutdown()
