"""Tests the AMUSE++ paper's ablation at a small budget: each row trains from scratch for the same time.

Takes a folder with train/ and valid/, each holding speech/ and noise/. A stopped run resumes from --out.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import soundfile

import unhiss
from unhiss.cli import main as command
from unhiss.enhancers.checkpoint import load_checkpoint
from unhiss.scoring.metrics import score_pair
from unhiss.scoring.statistics import paired_difference
from unhiss.training.corpus import open_corpus
from unhiss.training.data import validation_conditions
from unhiss.training.mixer import Mixer, Soundscape, crop
from unhiss.training.plan import make_plan
from unhiss.training.recipe import Mixing

ROWS = ("1d-uni", "1d-bi", "2d-bi", "2d-bi-pdm", "paper")
METRICS = {"pesq": 3, "stoi": 3, "si_sdr": 2}
RATE = 16_000
# So few that they recur within the budget, as the paper's do.
PAIRS, PAIR_SAMPLES = 500, 4 * RATE
# From the shipped model, as the paper's resolution and optimiser learn next to nothing in minutes.
BORROWED = {
    "network": "fft_size hop root_window bands features outputs dense_depth head_size",
    "recipe": "batch optimiser rate betas weight_decay clip_norm warmup_steps cooldown average",
}


def write_pairs(data: Path, folder: Path) -> None:
    """Fixed pairs at VoiceBank+DEMAND's four training SNRs."""
    corpus, rng = open_corpus(str(data)), np.random.default_rng(0)
    noise = Soundscape(corpus.noise, corpus.speech, None, augmented=True)
    for number in range(PAIRS):
        index, snr = corpus.speech.draw(rng), 5 * (number % 4)
        speech = crop(corpus.speech[index], min(corpus.speech.lengths[index], PAIR_SAMPLES), rng)
        mixer = Mixer(corpus.speech, noise, None, Mixing(snr_db=(snr, snr)))
        pair = mixer.degrade(speech, corpus.speech.powers[index], rng)
        for role, audio in zip(("clean", "noisy"), 0.9 * pair / np.abs(pair).max(), strict=True):
            (folder / role).mkdir(parents=True, exist_ok=True)
            soundfile.write(folder / role / f"{number}.wav", audio, RATE)


def borrowed_settings() -> list[str]:
    plan = make_plan("amusepp")
    shipped = {"network": plan.network.config, "recipe": plan.recipe}
    return [
        f"--set={part}.{key}={json.dumps(getattr(shipped[part], key))}"
        for part, keys in BORROWED.items()
        for key in keys.split()
    ]


def main(data: Path, out: Path, minutes: float) -> None:
    write_pairs(data / "train", out / "pairs")
    for row in ROWS:
        run = [f"--data={out / 'pairs'}", f"--valid={data / 'valid'}", f"--out={out / row}"]
        if command(
            ["train", "amusepp", f"--preset={row}", f"--minutes={minutes}", *run, *borrowed_settings()]
        ):
            raise SystemExit(1)

    mixtures = validation_conditions(open_corpus(str(data / "valid")), make_plan("amusepp").recipe)["noisy"]
    pairs, above = [0.5 * pair / np.abs(pair).max() for pair in mixtures], None
    for row in ("noisy", *ROWS):
        model = out / row if row in ROWS else row
        scores = [
            score_pair(clean, unhiss.enhance(noisy, RATE, model), tuple(METRICS)) for clean, noisy in pairs
        ]
        pesq = [each["pesq"] for each in scores]
        cells = [row, *(f"{np.mean([each[name] for each in scores]):.{d}f}" for name, d in METRICS.items())]
        if above:
            gain = paired_difference(pesq, above)
            cells += [f"{gain.mean:+.3f} ±{(gain.high - gain.low) / 2:.3f}"]
            cells += [f"{load_checkpoint(model).training.steps:,}"]
        print("|", " | ".join(cells), "|")
        above = pesq


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--minutes", type=float, default=10, help="for each row")
    main(**vars(parser.parse_args()))
