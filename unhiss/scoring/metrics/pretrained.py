"""The metrics that rest on a model from the Hub: WER, speaker similarity and FAD."""

import importlib.util
import math
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unhiss.errors import UnhissError
from unhiss.scoring.metrics.signals import SAMPLE_RATE, Samples

DEFAULT_MODELS = {
    "wer": "openai/whisper-small",
    "speaker_sim": "microsoft/wavlm-base-plus-sv",
    "fad": "laion/clap-htsat-unfused",
}
WHISPER_WINDOW = 30 * SAMPLE_RATE
# CLAP crops anything longer at random.
_EMBEDDING_WINDOW = 10 * SAMPLE_RATE
# The x-vector head needs about a third of a second.
_EMBEDDING_SHORTEST = SAMPLE_RATE // 2


def choose_models(metrics: Iterable[str], replacements: Mapping[str, str]) -> dict[str, str]:
    """The model for each of the metrics that needs one."""
    needy = [name for name in metrics if name in DEFAULT_MODELS]
    if idle := [name for name in replacements if name not in needy]:
        raise UnhissError(f"a model is named for {idle[0]}, which is not being measured or takes none")
    if needy:
        require_extra(", ".join(needy))
    return {name: replacements.get(name, DEFAULT_MODELS[name]) for name in needy}


def require_extra(user: str) -> None:
    if not all(map(importlib.util.find_spec, ("transformers", "jiwer"))):
        raise UnhissError(f"{user} needs the metrics extra: pip install '.[metrics]' in a clone")


def transcribe(audio: Samples, model: str) -> str:
    """Greedy English decoding. Audio beyond Whisper's window goes through its sequential long form."""
    import torch

    processor, network = _recogniser(model)
    long_form = len(audio) > WHISPER_WINDOW
    inputs = processor(
        audio,
        sampling_rate=SAMPLE_RATE,
        return_tensors="pt",
        return_attention_mask=True,
        truncation=False,
        padding="longest" if long_form else "max_length",
    )
    # English-only checkpoints refuse to be told the language.
    language = {"language": "en"} if getattr(network.generation_config, "is_multilingual", False) else {}
    with torch.inference_mode():
        tokens = network.generate(**inputs, **language, num_beams=1, return_timestamps=long_form)
    return str(processor.batch_decode(tokens, skip_special_tokens=True)[0])


def normalised_words(text: str, model: str) -> list[str]:
    return list(_recogniser(model)[0].tokenizer.normalize(text).split())


def word_error_rate(said: list[str], heard: list[str]) -> float:
    import jiwer

    return float(jiwer.wer(" ".join(said), " ".join(heard)))


def cosine_similarity(first: Samples, second: Samples, model: str) -> float:
    a, b = embed(first, model), embed(second, model)
    return float(a @ b / (np.linalg.norm(a) * np.linalg.norm(b)))


def embed(audio: Samples, model: str) -> NDArray[np.float64]:
    """One vector for a clip: the mean over its fewest equal pieces of at most 10 s."""
    audio = np.resize(audio, max(len(audio), _EMBEDDING_SHORTEST))
    pieces = np.array_split(audio, math.ceil(len(audio) / _EMBEDDING_WINDOW))
    return np.mean([_embed_piece(piece, model) for piece in pieces], axis=0, dtype=np.float64)


def _embed_piece(audio: Samples, model: str) -> Samples:
    import torch

    from unhiss.audio.resample import resample

    extractor, network = _embedder(model)
    rate = extractor.sampling_rate
    inputs = extractor(resample(audio, SAMPLE_RATE, rate), sampling_rate=rate, return_tensors="pt")
    with torch.inference_mode():
        if hasattr(network, "get_audio_features"):
            return np.asarray(network.get_audio_features(**inputs).pooler_output[0])
        output = network(**inputs)
        return np.asarray(
            output.embeddings[0] if "embeddings" in output else output.last_hidden_state[0].mean(0)
        )


@cache
def _recogniser(model: str) -> tuple[Any, Any]:
    from transformers import WhisperForConditionalGeneration, WhisperProcessor

    return load(WhisperProcessor, model), load_network(WhisperForConditionalGeneration, model)


@cache
def _embedder(model: str) -> tuple[Any, Any]:
    """CLAP, an x-vector speaker model, or any waveform encoder such as wav2vec 2.0."""
    from transformers import AutoConfig, AutoFeatureExtractor, AutoModel, AutoModelForAudioXVector

    architectures = load(AutoConfig, model).architectures or []
    loader = (
        AutoModelForAudioXVector if any(name.endswith("XVector") for name in architectures) else AutoModel
    )
    return load(AutoFeatureExtractor, model), load_network(loader, model)


def load_network(loader: Any, model: str) -> Any:
    network, loaded = load(loader, model, output_loading_info=True, dtype="float32")
    # transformers fills in missing weights at random. The mask embedding serves only in training.
    if missing := [key for key in loaded["missing_keys"] if not key.endswith("masked_spec_embed")]:
        raise UnhissError(f"{model} is not the right kind of model: it has no {min(missing)}")
    return network.eval()


def load(loader: Any, model: str, **options: Any) -> Any:
    import transformers

    from unhiss.scoring.download import require_hub_file

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        try:
            return loader.from_pretrained(model, local_files_only=True, **options)
        except OSError:
            if Path(model).exists():
                raise
            require_hub_file(model, "config.json")
            return loader.from_pretrained(model, **options)
    except (OSError, ValueError) as error:
        raise UnhissError(f"cannot load {model}: {str(error).splitlines()[0]}") from error
