import pytest
import torch
from torch.nn import functional as F

from unhiss.errors import UnhissError
from unhiss.mamba import backend, reference
from unhiss.mamba.layer import Mamba2
from unhiss.mamba.reference import BACKWARD, BOTH


def test_state_dict_has_the_keys_and_shapes_of_mamba_ssm():
    shapes = {key: tuple(value.shape) for key, value in Mamba2(16, 8, 2, 4).state_dict().items()}
    assert shapes == {
        "in_proj.weight": (88, 16),
        "conv1d.weight": (48, 1, 4),
        "conv1d.bias": (48,),
        "dt_bias": (8,),
        "A_log": (8,),
        "D": (8,),
        "norm.weight": (32,),
        "out_proj.weight": (16, 32),
    }


@pytest.mark.parametrize(
    ("sizes", "count"),
    [
        ((16, 16, 2, 4), 2_552),
        ((48, 16, 2, 4), 17_320),
        ((64, 16, 4, 32), 53_432),
        ((512, 128, 2, 64), 1_719_600),
    ],
)
def test_parameter_counts(sizes, count):
    assert sum(parameter.numel() for parameter in Mamba2(*sizes).parameters()) == count


def step_by_step(layer, u):
    """The definition, with nothing shared with the code under test."""
    channels, heads = len(layer.norm.weight), len(layer.D)
    z, v, r = layer.in_proj(u).split([channels, channels + 2 * layer.states, heads], -1)
    v = F.silu(layer.conv1d(F.pad(v.T, (3, 0))).T)
    state, rows = 0, []
    for t in range(len(u)):
        x, B, C = v[t].split([channels, layer.states, layer.states])
        x, dt = x.view(heads, -1), F.softplus(r[t] + layer.dt_bias)[:, None, None]
        state = torch.exp(-dt * layer.A_log.exp()[:, None, None]) * state + dt * x[..., None] * B
        rows.append((state @ C + layer.D[:, None] * x).flatten() * F.silu(z[t]))
    return layer.out_proj(layer.norm(torch.stack(rows)))


@pytest.mark.parametrize("length", [1, 16, 17, 50])
def test_the_reference_equals_the_recurrence(length):
    torch.manual_seed(length)
    layer, u = Mamba2(6, 5, 2, 3).double(), torch.randn(length, 6, dtype=torch.float64)
    forwards, backwards = step_by_step(layer, u), step_by_step(layer, u.flip(0)).flip(0)
    matrix = torch.randn(4, 6, dtype=torch.float64)
    torch.testing.assert_close(layer(u[None])[0], forwards)
    torch.testing.assert_close(layer(u[None], BACKWARD)[0], backwards)
    torch.testing.assert_close(layer(u[None], BOTH, matrix)[0], (forwards + backwards) @ matrix.T)


def test_auto_takes_the_kernels_on_a_cpu(monkeypatch):
    monkeypatch.delenv("UNHISS_BACKEND", raising=False)
    assert backend.operations_for(torch.zeros(1)).mamba.__module__ == "unhiss.mamba.cpu.adapter"
    monkeypatch.setenv("UNHISS_BACKEND", "reference")
    assert backend.operations_for(torch.zeros(1)).mamba is reference.mamba


def test_a_wrong_backend_is_named(monkeypatch):
    monkeypatch.setenv("UNHISS_BACKEND", "gpu")
    with pytest.raises(UnhissError, match="auto, reference, cpu, cuda"):
        backend.default_device()


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_cuda_without_a_gpu_is_refused(monkeypatch):
    monkeypatch.setenv("UNHISS_BACKEND", "cuda")
    with pytest.raises(UnhissError, match="no CUDA device"):
        backend.default_device()
