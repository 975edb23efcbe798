"""Shows what `unhiss adapt` gains on a degradation that is in no training data: a mobile phone's buzz.

Takes a folder of speech to adapt with, and a folder of other speakers to score on.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import soundfile

import unhiss
from unhiss.audio import degrade
from unhiss.audio.decode import find_audio, load_mono
from unhiss.cli import main as command
from unhiss.scoring.metrics import score_pair

RATE, METRICS = 16_000, ("pesq", "stoi", "si_sdr")


def with_buzz(speech: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """GSM transmits for an eighth of each 4.615 ms frame, and a microphone's cable picks up the edges."""
    sending = (np.arange(len(speech) + 1) / RATE / 0.004615 + rng.random()) % 1 < 1 / 8
    buzz = np.convolve(np.diff(sending.astype(np.float32)), 0.8 ** np.arange(32), "same").astype(np.float32)
    return speech + degrade.noise_at_snr(buzz, degrade.power(speech), rng.uniform(0, 10))


def clips(folder: Path, count: int, rng: np.random.Generator) -> list[np.ndarray]:
    paths = find_audio(folder)
    return [load_mono(paths[index], RATE)[: 8 * RATE] for index in rng.permutation(len(paths))[:count]]


def main(adapt_speech: Path, other_speech: Path, steps: int) -> None:
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as temporary:
        clean, degraded, adapted = (Path(temporary, name) for name in ("clean", "degraded", "adapted"))
        for index, speech in enumerate(clips(adapt_speech, 160, rng)):
            folder, audio = (degraded, with_buzz(speech, rng)) if index < 20 else (clean, speech)
            folder.mkdir(exist_ok=True)
            soundfile.write(folder / f"{index}.wav", audio, RATE, "FLOAT")
        if command(
            ["adapt", f"--clean={clean}", f"--degraded={degraded}", f"--out={adapted}", f"--steps={steps}"]
        ):
            raise SystemExit(1)
        pairs = [(speech / 4, with_buzz(speech, rng) / 4) for speech in clips(other_speech, 30, rng)]
        for title, model in (("Unprocessed", "noisy"), ("`semsb`", "semsb"), ("Adapted", str(adapted))):
            rows = [
                score_pair(speech, unhiss.enhance(noisy, RATE, model=model), METRICS)
                for speech, noisy in pairs
            ]
            print(f"| {title} |", *(f"{np.mean([row[name] for row in rows]):.3f} |" for name in METRICS))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("adapt_speech", type=Path)
    parser.add_argument("other_speech", type=Path)
    parser.add_argument("--steps", type=int, default=300)
    main(**vars(parser.parse_args()))
