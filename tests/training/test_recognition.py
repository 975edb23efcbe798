"""A tiny random Whisper checks the arithmetic and the plumbing. Real weights run on demand."""

import numpy as np
import pytest
import torch
import transformers as hf

from tests.training.runs import last_weights, train
from unhiss.errors import UnhissError
from unhiss.training.recognition import heard_features, recognition_error


@pytest.fixture(scope="module")
def whisper(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whisper")
    torch.manual_seed(0)
    sizes = {"layers": 4, "attention_heads": 2, "ffn_dim": 16}
    both = {f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in sizes.items()}
    hf.WhisperModel(hf.WhisperConfig(d_model=16, init_std=0.2, **both)).save_pretrained(folder)
    hf.WhisperFeatureExtractor().save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize("halved", [False, True])
def test_the_features_are_those_of_the_encoder_itself(whisper, speech, halved, monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: halved)
    # The hiss keeps every bin clear of the floor, where the two differ by design.
    audio = np.resize(np.concatenate(speech), 480_000) + np.random.default_rng(0).normal(0, 0.1, 480_000)
    inputs = hf.WhisperFeatureExtractor()(audio, sampling_rate=16_000, return_tensors="pt")
    expected = hf.WhisperModel.from_pretrained(whisper).encoder(**inputs, output_hidden_states=True)
    # Another spelling of the folder, as the encoder is cached by it.
    middle, end = heard_features(whisper + "/" * halved + "/.", torch.tensor(audio[None]).float())
    tolerance = 0.03 if halved else 1e-3
    assert (end - expected.last_hidden_state).abs().mean() < tolerance
    assert (middle - torch.layer_norm(expected.hidden_states[2], [16])).abs().mean() < tolerance


def test_each_row_errs_by_its_own_noise_and_silence_has_a_gradient(whisper, speech):
    clean = torch.tensor(speech[0][:16_000] / speech[0][:16_000].std()).expand(4, -1)
    noise = torch.randn(16_000, generator=torch.Generator().manual_seed(0))
    estimate = torch.stack([clean[0], clean[0] + 0.02 * noise, clean[0] + noise, 0 * noise]).requires_grad_()
    errors = recognition_error(whisper, clean, estimate)
    assert errors[0] == 0 and 0 < errors[1] < errors[2]
    errors.sum().backward()
    assert estimate.grad.isfinite().all() and estimate.grad[1].any()


def test_a_crop_beyond_the_encoders_window_is_refused(whisper):
    with pytest.raises(UnhissError, match="at most 30 s"):
        recognition_error(whisper, *torch.zeros(2, 1, 480_001))


def test_a_run_learns_from_the_term_and_saves_none_of_the_recogniser(whisper, mixable, tmp_path):
    assert train(mixable, tmp_path / "plain", 2) == 0
    assert (
        train(mixable, tmp_path / "with", 2, "recipe.losses.recognition=5", f"recipe.recogniser={whisper}")
        == 0
    )
    assert not torch.allclose(last_weights(tmp_path / "plain"), last_weights(tmp_path / "with"), atol=1e-3)
    plain, heard = (torch.load(tmp_path / name / "resume.pt")["objective"] for name in ("plain", "with"))
    assert plain.keys() == heard.keys()


def test_a_folder_without_a_recogniser_is_named(mixable, tmp_path, capsys):
    changes = "recipe.losses.recognition=1", f"recipe.recogniser={mixable}"
    assert train(mixable, tmp_path, 1, *changes) != 0
    assert str(mixable) in capsys.readouterr().err.splitlines()[-1]


@pytest.mark.on_demand
def test_whisper_minds_a_lost_syllable_more_than_a_change_of_level(speech):
    clean = torch.tensor(speech[0][:32_000] / speech[0][:32_000].std())
    loudest = int(clean.abs().argmax())
    gapped = clean.clone()
    gapped[max(loudest - 1_600, 0) : loudest + 1_600] = 0
    lost, quieter = recognition_error(
        "openai/whisper-tiny", clean.expand(2, -1), torch.stack([gapped, clean / 2])
    )
    assert lost > 2 * quieter
