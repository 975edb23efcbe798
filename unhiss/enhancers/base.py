"""The one interface behind which every model and baseline works."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator

import numpy as np
from numpy.typing import NDArray


class Enhancer(ABC):
    """Maps float32 (batch, samples) at `sample_rate` to the same shape and level.

    Any length from one sample up is accepted, and calls may come from several threads at once.
    """

    name: str
    """What the user called it: a catalogue name, a path or a Hub id."""
    title: str
    sample_rate: int = 16_000
    chunk_seconds: float = 8.0
    """The longest piece that the pipeline hands over."""
    default_steps: int | None = None
    """Set only by models that sample; the others ignore `steps` and `seed`."""
    parameter_count: int = 0
    weights_sha256: str | None = None

    @abstractmethod
    def __call__(
        self, audio: NDArray[np.float32], *, steps: int | None = None, seed: int = 0
    ) -> NDArray[np.float32]:
        """Cleans each row on its own, leaving `audio` untouched."""

    def map[T, R](self, work: Callable[[T], R], pieces: Iterable[T]) -> Iterator[R]:
        """For independent work that calls this enhancer. It keeps its order, but may use threads."""
        return map(work, pieces)

    def macs_per_second(self, steps: int | None = None) -> float | None:
        """Multiply-accumulates per second of audio, where they can be counted."""
        return None
