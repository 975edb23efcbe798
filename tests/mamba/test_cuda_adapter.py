"""The adapter against the real mamba-ssm package, in Triton's CPU interpreter. See docs/training.md."""

import contextlib
import copy
import importlib
import importlib.util
import sys
import types

import pytest
import torch
from torch.nn import functional as F

from unhiss.mamba import layer as layer_module
from unhiss.mamba.backend import Operations
from unhiss.mamba.layer import Mamba2
from unhiss.mamba.reference import BOTH

pytestmark = pytest.mark.on_demand


@pytest.fixture(scope="module")
def cuda():
    found = importlib.util.find_spec("mamba_ssm")
    assert found, "install triton, einops and mamba-ssm first"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRITON_INTERPRET", "1")
        import triton

        # The package's __init__ imports compiled CUDA code, and autotuning times kernels on a GPU.
        package = types.ModuleType("mamba_ssm")
        package.__path__, package.__spec__ = found.submodule_search_locations, found
        patch.setitem(sys.modules, "mamba_ssm", package)
        autotune = triton.autotune
        patch.setattr(triton, "autotune", lambda configs, **others: autotune(configs[-1:], **others))
        patch.setattr(torch.cuda, "device", lambda _: contextlib.nullcontext())
        patch.setattr(
            torch.cuda, "get_device_properties", lambda _: types.SimpleNamespace(multi_processor_count=2)
        )
        yield importlib.import_module("unhiss.mamba.gpu.library")


@pytest.fixture
def adapted(cuda, monkeypatch):
    chosen = layer_module.operations_for
    # Float64 stands for the reference here, as it does everywhere.
    monkeypatch.setattr(
        layer_module,
        "operations_for",
        lambda u: chosen(u) if u.dtype == torch.float64 else Operations(cuda.mamba),
    )
    return cuda


def test_mamba_ssm_loads_our_weights_and_agrees(cuda):
    from mamba_ssm.modules.mamba2 import Mamba2 as Original

    ours, u = Mamba2(16, 16, 2, 8), torch.randn(2, 70, 16)
    theirs = Original(16, d_state=16, headdim=8, chunk_size=32, use_mem_eff_path=False)
    theirs.load_state_dict(ours.state_dict())
    torch.testing.assert_close(theirs(u), ours(u), atol=1e-4, rtol=0)


@pytest.mark.parametrize("head_size", [4, 16])
def test_outputs_and_gradients_equal_the_reference(adapted, on_backend, assert_same, monkeypatch, head_size):
    monkeypatch.setattr(adapted, "_GRID_LIMIT", 2)  # so that the two rows of two chunks must be split
    layer, u = Mamba2(16, 16, 2, head_size), torch.randn(2, 70, 16)
    expected = on_backend("reference", copy.deepcopy(layer).double(), u.double(), BOTH)
    assert_same(on_backend("auto", layer, u, BOTH), expected, 1e-3)


def test_the_fused_call_gives_the_same_output(adapted, monkeypatch):
    calls = []

    def convolve(x, weight, bias, *_):
        """Stands in for causal-conv1d, which is CUDA code."""
        calls.append(x.shape)
        return (
            F.silu(F.conv1d(F.pad(x, (3, 0)), weight[:, None], bias, groups=len(weight))).mT.contiguous().mT
        )

    monkeypatch.setattr(adapted, "_HAS_FUSED_CONV", True)
    monkeypatch.setattr("mamba_ssm.ops.triton.ssd_combined.causal_conv1d_fwd_function", convolve)
    layer, u = Mamba2(16, 16, 2, 4), torch.randn(1, 70, 16)
    torch.testing.assert_close(
        layer(u).double(), copy.deepcopy(layer).double()(u.double()), atol=1e-4, rtol=0
    )
    assert calls
