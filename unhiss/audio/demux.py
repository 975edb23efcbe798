"""Reading a container's sound track with FFmpeg, and making up for the quirks of its formats."""

import itertools
import logging
from collections.abc import Iterable, Iterator
from contextlib import suppress

import av
import numpy as np
from av.container import InputContainer

from unhiss.audio.limits import Samples
from unhiss.audio.recording import Depth, Recording
from unhiss.errors import UnhissError

_log = logging.getLogger(__name__)

# PyAV escapes bytes of a tag that are not UTF-8. Older programs meant them as Latin-1.
_AS_LATIN_1 = {0xDC00 + byte: byte for byte in range(128, 256)}
_BLOCK_SAMPLES = 2**16
_VORBIS_PACKET = 2048
# Lossy decoders need some audio to settle after a seek.
_RUN_UP_SECONDS = 2
_MAX_DAMAGED_SECONDS = 1.0
# The containers that know their length, and by how many seconds padding may leave it off.
_LENGTH_SLACK = {"flac": 0.01, "ogg": 0.25, "matroska": 0.25, "mov": 0.25}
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


def sound_track(container: InputContainer, name: str, start: float) -> Recording:
    """The main sound track from `start` seconds in, not yet checked against any limit."""
    stream = container.streams.best("audio")
    if not isinstance(stream, av.AudioStream) or stream.codec_context is None:
        raise UnhissError(f"{name} has no sound track that can be decoded")
    frames = _decode(container, stream, name)
    # The first frame knows better than the header: HE-AAC, for one, declares half its rate.
    first = next(frames, None)
    if first is None:
        raise UnhissError(f"{name} is empty: it holds no samples")
    rate, kind = _recorded_rate(stream, first), container.format.name.split(",")[0]
    frames, reached = itertools.chain([first], frames), 0.0
    # A file that cannot seek, or whose clock is coarser than its samples (WebM), is decoded from the top.
    if start > _RUN_UP_SECONDS and stream.time_base and stream.time_base * first.sample_rate <= 1:
        with suppress(av.FFmpegError):
            frames, reached = _seek(container, stream, name, first, start - _RUN_UP_SECONDS)
    blocks = _to_blocks(frames, first.layout, rate)
    if kind == "ogg" and stream.codec_context.name == "vorbis" and stream.duration and not reached:
        blocks = _ending_at(blocks, stream.duration)
    if kind in _LENGTH_SLACK and not reached:
        blocks = _noting_loss(blocks, name, rate, _declared_seconds(container, stream), _LENGTH_SLACK[kind])
    tags = stream.metadata if kind == "ogg" else container.metadata
    return Recording(
        name=name,
        sample_rate=rate,
        channels=first.layout.nb_channels,
        blocks=_skipping(blocks, round((start - reached) * rate)),
        seconds=container.duration / av.time_base if container.duration else None,
        depth=_depth(stream),
        layout=first.layout.name,
        tags={key.lower(): value.translate(_AS_LATIN_1) for key, value in tags.items()},
    )


def _seek(
    container: InputContainer, stream: av.AudioStream, name: str, first: av.AudioFrame, seconds: float
) -> tuple[Iterator[av.AudioFrame], float]:
    """The frames from a little before that time, and the time at which they really begin."""
    origin, tick = first.pts or 0, stream.time_base or 1
    container.seek(origin + int(seconds / tick), stream=stream)
    frames = _decode(container, stream, name)
    landed = next(frames, None)
    if landed is None:
        return frames, seconds
    return itertools.chain([landed], frames), float(((landed.pts or 0) - origin) * tick)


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
        _log.warning("%s: skipped %.2f s that is damaged", name, damaged_seconds)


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


def _declared_seconds(container: InputContainer, stream: av.AudioStream) -> float:
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    return (container.duration or 0) / av.time_base if len(container.streams) == 1 else 0


def _noting_loss(
    blocks: Iterable[Samples], name: str, rate: int, declared: float, slack: float
) -> Iterator[Samples]:
    """Demuxers pass over a damaged stretch, or stop at it, without a word."""
    seconds = 0.0
    for block in blocks:
        seconds += len(block) / rate
        yield block
    if seconds < declared - slack:
        _log.warning("%s may be damaged: only %.1f s of its %.1f s could be read", name, seconds, declared)


def _skipping(blocks: Iterable[Samples], count: int) -> Iterator[Samples]:
    for block in blocks:
        if count < len(block):
            yield block[max(count, 0) :]
        count -= len(block)
