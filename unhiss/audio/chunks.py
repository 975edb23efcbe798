"""Cutting a stream into overlapping chunks, and joining them again without a seam."""

from collections.abc import Iterable, Iterator

import numpy as np

from unhiss.audio.limits import Samples


def split(blocks: Iterable[Samples], size: int, overlap: int) -> Iterator[Samples]:
    """Chunks of at most `size` samples, each repeating the last `overlap` of the one before.

    Audio that fits in one chunk stays whole. The last two chunks share what is left equally, so
    that neither is a scrap. The cuts do not depend on the sizes of the blocks.
    """
    waiting: list[Samples] = []
    for block in blocks:
        waiting.append(block)
        while sum(map(len, waiting)) > 2 * size - overlap:
            audio = _joined(waiting)
            yield audio[:size]
            waiting = [audio[size - overlap :]]
    audio = _joined(waiting)
    if len(audio) > size:
        first = (len(audio) + overlap) // 2
        yield audio[:first]
        audio = audio[first - overlap :]
    yield audio


def join(chunks: Iterable[Samples], overlap: int) -> Iterator[Samples]:
    """Undoes `split` for (samples, channels), cross-fading each overlap."""
    # Both sides of a join carry the same voice in phase, so the gains sum to one, not their squares.
    fade_in = np.sin(np.linspace(0, np.pi / 2, overlap, dtype=np.float32))[:, None] ** 2
    tail = None
    for chunk in chunks:
        if tail is not None:
            yield tail + fade_in * (chunk[:overlap] - tail)
            chunk = chunk[overlap:]
        if len(chunk) > overlap:
            yield chunk[:-overlap]
        tail = chunk[-overlap:]
    if tail is not None:
        yield tail


def _joined(blocks: list[Samples]) -> Samples:
    return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)
