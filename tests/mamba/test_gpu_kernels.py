"""Our Triton kernels against the reference: on a GPU if there is one, else in Triton's interpreter."""

import copy

import pytest
import torch

from tests.mamba.weights import disturbed
from unhiss.mamba import backend
from unhiss.mamba.layer import Mamba2
from unhiss.mamba.reference import BACKWARD, BOTH, FORWARD
from unhiss.networks.layers import LayerNorm

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
pytest.importorskip("triton", reason="Triton is published for Linux only")


@pytest.fixture
def compare(on_backend, assert_same, monkeypatch):
    load = backend._load
    monkeypatch.setattr(
        backend, "_load", lambda kind: load(kind) if kind == "reference" else backend._gpu_operations()
    )

    def check(module, x, *arguments, tolerance=3e-4):
        module, x = disturbed(module, 0).to(DEVICE), x.to(DEVICE)
        expected = on_backend("reference", copy.deepcopy(module).double(), x.double(), *arguments)
        assert_same(on_backend("auto", module, x, *arguments), expected, tolerance)
        with torch.no_grad():
            assert_same([module(x, *arguments)], expected[:1], tolerance)

    torch.manual_seed(0)
    return check


@pytest.mark.parametrize(
    ("sizes", "shape", "directions"),
    [
        ((16, 16, 2, 16), (2, 1, 40), BOTH),
        ((16, 16, 2, 32), (1, 1, 600), FORWARD),
        ((5, 7, 3, 5, 2), (1, 2, 17), BACKWARD),
        ((3, 1, 1, 1, 1), (2, 1, 1), BOTH),
        ((24, 33, 2, 48), (1, 1, 70), BACKWARD),
    ],
)
def test_outputs_and_gradients_equal_the_reference(compare, sizes, shape, directions):
    compare(Mamba2(*sizes), torch.randn(*shape, sizes[0]), directions)


@pytest.mark.parametrize("dt_bias", [-9.0, -4.0, 30.0])
def test_any_memory_length_is_right(compare, dt_bias):
    layer = Mamba2(16, 16, 2, 16)
    torch.nn.init.constant_(layer.dt_bias, dt_bias)
    compare(layer, 3 * torch.randn(1, 1, 100, 16), BACKWARD, tolerance=2e-3)


@pytest.mark.parametrize(("width", "offset"), [(16, 0), (12, 30)])
def test_layer_norm_equals_the_reference(compare, width, offset):
    compare(LayerNorm(width), torch.randn(150, 2, width).transpose(0, 1) + offset)


@pytest.mark.skipif(DEVICE == "cpu", reason="the interpreter has no bfloat16")
def test_mixed_precision_stays_near_the_reference(compare):
    with torch.autocast("cuda", torch.bfloat16):
        compare(Mamba2(16, 16, 2, 16), torch.randn(4, 48, 192, 16), BOTH, tolerance=5e-2)
