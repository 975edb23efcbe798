"""A recording that a visitor brought, checked against the page's limits."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from unhiss.audio.decode import open_audio
from unhiss.audio.limits import Samples, check_length
from unhiss.audio.recording import Depth
from unhiss.enhancers.batch import cleaned_name
from unhiss.errors import UnhissError
from unhiss.web import storage

MAX_HOURS = 3
MAX_EXCERPT_SECONDS = 30
# More channels or a higher rate than these allow for shorten the two limits above in proportion.
_MAX_SAMPLES = MAX_HOURS * 3600 * 48_000 * 2
_MAX_EXCERPT_SAMPLES = MAX_EXCERPT_SECONDS * 48_000 * 6
# Below this, counting is quick, and safer than a header's guess.
_TRUST_HEADER_SECONDS = 120
_MAX_STEM_BYTES = 120


@dataclass(frozen=True)
class Source:
    path: Path
    sample_rate: int
    channels: int
    seconds: float
    depth: Depth
    max_seconds: float

    @property
    def longest_excerpt(self) -> int:
        return max(1, min(MAX_EXCERPT_SECONDS, _MAX_EXCERPT_SAMPLES // (self.sample_rate * self.channels)))

    @property
    def is_long(self) -> bool:
        return self.seconds > self.longest_excerpt

    def read(self, start: float, seconds: float) -> Samples:
        wanted, blocks = round(seconds * self.sample_rate), []
        with open_audio(self.path, start=start) as recording:
            for block in recording.blocks:
                blocks.append(block[:wanted])
                wanted -= len(block)
                if wanted <= 0:
                    break
        if not blocks:
            raise UnhissError(f"{self.path.name} ends before {start:g} s")
        return np.concatenate(blocks)

    def result_path(self, label: str, suffix: str | None = None) -> Path:
        """A new place for something made from this recording, under a name fit for a download."""
        stem = self.path.stem.encode()[:_MAX_STEM_BYTES].decode(errors="ignore")
        suffix = suffix or Path(cleaned_name(self.path)).suffix
        return storage.new_folder(self.folder) / f"{stem}-{label}{suffix}"

    @property
    def folder(self) -> Path:
        """Holds the recording and all that is made from it, so that they are deleted together."""
        return self.path.parent.parent


def take_in(file: Path, folder: Path | None = None) -> Source:
    """Checks a file, and keeps it in a new folder or in that of the recording it goes with."""
    # Gradio's own limit does not cover a URL that an API caller sends in place of a file.
    if file.stat().st_size > storage.MAX_UPLOAD_MB * 2**20:
        raise UnhissError(f"{file.name} is larger than the limit of {storage.MAX_UPLOAD_MB} MB")
    with open_audio(file) as recording:
        rate = recording.sample_rate
        max_seconds = min(MAX_HOURS * 3600, _MAX_SAMPLES / (rate * recording.channels))
        seconds = recording.seconds or 0
        if seconds < _TRUST_HEADER_SECONDS:
            samples = 0
            for block in recording.blocks:
                samples += len(block)
                check_length(file.name, samples / rate, max_seconds)
            seconds = samples / rate
        check_length(file.name, seconds, max_seconds)
    path = storage.new_folder(folder or storage.new_folder()) / file.name
    shutil.copyfile(file, path)
    return Source(path, rate, recording.channels, seconds, recording.depth, max_seconds)
