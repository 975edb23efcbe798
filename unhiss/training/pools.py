"""Hours of audio as one memory-mapped array, decoded once and cached."""

import hashlib
import logging
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from unhiss.audio.decode import load_mono
from unhiss.audio.degrade import Samples
from unhiss.cores import available_cores
from unhiss.errors import UnhissError
from unhiss.files import replacing
from unhiss.networks.base import SAMPLE_RATE
from unhiss.paths import home

log = logging.getLogger(__name__)

# A longer file is drawn no more often than one of this length, so that one recording cannot swamp the rest.
_FULL_WEIGHT = 120 * SAMPLE_RATE
_CACHE_LAYOUT = np.dtype([("start", np.int64), ("length", np.int64), ("power", np.float64)])


class Pool:
    """Clips by index. One that could not be read, or is silent, has no power and is never drawn."""

    def __init__(self, samples: np.ndarray, clips: np.ndarray) -> None:
        self._samples, self._clips = samples, clips
        self.lengths, self.powers = clips["length"], clips["power"]
        self.usable = np.flatnonzero(self.powers > 0)
        self._cumulative = np.cumsum(np.minimum(self.lengths[self.usable], _FULL_WEIGHT))

    @classmethod
    def of(cls, clips: Sequence[Samples]) -> Pool:
        return cls(np.concatenate(clips), _index([(len(clip), _power(clip)) for clip in clips]))

    def __len__(self) -> int:
        return len(self._clips)

    def __getitem__(self, index: int) -> np.ndarray:
        start = self._clips["start"][index]
        return self._samples[start : start + self.lengths[index]]

    def subset(self, indices: np.ndarray) -> Pool:
        return Pool(self._samples, self._clips[indices])

    def draw(self, rng: np.random.Generator) -> int:
        """A usable index, with odds that follow the clip's length."""
        return int(
            self.usable[np.searchsorted(self._cumulative, rng.integers(self._cumulative[-1]), "right")]
        )


def pool_of_files(paths: Sequence[Path], title: str) -> Pool:
    identity = [(str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in paths]
    return cached_pool(identity, title, len(paths), paths.__getitem__)


def cached_pool(identity: object, title: str, count: int, source: Callable[[int], Any]) -> Pool:
    """The pool of `count` clips, each decoded from the path or open file that `source` gives."""
    stem = home() / "training-audio" / hashlib.sha256(repr(identity).encode()).hexdigest()[:32]
    samples_path, index_path = stem.with_suffix(".f16"), stem.with_suffix(".npy")
    if not (index_path.exists() and samples_path.exists()):
        stem.parent.mkdir(parents=True, exist_ok=True)
        with replacing(index_path) as index, replacing(samples_path) as samples:
            np.save(index, _index(_decode_into(samples, title, count, source)))
    clips = np.load(index_path)
    if not clips["power"].any():
        raise UnhissError(f"there is no usable audio in {title}")
    if skipped := int(np.sum(clips["power"] == 0)):
        log.warning("%s: skipped %d of %d files, which are unreadable or silent", title, skipped, count)
    return Pool(np.memmap(samples_path, np.float16, "r").view(np.ndarray), clips)


def _decode_into(path: Path, title: str, count: int, source: Callable[[int], Any]) -> list[tuple[int, float]]:
    def decode(index: int) -> Samples:
        try:
            # Float files are sometimes saved at the scale of integers, which float16 just holds.
            return load_mono(source(index), SAMPLE_RATE).clip(-65_000, 65_000)
        except (UnhissError, OSError) as error:
            log.warning("%s", error)
            return np.zeros(0, np.float32)

    described = []
    with path.open("wb") as file, ThreadPoolExecutor(available_cores()) as threads:
        for clip in tqdm(
            threads.map(decode, range(count)), f"Decoding {title}", count, leave=False, disable=None
        ):
            stored = clip.astype(np.float16)
            file.write(stored.tobytes())
            described.append((len(stored), _power(stored)))
    return described


def _power(clip: np.ndarray) -> float:
    return float(np.var(clip, dtype=np.float64)) if len(clip) else 0.0


def _index(described: Iterable[tuple[int, float]]) -> np.ndarray:
    clips = np.array([(0, *clip) for clip in described], _CACHE_LAYOUT)
    clips["start"] = np.cumsum(clips["length"]) - clips["length"]
    return clips
