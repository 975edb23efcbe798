"""The one door through which recordings come in: decoded by content, checked, and streamed."""

import itertools
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import av
import numpy as np
from av.container import InputContainer

from unhiss.audio import limits
from unhiss.audio.limits import Samples
from unhiss.audio.resample import resample
from unhiss.errors import UnhissError

Source = str | os.PathLike[str] | IO[bytes]

# Only to pick files out of a folder. A named file is decoded whatever it is called.
AUDIO_SUFFIXES = frozenset(
    ".3gp .aac .ac3 .aif .aifc .aiff .amr .ape .au .avi .bwf .caf .flac .flv .m4a .m4b .m4v .mka .mkv "
    ".mov .mp2 .mp3 .mp4 .mpeg .mpg .mts .oga .ogg .ogv .opus .rf64 .sph .spx .w64 .wav .wave .weba "
    ".webm .wma .wmv .wv".split()
)
# No playlists and no protocols, so that a file cannot make FFmpeg open another file or a URL.
_OPTIONS = {
    "format_whitelist": "aac,ac3,aiff,amr,ape,asf,au,avi,caf,eac3,flac,flv,matroska,mov,mp3,mpeg,mpegts,"
    "nistsphere,ogg,w64,wav,wv",
    "protocol_whitelist": "none",
}
_BLOCK_SAMPLES = 2**16
_MAX_DAMAGED_SECONDS = 1.0


@dataclass(frozen=True)
class Recording:
    """An open recording. `blocks` yields float32 (samples, channels), once."""

    name: str
    sample_rate: int
    channels: int
    seconds: float | None
    """The length that the file declares, which may be missing or a guess."""
    blocks: Iterator[Samples]


@contextmanager
def open_audio(source: Source, max_seconds: float = limits.MAX_SECONDS) -> Iterator[Recording]:
    """Opens a path or a seekable binary file, and refuses at once whatever its header gives away."""
    with ExitStack() as stack:
        is_path = isinstance(source, str | os.PathLike)
        file: IO[bytes] = stack.enter_context(_open_path(Path(source))) if is_path else source  # type: ignore
        name = Path(str(getattr(file, "name", "the file"))).name
        container = stack.enter_context(_open_container(file, name))
        stream = container.streams.best("audio")
        if not isinstance(stream, av.AudioStream) or stream.codec_context is None:
            raise UnhissError(f"{name} has no sound track that can be decoded")
        frames = _decode(container, stream, name)
        # The first frame knows better than the header: HE-AAC, for one, declares half its rate.
        first = next(frames, None)
        if first is None:
            raise UnhissError(f"{name} is empty: it holds no samples")
        limits.check_format(name, first.sample_rate, first.layout.nb_channels)
        seconds = container.duration / av.time_base if container.duration else None
        limits.check_length(name, seconds or 0, max_seconds)
        blocks = _to_blocks(itertools.chain([first], frames), first)
        checked = _checked(blocks, name, first.sample_rate, max_seconds)
        yield Recording(name, first.sample_rate, first.layout.nb_channels, seconds, checked)


def read_audio(source: Source, max_seconds: float = limits.MAX_SECONDS) -> tuple[Samples, int]:
    """The whole recording as (samples, channels), and its rate."""
    with open_audio(source, max_seconds) as recording:
        return _gather(recording, recording.blocks), recording.sample_rate


def load_mono(source: Source, sample_rate: int, max_seconds: float = limits.MAX_SECONDS) -> Samples:
    """The mean of the recording's channels, at the given rate."""
    with open_audio(source, max_seconds) as recording:
        mono = _gather(recording, (block.mean(axis=1) for block in recording.blocks))
        return resample(mono, recording.sample_rate, sample_rate)


def find_audio(folder: str | os.PathLike[str]) -> list[Path]:
    """Every audio or video file under the folder, sorted, leaving out hidden files and folders."""
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(path for path in found if path.suffix.lower() in AUDIO_SUFFIXES)


def _open_path(path: Path) -> IO[bytes]:
    try:
        return path.open("rb")
    except OSError as error:
        raise UnhissError(f"cannot read {path}: {error.strerror}") from error


def _open_container(file: IO[bytes], name: str) -> InputContainer:
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    if size == 0:
        raise UnhissError(f"{name} is empty")
    if size > limits.MAX_BYTES:
        raise UnhissError(f"{name} is larger than the limit of {limits.MAX_BYTES // 2**30} GiB")
    try:
        return av.open(file, "r", container_options=_OPTIONS)
    except (av.FFmpegError, OSError) as error:
        raise UnhissError(f"{name} is not audio, or is too damaged to open") from error


def _decode(container: InputContainer, stream: av.AudioStream, name: str) -> Iterator[av.AudioFrame]:
    """Skips the odd bad packet, as players do: MP3 files often hold stray tags."""
    damaged_seconds = 0.0
    try:
        for packet in container.demux(stream):
            try:
                yield from (frame for frame in stream.decode(packet) if frame.samples)
            except av.InvalidDataError:
                damaged_seconds += float((packet.duration or 0) * packet.time_base) or 0.02
                if damaged_seconds > _MAX_DAMAGED_SECONDS:
                    raise
    except av.FFmpegError as error:
        raise UnhissError(f"{name} is damaged, or is not audio: {error.strerror}") from error


def _to_blocks(frames: Iterable[av.AudioFrame], first: av.AudioFrame) -> Iterator[Samples]:
    """Large float blocks in the first frame's rate and layout, which joined files change midway."""
    for _, run in itertools.groupby(frames, lambda f: (f.format.name, f.layout.name, f.sample_rate)):
        converter = av.AudioResampler("flt", first.layout, first.sample_rate, _BLOCK_SAMPLES)
        for frame in itertools.chain(run, [None]):
            for block in converter.resample(frame):
                yield np.asarray(block.to_ndarray(), np.float32).reshape(block.samples, -1)


def _checked(blocks: Iterable[Samples], name: str, rate: int, max_seconds: float) -> Iterator[Samples]:
    samples = 0
    for block in blocks:
        samples += len(block)
        limits.check_length(name, samples / rate, max_seconds)
        limits.check_finite(name, block)
        yield block


def _gather(recording: Recording, blocks: Iterable[Samples]) -> Samples:
    kept, size = [], 0
    for block in blocks:
        size += block.size
        if size > limits.MAX_SAMPLES_IN_MEMORY:
            raise UnhissError(f"{recording.name} is too long to load whole; cut it into shorter files")
        kept.append(block)
    return np.concatenate(kept)
