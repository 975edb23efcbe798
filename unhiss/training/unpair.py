"""Makes the two pools that unpaired training takes, from speech and noise."""

from pathlib import Path

import numpy as np
import soundfile
from tqdm import tqdm

from unhiss.errors import UnhissError
from unhiss.networks.base import SAMPLE_RATE
from unhiss.training.corpus import open_corpus
from unhiss.training.mixer import Mixer, Soundscape, crop
from unhiss.training.recipe import Mixing

_MIXING = Mixing(snr_db=(0, 15), wet=(0.1, 0.6), reverberant=0.3, clipped=0.15)
_DEGRADED_SHARE = 0.25
_COPIES = 4
_LONGEST = 6 * SAMPLE_RATE


def write_pools(data: str, out: Path) -> None:
    """Fills out/clean and out/degraded. No utterance is in both, and none of the noise is kept on its own."""
    corpus = open_corpus(data)
    if corpus.noise is None or len(corpus.speech.usable) < 4:
        raise UnhissError(
            f"{data} needs a folder named speech, with at least four files, and one named noise"
        )
    if out.exists() and any(out.iterdir()):
        raise UnhissError(f"{out} is not empty; choose another --out")
    rng = np.random.default_rng(0)
    order = rng.permutation(corpus.speech.usable)
    spoilt, clean = map(corpus.speech.subset, np.split(order, [int(len(order) * _DEGRADED_SHARE)]))
    # Babble too comes from the degraded pool's own utterances.
    mixer = Mixer(spoilt, Soundscape(corpus.noise, spoilt, corpus.rooms, True), corpus.rooms, _MIXING)
    for index in tqdm(range(len(clean)), "Clean", disable=None):
        _write(out / "clean" / f"{index}.flac", clean[index].astype(np.float32))
    for number in tqdm(range(_COPIES * len(spoilt)), "Degraded", disable=None):
        index = number // _COPIES
        speech = crop(spoilt[index], min(spoilt.lengths[index], _LONGEST), rng)
        _write(out / "degraded" / f"{number}.flac", mixer.degrade(speech, spoilt.powers[index], rng)[1])


def _write(path: Path, audio: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, audio * (0.9 / max(np.abs(audio).max(), 1e-8)), SAMPLE_RATE)
