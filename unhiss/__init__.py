"""Clean noisy speech with Mamba models."""

from __future__ import annotations

from typing import TYPE_CHECKING

from unhiss.errors import UnhissError

if TYPE_CHECKING:
    from pathlib import Path

    import numpy as np
    from numpy.typing import ArrayLike, NDArray

__all__ = ["DEFAULT_MODEL", "UnhissError", "enhance"]

__version__ = "0.1.0"
DEFAULT_MODEL = "amusepp"


def enhance(
    audio: ArrayLike,
    sample_rate: int,
    model: str | Path = DEFAULT_MODEL,
    *,
    strength: float = 1.0,
    steps: int | None = None,
    seed: int = 0,
) -> NDArray[np.float32]:
    """Returns the cleaned audio as a new float32 array, with the input's shape, rate and level.

    Args:
        audio: Shaped (samples,) or (samples, channels), as soundfile does. Integers are scaled to [-1, 1].
        sample_rate: In Hz.
        model: A name from `unhiss models`, a checkpoint file or folder, or `org/repo[@revision]`.
        strength: From 0, untouched, to 1, fully cleaned.
        steps: How many steps a sampling model takes. Other models ignore it.
        seed: The same seed gives the same output from a sampling model.

    Raises:
        UnhissError: The audio, a setting or the model cannot be used. The message says why.
    """
    from unhiss.audio.limits import check_finite
    from unhiss.enhancers.catalogue import load_enhancer
    from unhiss.enhancers.pipeline import enhance_array

    enhancer = load_enhancer(model)
    cleaned = enhance_array(enhancer, audio, sample_rate, strength=strength, steps=steps, seed=seed)
    check_finite(f"the output of {enhancer.title}", cleaned)
    return cleaned
