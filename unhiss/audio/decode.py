"""The one door through which recordings come in: decoded by content, checked, and streamed."""

import itertools
import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

import av
import numpy as np
from av.container import InputContainer

from unhiss.audio import limits
from unhiss.audio.limits import Samples
from unhiss.audio.recording import Depth, Recording
from unhiss.audio.resample import resample
from unhiss.errors import UnhissError

Source = str | os.PathLike[str] | IO[bytes]

# Only to pick files out of a folder. A named file is decoded whatever it is called.
_SUFFIXES = (
    ".3gp .aac .ac3 .aif .aifc .aiff .amr .ape .au .avi .bwf .caf .flac .flv .m4a .m4b .m4v .mka .mkv "
    ".mov .mp2 .mp3 .mp4 .mpeg .mpg .mts .oga .ogg .ogv .opus .rf64 .sph .spx .w64 .wav .wave .weba "
    ".webm .wma .wmv .wv"
)
AUDIO_SUFFIXES = frozenset(_SUFFIXES.split())
# No playlists and no protocols, so that a file cannot make FFmpeg open another file or a URL.
_OPTIONS = {
    "format_whitelist": "aac,ac3,aiff,amr,ape,asf,au,avi,caf,eac3,flac,flv,matroska,mov,mp3,mpeg,mpegts,"
    "nistsphere,ogg,w64,wav,wv",
    "protocol_whitelist": "none",
}
# PyAV escapes bytes of a tag that are not UTF-8. Older programs meant them as Latin-1.
_AS_LATIN_1 = {0xDC00 + byte: byte for byte in range(128, 256)}
_BLOCK_SAMPLES = 2**16
_VORBIS_PACKET = 2048
# Lossy decoders need some audio to settle after a seek.
_RUN_UP_SECONDS = 2
_MAX_DAMAGED_SECONDS = 1.0
_PCM_DEPTHS: dict[str, Depth] = {
    "pcm_u8": "8",
    "pcm_s8": "8",
    "pcm_s24": "24",
    "pcm_s32": "32",
    "pcm_f32": "float",
    "pcm_f64": "double",
    "pcm_mulaw": "mulaw",
    "pcm_alaw": "alaw",
}


@contextmanager
def open_audio(
    source: Source, max_seconds: float = limits.MAX_SECONDS, start: float = 0
) -> Iterator[Recording]:
    """Opens a path or a seekable binary file, and refuses at once whatever its header gives away.

    The blocks begin `start` seconds in.
    """
    with ExitStack() as stack:
        is_path = isinstance(source, str | os.PathLike)
        file: IO[bytes] = stack.enter_context(_open_path(Path(source))) if is_path else source  # type: ignore
        name = Path(str(getattr(file, "name", "the file"))).name
        container = stack.enter_context(_open_container(file, name))
        stream = container.streams.best("audio")
        if not isinstance(stream, av.AudioStream) or stream.codec_context is None:
            raise UnhissError(f"{name} has no sound track that can be decoded")
        _seek_before(container, stream, start)
        frames = _decode(container, stream, name)
        # The first frame knows better than the header: HE-AAC, for one, declares half its rate.
        first = next(frames, None)
        if first is None:
            raise UnhissError(f"{name} is empty: it holds no samples")
        rate, channels = _recorded_rate(stream, first), first.layout.nb_channels
        limits.check_format(name, rate, channels)
        seconds = container.duration / av.time_base if container.duration else None
        limits.check_length(name, seconds or 0, max_seconds)
        blocks = _to_blocks(itertools.chain([first], frames), first.layout, rate)
        if container.format.name == "ogg" and stream.codec_context.name == "vorbis" and stream.duration:
            blocks = _ending_at(blocks, stream.duration)
        if start:
            reached = ((first.pts or 0) - (stream.start_time or 0)) * (stream.time_base or 0)
            blocks = _skipping(blocks, round((start - reached) * rate))
        # Ogg keeps its tags with the stream.
        tags = stream.metadata if container.format.name == "ogg" else container.metadata
        yield Recording(
            name=name,
            sample_rate=rate,
            channels=channels,
            blocks=_checked(blocks, name, rate, max_seconds),
            seconds=seconds,
            depth=_depth(stream),
            layout=first.layout.name,
            tags={key.lower(): value.translate(_AS_LATIN_1) for key, value in tags.items()},
        )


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


def _seek_before(container: InputContainer, stream: av.AudioStream, start: float) -> None:
    if start > _RUN_UP_SECONDS and stream.time_base:
        # A file with no index is decoded from its beginning instead.
        with suppress(av.FFmpegError):
            position = int((start - _RUN_UP_SECONDS) / stream.time_base) + (stream.start_time or 0)
            container.seek(position, stream=stream)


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
    if damaged_seconds:
        logging.getLogger(__name__).warning("%s: skipped %.2f s that is damaged", name, damaged_seconds)


def _recorded_rate(stream: av.AudioStream, first: av.AudioFrame) -> int:
    """FFmpeg decodes all Opus at 48 kHz, but the Opus header remembers a lower original."""
    header = stream.codec_context.extradata or b""
    original = int.from_bytes(header[12:16], "little") if header.startswith(b"OpusHead") else 0
    return original if original in (8000, 12000, 16000, 24000) else first.sample_rate


def _depth(stream: av.AudioStream) -> Depth:
    codec = stream.codec_context
    if codec.name.startswith("pcm_"):
        return next((depth for start, depth in _PCM_DEPTHS.items() if codec.name.startswith(start)), "16")
    return "24" if codec.bits_per_raw_sample > 16 else "16"


def _to_blocks(frames: Iterable[av.AudioFrame], layout: av.AudioLayout, rate: int) -> Iterator[Samples]:
    """Large float blocks in one rate and layout, which files that were joined can change midway."""
    for _, run in itertools.groupby(frames, lambda f: (f.format.name, f.layout.name, f.sample_rate)):
        converter = av.AudioResampler("flt", layout, rate, _BLOCK_SAMPLES)
        for frame in itertools.chain(run, [None]):
            for block in converter.resample(frame):
                yield np.asarray(block.to_ndarray(), np.float32).reshape(block.samples, -1)


def _ending_at(blocks: Iterator[Samples], length: int) -> Iterator[Samples]:
    """FFmpeg misses the end of a short Vorbis file by part of a packet, in either direction."""
    last = next(blocks)
    for block in blocks:
        length -= len(last)
        yield last
        last = block
    if length > 0 and abs(len(last) - length) < _VORBIS_PACKET:
        last = np.pad(last, ((0, _VORBIS_PACKET), (0, 0)))[:length]
    yield last


def _skipping(blocks: Iterable[Samples], count: int) -> Iterator[Samples]:
    for block in blocks:
        if count < len(block):
            yield block[max(count, 0) :]
        count -= len(block)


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
