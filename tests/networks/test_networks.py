import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from unhiss.networks import ARCHITECTURES, bridge
from unhiss.networks.codec import Widener
from unhiss.networks.spectrum import Bands, Stft

PAPER_CODEC = {"fft_size": 126, "hop": 50, "bands": 0, "features": "polar", "outputs": "direct"}
SMALL = {
    "amusepp": ("muse", {"preliminary_depth": 1}),
    "musepp": ("muse", {"block": "1d-uni"}),
    "1d-bi, paper codec": ("muse", {"block": "1d-bi", **PAPER_CODEC}),
    "matse": ("matse", {"blocks": 1}),
    "matse, odd bins": ("matse", {**PAPER_CODEC, "fft_size": 100, "blocks": 1}),
    "semsb": ("semsb", {"width": 32, "blocks": 1, "steps": 3}),
    "semsb, refined": ("semsb", {"width": 32, "blocks": 1, "steps": 2, "refined_bins": 40}),
    "semsb, waveform": (
        "semsb",
        {"front_end": "waveform", "window": 64, "hop": 16, "width": 32, "blocks": 1},
    ),
}


def build(name, disturb=True):
    architecture, settings = SMALL[name]
    kind = ARCHITECTURES[architecture]
    torch.manual_seed(0)
    network = kind(kind.config_type(**settings)).requires_grad_(False)
    for parameter in network.parameters() if disturb else ():
        parameter += 0.03 * torch.randn_like(parameter)
    return network


def clean(network, audio):
    return network.enhance(audio, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("name", SMALL)
def test_any_length_comes_back_and_silence_stays_silent(name):
    network = build(name)
    for length in (1, 2, 100, 255, 256, 257, 1023, 5000):
        out = clean(network, torch.stack([torch.randn(length), torch.zeros(length)]))
        assert out.shape == (2, length)
        assert out.isfinite().all()
        assert not out[1].any()


@pytest.mark.parametrize("name", [name for name in SMALL if "polar" not in SMALL[name][1].values()])
def test_level_offset_batch_and_back_end_change_nothing(name, monkeypatch):
    network, audio = build(name), torch.randn(2, 9000)
    expected = clean(network, audio)
    assert (expected - audio).std() > 0.02
    torch.testing.assert_close(clean(network, 1e-3 * (audio + 0.5)) / 1e-3, expected, atol=2e-3, rtol=0)
    torch.testing.assert_close(clean(network, audio[1:]), expected[1:], atol=1e-3, rtol=0)
    monkeypatch.setenv("UNHISS_BACKEND", "reference")
    torch.testing.assert_close(clean(network, audio), expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize("name", ["amusepp", "matse"])
def test_the_correcting_outputs_start_as_the_identity(name):
    audio = torch.randn(1, 7000)
    torch.testing.assert_close(
        clean(build(name, disturb=False), audio), audio - audio.mean(), atol=1e-3, rtol=0
    )


def test_the_refiner_starts_idle_and_then_turns_the_phase_of_its_own_bins_alone():
    def turn(network):
        point, t = network.front_end.encode(torch.randn(1, 9000)), torch.ones(1)
        return (
            ((point + network(point, t, torch.zeros(1, dtype=torch.long))) / point).angle().abs()[0].mean(0)
        )

    assert turn(build("semsb, refined", disturb=False)).max() < 1e-4
    turned = turn(build("semsb, refined"))
    assert turned[40:].max() < 1e-4 < 0.005 < turned[:40].min()


def test_only_a_network_with_a_preliminary_module_has_an_auxiliary_branch():
    audio = torch.randn(1, 4000)
    main, auxiliary = build("amusepp")(audio, auxiliary=True)
    assert not torch.allclose(main.waveform, auxiliary.waveform)
    assert len(build("amusepp")(audio)) == len(build("musepp")(audio, auxiliary=True)) == 1


def test_the_widener_equals_the_papers_shuffle_and_stride():
    widener, x = Widener(8, 9), torch.randn(2, 8, 6, 5)
    shuffled = F.pixel_shuffle(widener.pointwise(x), 2)
    expected = F.conv2d(shuffled, widener.depthwise.weight, stride=(2, 1), padding=(0, 1), groups=8)
    torch.testing.assert_close(widener(x), expected[..., :9])


@given(
    sizes=st.sampled_from([(510, 100), (512, 256), (400, 200), (127, 33)]),
    root=st.booleans(),
    length=st.integers(1, 3000),
)
def test_the_inverse_stft_equals_torchs(sizes, root, length):
    stft, audio = Stft(*sizes, root), torch.randn(2, length)
    spectrum = stft(stft.pad(audio, 4))
    assert spectrum.shape[1] % 4 == 0
    torch.testing.assert_close(stft.inverse(spectrum, length), audio, atol=1e-4, rtol=0)
    changed = spectrum * torch.rand(spectrum.shape)
    expected = torch.istft(changed.mT, *sizes, window=stft.window, length=length)
    torch.testing.assert_close(stft.inverse(changed, length), expected, atol=1e-4, rtol=0)


def test_bands_keep_a_flat_spectrum_flat():
    bands = Bands(257, 96)
    torch.testing.assert_close(bands.merge(torch.ones(257)), torch.ones(96))
    torch.testing.assert_close(bands.split(torch.ones(96)), torch.ones(257))


@pytest.mark.parametrize("direction", [bridge.BACKWARD, bridge.FORWARD])
@pytest.mark.parametrize("steps", [1, 2, 7, 50])
def test_the_exact_velocity_reaches_the_end_along_the_bridge(direction, steps):
    torch.manual_seed(0)
    start, end, variance = torch.full((20_000, 1), 3.0), torch.full((20_000, 1), -1.0), 0.1

    def exact(point, t, directions):
        left = float(bridge.time_left(t, directions)[0])
        assert point.mean().item() == pytest.approx(-1 + 4 * left, abs=0.01)
        assert point.var().item() == pytest.approx(variance * left * (1 - left), rel=0.06, abs=1e-6)
        return bridge.target_velocity(point, end, t, directions)

    torch.testing.assert_close(
        bridge.sample(exact, start, direction, steps, variance), end, atol=1e-4, rtol=0
    )


@pytest.mark.parametrize(("size", "hop"), [(512, 256), (510, 100), (65, 32), (320, 80)])
@pytest.mark.parametrize("length", [700, 1024, 1599])
def test_the_transform_and_its_gradient_equal_torchs(size, hop, length):
    torch.manual_seed(0)
    stft, audio = Stft(size, hop), torch.randn(2, length, requires_grad=True)
    spectra = stft(audio), torch.stft(audio, size, hop, window=stft.window, return_complex=True).mT
    direction = torch.randn_like(spectra[0])
    torch.testing.assert_close(*spectra, atol=1e-4, rtol=0)
    torch.testing.assert_close(
        *(torch.autograd.grad(each, audio, direction) for each in spectra), atol=1e-3, rtol=0
    )
