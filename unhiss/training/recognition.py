"""A loss on what a Whisper encoder hears. Without it, cleaning makes speech harder to transcribe."""

from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from unhiss.errors import UnhissError
from unhiss.networks.base import SAMPLE_RATE
from unhiss.networks.spectrum import squared_magnitude
from unhiss.scoring.metrics import pretrained

# Training audio has unit level, and ordinary recordings lie 26 dB below it.
_RECORDING_LEVEL = 0.05


def recognition_error(model: str, clean: Tensor, estimate: Tensor) -> Tensor:
    """For each row, the mean absolute difference of the features."""
    if clean.shape[-1] > pretrained.WHISPER_WINDOW:
        seconds = pretrained.WHISPER_WINDOW // SAMPLE_RATE
        raise UnhissError(f"the recognition loss takes crops of at most {seconds} s")
    with torch.no_grad():
        target = heard_features(model, _RECORDING_LEVEL * clean)
    return (heard_features(model, _RECORDING_LEVEL * estimate) - target).abs().mean((2, 3)).sum(0)


def heard_features(model: str, audio: Tensor) -> Tensor:
    """(2, rows, frames, width): the encoder's middle and its end.

    The encoder's own `forward` insists on 30 s, which would cost ten times as much for a crop.
    """
    extractor, mel_filters, encoder = _encoder(model, audio.device)
    levels = _mel_levels(extractor, mel_filters, audio).to(encoder.dtype)
    x = F.gelu(encoder.conv2(F.gelu(encoder.conv1(levels)))).mT
    states = [x + encoder.embed_positions.weight[: x.shape[1]]]
    for layer in encoder.layers:
        states.append(layer(states[-1], None))
    middle = states[len(states) // 2].float()
    return torch.stack([F.layer_norm(middle, middle.shape[-1:]), encoder.layer_norm(states[-1]).float()])


def _mel_levels(extractor: Any, mel_filters: Tensor, audio: Tensor) -> Tensor:
    window = torch.hann_window(extractor.n_fft, device=audio.device)
    spectrum = torch.stft(audio, extractor.n_fft, extractor.hop_length, window=window, return_complex=True)
    power = mel_filters @ squared_magnitude(spectrum[..., :-1])
    # Whisper clamps 80 dB under the peak. A soft floor a little higher leaves every bin a gradient.
    floor = 1e-7 * power.detach().amax((1, 2), keepdim=True) + 1e-10
    return (power + floor).log10() / 4 + 1


@cache
def _encoder(model: str, device: torch.device) -> tuple[Any, Tensor, Any]:
    """Kept outside the objective, so that these weights are neither trained nor saved with a run."""
    pretrained.require_extra("the recognition loss")
    from transformers import WhisperFeatureExtractor, WhisperModel

    halved = (
        torch.cuda.is_bf16_supported() if device.type == "cuda" else torch.cpu._is_avx512_bf16_supported()
    )
    encoder = pretrained.load_network(WhisperModel, model).encoder.requires_grad_(False)
    extractor = pretrained.load(WhisperFeatureExtractor, model)
    mel_filters = torch.tensor(extractor.mel_filters.T, dtype=torch.float32, device=device)
    return extractor, mel_filters, encoder.to(device, torch.bfloat16 if halved else torch.float32)
