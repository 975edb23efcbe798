"""Tiny random networks check the plumbing of the default architectures. Real weights run on demand."""

import numpy as np
import pytest
import soundfile

from unhiss.errors import UnhissError
from unhiss.scoring.metrics import measure, pretrained
from unhiss.scoring.runner import evaluate
from unhiss.scoring.suites import load_suite

TINY_ENCODER = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}


class ThisProcess:
    workers = 1

    def run(self, tasks):
        return [task() for task in tasks]


@pytest.fixture(scope="module")
def tiny_models(tmp_path_factory):
    import torch
    import transformers as hf

    torch.manual_seed(0)
    speaker, clap = tmp_path_factory.mktemp("wavlm"), tmp_path_factory.mktemp("clap")
    config = hf.WavLMConfig(**TINY_ENCODER, conv_dim=[8] * 7, tdnn_dim=[16] * 5, xvector_output_dim=12)
    hf.WavLMForXVector(config).save_pretrained(speaker)
    hf.Wav2Vec2FeatureExtractor(return_attention_mask=True).save_pretrained(speaker)
    audio = {
        "patch_embeds_hidden_size": 8,
        "hidden_size": 64,
        "depths": [1] * 4,
        "num_attention_heads": [1] * 4,
    }
    config = hf.ClapConfig(
        text_config={**TINY_ENCODER, "vocab_size": 9}, audio_config=audio, projection_dim=10
    )
    hf.ClapModel(config).save_pretrained(clap)
    hf.ClapFeatureExtractor(truncation="rand_trunc").save_pretrained(clap)
    return {"speaker_sim": str(speaker), "fad": str(clap)}


def test_embedding_metrics_are_perfect_for_the_references_and_name_their_models(folder, tiny_models):
    options = {"metrics": list(tiny_models), "metric_models": tiny_models, "pool": ThisProcess()}
    report = evaluate(folder / "clean", load_suite(folder), **options)
    assert report.mean == {"speaker_sim": 1, "fad": 0}
    assert report.unprocessed.mean["fad"] > 0 and report.unprocessed.mean["speaker_sim"] < 1
    assert report.metric_models == tiny_models
    assert list(report.interval) == ["speaker_sim"]


@pytest.mark.parametrize(("metric", "size"), [("speaker_sim", 12), ("fad", 10)])
@pytest.mark.parametrize("length", [100, 170_000])
def test_a_clip_of_any_length_has_one_repeatable_embedding(pair, tiny_models, metric, size, length):
    first, again = (pretrained.embed(np.resize(pair[1], length), tiny_models[metric]) for _ in range(2))
    assert first.shape == (size,) and np.isfinite(first).all() and (first == again).all()


def test_a_model_of_another_kind_is_refused_rather_than_filled_in_at_random(pair, tiny_models):
    with pytest.raises(UnhissError, match=r"cannot load|not the right kind"):
        pretrained.transcribe(pair[0], tiny_models["speaker_sim"])


def test_wer_is_all_errors_over_all_words(folder, monkeypatch):
    """The recogniser is replaced by one that always hears the same four words."""
    monkeypatch.setattr(pretrained, "transcribe", lambda *_: "one two three four")
    monkeypatch.setattr(pretrained, "normalised_words", lambda text, _: text.split())
    (folder / "metadata.csv").write_text("id,text\na,one two\nb,one two three four five six\nc,\n")
    report = evaluate(folder / "clean", load_suite(folder), metrics=["wer"], pool=ThisProcess())
    assert report.column("words") == [2, 6, 4]
    assert report.mean["wer"] == pytest.approx((2 + 2 + 0) / 12, abs=1e-6)
    assert "one two" not in report.model_dump_json()


@pytest.mark.on_demand
def test_whisper_hears_the_words_in_short_and_long_clips(bundled, pair):
    models = {"wer": "openai/whisper-tiny"}
    text = "We should measure the shelf, before we cut it!"
    assert measure(pair[0], pair[0], ["wer"], text, models).scores == {"wer": 0}
    other = np.resize(soundfile.read(bundled / "clean/synthetic_11.flac")[0], len(pair[0]))
    assert measure(pair[0], other, ["wer"], None, models).scores["wer"] > 0.7
    late = np.r_[np.pad(other, (0, 29 * 16_000)), pair[0]].astype(np.float32)
    assert "measure the shelf" in pretrained.transcribe(late, models["wer"])


@pytest.mark.on_demand
def test_real_embeddings_move_further_with_more_noise(pair):
    clean, noisy = pair
    model = "facebook/wav2vec2-base-960h"
    near, far = (
        pretrained.cosine_similarity(clean, clean + gain * (noisy - clean), model) for gain in (0.1, 4)
    )
    assert far < near < 1
