"""Audio of any length and format to time, made by looping a folder of clean and noisy pairs."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from unhiss.audio.decode import load_mono
from unhiss.audio.encode import write_audio
from unhiss.audio.limits import Samples
from unhiss.audio.recording import Recording
from unhiss.paths import shipped
from unhiss.scoring.pairing import find_pairs

_SUITE_FILE_SECONDS = 10


@dataclass(frozen=True)
class Case:
    seconds: float
    sample_rate: int = 16_000
    channels: int = 1

    def __str__(self) -> str:
        return (
            f"{self.seconds:g} s {'mono' if self.channels == 1 else 'stereo'} {self.sample_rate // 1000} kHz"
        )


@dataclass(frozen=True)
class Recordings:
    """Each file is made in `scratch` when it is first asked for."""

    scratch: Path
    pairs: Path | None = None

    @property
    def source(self) -> Path:
        return self.pairs or shipped("eval/suites/synthetic")

    def audio(self, case: Case, role: str = "noisy") -> Samples:
        """(samples, channels). The channels differ, as identical ones are cleaned only once."""
        length, clips = round(case.seconds * case.sample_rate), []
        for pair in find_pairs(self.source):
            clips.append(load_mono(getattr(pair, role), case.sample_rate))
            if sum(map(len, clips)) >= length:
                break
        looped = np.resize(np.concatenate(clips), length)
        return np.stack([np.roll(looped, shift) for shift in range(case.channels)], axis=1)

    def file(self, case: Case) -> Path:
        path = self.scratch / f"{case}.wav"
        if not path.exists():
            _write(path, self.audio(case), case)
        return path

    def suite(self, case: Case) -> Path:
        """The same audio as pairs of at most ten seconds, since metrics are meant for utterances."""
        folder = self.scratch / f"suite of {case}"
        for role in () if folder.exists() else ("clean", "noisy"):
            (folder / role).mkdir(parents=True)
            parts = np.array_split(self.audio(case, role), math.ceil(case.seconds / _SUITE_FILE_SECONDS))
            for index, part in enumerate(parts):
                _write(folder / role / f"{index}.wav", part, case)
        return folder


def _write(path: Path, audio: Samples, case: Case) -> None:
    write_audio(path, Recording(path.name, case.sample_rate, case.channels, [audio], depth="16"))
