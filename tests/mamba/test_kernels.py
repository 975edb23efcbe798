import copy
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.mamba.weights import disturbed
from unhiss.mamba.backend import operations_for
from unhiss.mamba.layer import Mamba2
from unhiss.mamba.reference import BACKWARD, BOTH, FORWARD
from unhiss.networks.layers import Conv, LayerNorm, NormAct
from unhiss.networks.matse import SelfAttention


@pytest.fixture
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


@settings(max_examples=80)
@given(
    sizes=st.sampled_from(
        [(16, 2, 4), (16, 2, 32), (5, 3, 5), (3, 1, 1), (24, 2, 24), (48, 2, 16), (17, 2, 2)]
    ),
    states=st.sampled_from([1, 7, 16, 33]),
    taps=st.integers(1, 4),
    length=st.sampled_from([1, 2, 3, 4, 17, 124, 125, 126, 127, 129, 250, 372]),
    rows=st.tuples(st.integers(1, 2), st.integers(1, 3)),
    directions=st.sampled_from([FORWARD, BACKWARD, BOTH]),
    layout=st.sampled_from([(0, 1, 2, 3), (0, 2, 1, 3), (3, 2, 1, 0)]),
    seed=st.integers(0, 100),
)
def test_outputs_and_gradients_equal_the_reference(
    on_backend, assert_same, sizes, states, taps, length, rows, directions, layout, seed
):
    torch.manual_seed(seed)
    width, expand, head_size = sizes
    layer = disturbed(Mamba2(width, states, expand, head_size, taps), seed)
    u = torch.empty_permuted((*rows, length, width), layout).normal_()
    expected = on_backend("reference", copy.deepcopy(layer).double(), u.double(), directions)
    assert_same(on_backend("cpu", layer, u, directions), expected, 3e-4)
    with torch.no_grad():
        assert_same([layer(u, directions)], expected[:1])


@pytest.mark.parametrize("dt_bias", [-9.0, -4.0, 30.0])
def test_a_long_sequence_is_right_with_any_memory_length(on_backend, assert_same, two_threads, dt_bias):
    torch.manual_seed(0)
    layer, u = Mamba2(16, 16, 2, 16), 3 * torch.randn(1, 6001, 16)
    torch.nn.init.constant_(layer.dt_bias, dt_bias)
    expected = on_backend("reference", copy.deepcopy(layer).double(), u.double(), BACKWARD)
    assert_same(on_backend("cpu", layer, u, BACKWARD), expected, 1e-3)
    with torch.no_grad():  # Here the threads share the one sequence.
        assert_same([layer(u, BACKWARD)], expected[:1])


def test_nan_is_passed_on_and_stays_in_its_row():
    u = torch.randn(2, 40, 16)
    u[0, 20, 3] = torch.nan
    y = Mamba2(16, 16, 2, 8)(u)
    assert y[0, 20:].isnan().all()
    assert y[0, :20].isfinite().all()
    assert y[1].isfinite().all()


def test_several_threads_at_once(two_threads):
    layer, inputs = Mamba2(16, 16, 2, 8), torch.randn(16, 3, 300, 16)
    expected = [layer(u, BOTH) for u in inputs]
    with ThreadPoolExecutor(4) as threads:
        found = list(threads.map(lambda u: layer(u, BOTH), inputs))
    assert all(map(torch.equal, found, expected, strict=False))


@given(
    shape=st.tuples(
        st.integers(1, 3), st.sampled_from([16, 48]), st.sampled_from([2, 32, 67]), st.sampled_from([5, 32])
    ),
    offset=st.sampled_from([0, 30]),
    layout=st.sampled_from([torch.channels_last, torch.contiguous_format]),
)
def test_norm_and_prelu_equal_the_reference(on_backend, assert_same, shape, offset, layout):
    norm = disturbed(NormAct(shape[1]), 0)
    x = (torch.randn(shape) + offset).contiguous(memory_format=layout)
    assert_twins(on_backend, assert_same, norm, x)


def assert_twins(on_backend, assert_same, module, x):
    expected = on_backend("reference", copy.deepcopy(module).double(), x.double())
    assert_same(on_backend("cpu", module, x), expected)


@settings(max_examples=60)
@given(
    channels=st.sampled_from([(16, 16), (48, 16), (16, 80), (32, 64), (8, 16), (16, 3)]),
    size=st.sampled_from([(1, 1), (3, 3), (1, 3), (1, 15), (5, 1)]),
    dilation=st.sampled_from([1, 2, 8]),
    depthwise=st.booleans(),
    bias=st.booleans(),
    shape=st.tuples(st.integers(1, 2), st.sampled_from([1, 3, 20]), st.sampled_from([1, 2, 9, 48])),
    layout=st.sampled_from([(0, 1, 2, 3), (0, 2, 3, 1), (0, 3, 2, 1)]),
)
def test_convolutions_equal_torchs(
    on_backend, assert_same, channels, size, dilation, depthwise, bias, shape, layout
):
    inputs, outputs = (channels[0], channels[0]) if depthwise else channels
    conv = Conv(inputs, outputs, size, dilation=dilation, depthwise=depthwise, bias=bias)
    x = torch.empty_permuted((shape[0], inputs, *shape[1:]), layout).normal_()
    assert_twins(on_backend, assert_same, conv, x)
    assert_same([conv(x)], [torch.conv2d(x, conv.weight, conv.bias, 1, "same", conv.dilation, conv.groups)])


@given(
    width=st.sampled_from([12, 16, 48, 64]),
    rows=st.sampled_from([1, 7, 300]),
    offset=st.sampled_from([0, 30]),
)
def test_layer_norm_equals_the_reference(on_backend, assert_same, width, rows, offset):
    x = torch.randn(rows, 2, width).transpose(0, 1) + offset
    assert_twins(on_backend, assert_same, disturbed(LayerNorm(width), 0), x)


@given(
    width=st.sampled_from([12, 16, 48, 64, 80]),
    steps=st.sampled_from([1, 3, 16, 48, 101]),
    sharpness=st.sampled_from([1, 6]),
)
def test_attention_equals_the_reference(on_backend, assert_same, width, steps, sharpness):
    torch.manual_seed(0)
    assert_twins(on_backend, assert_same, SelfAttention(width), sharpness * torch.randn(1, 3, steps, width))


@given(
    bins=st.sampled_from([1, 8, 257]),
    level=st.sampled_from([0, 1e-5, 1, 300]),
    power=st.sampled_from([0.3, 0.5]),
)
def test_the_compressed_distance_equals_the_reference(bins, level, power):
    torch.manual_seed(0)
    target, estimate = torch.randn(2, 3, 5, bins, dtype=torch.complex64) * torch.logspace(-3, 1, bins)
    results = []
    for found in level * estimate, level * estimate.cdouble():
        distance = operations_for(found).compressed_distance(target.to(found), found.requires_grad_(), power)
        results.append([distance.detach(), *torch.autograd.grad(3 * distance, found)])
    torch.testing.assert_close(*results, rtol=2e-3, atol=0, check_dtype=False)


def test_a_frozen_layer_gives_the_same_on_each_back_end(monkeypatch, assert_same):
    layer, u = Mamba2(16, 16, 2, 8), torch.randn(2, 40, 16)
    expected = layer(u)
    layer.freeze()
    for backend in "cpu", "reference", "cpu":
        monkeypatch.setenv("UNHISS_BACKEND", backend)
        with torch.no_grad():
            assert_same([layer(u)], [expected])
    layer(u).sum().backward()
    assert layer.A_log.grad.any()
