"""A stream of audio, with everything that saving it faithfully takes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from unhiss.audio.limits import Samples

Depth = Literal["8", "16", "24", "32", "float", "double", "mulaw", "alaw"]


@dataclass(frozen=True)
class Recording:
    name: str
    sample_rate: int
    channels: int
    blocks: Iterable[Samples]
    """Float32 (samples, channels). From a file, they can be read only once."""
    seconds: float | None = None
    """The length that the file declares, which may be missing or a guess."""
    depth: Depth = "16"
    layout: str | None = None
    """FFmpeg's name for which loudspeaker each channel feeds."""
    tags: Mapping[str, str] = field(default_factory=dict)
