"""Saving a recording in the format that the file's name asks for."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import av

from unhiss.audio import chunks, limits
from unhiss.audio.limiter import limit_peaks
from unhiss.audio.limits import Samples
from unhiss.audio.recording import Depth, Recording
from unhiss.audio.resample import resample_blocks
from unhiss.audio.writers import write_with_ffmpeg, write_with_sndfile
from unhiss.errors import UnhissError
from unhiss.files import replacing

_BLOCK_SAMPLES = 2**16
_LIMITER_OVERLAP = 2**11


@dataclass(frozen=True)
class _Format:
    write: Callable[[Path, Recording, str, str], None]
    container: str
    codecs: Mapping[str, str]
    """By depth. Every format has "16" and "24"."""
    max_channels: int = limits.MAX_CHANNELS
    rates: tuple[int, ...] = ()
    """In rising order, where the codec does not take every rate."""


def _pcm(order: str, eight_bits: str) -> dict[str, str]:
    wide = {"16": "s16", "24": "s24", "32": "s32", "float": "f32", "double": "f64"}
    codecs = {depth: f"pcm_{code}{order}" for depth, code in wide.items()}
    return codecs | {"8": eight_bits, "mulaw": "pcm_mulaw", "alaw": "pcm_alaw"}


def _only(codec: str) -> dict[str, str]:
    return {"16": codec, "24": codec}


_W64_CODECS = {"8": "PCM_U8", "float": "FLOAT", "double": "DOUBLE", "mulaw": "ULAW", "alaw": "ALAW"}
_W64_CODECS |= {bits: f"PCM_{bits}" for bits in ("16", "24", "32")}
_MP3_RATES = (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000)
_AAC_RATES = (*_MP3_RATES, 64000, 88200, 96000)
_OPUS_RATES = (8000, 12000, 16000, 24000, 48000)
_AIFF = _Format(write_with_ffmpeg, "aiff", _pcm("be", "pcm_s8"))

FORMATS = {
    ".wav": _Format(write_with_ffmpeg, "wav", _pcm("le", "pcm_u8")),
    ".flac": _Format(write_with_ffmpeg, "flac", _only("flac"), 8),
    ".aif": _AIFF,
    ".aiff": _AIFF,
    ".caf": _Format(write_with_ffmpeg, "caf", _pcm("le", "pcm_s8")),
    ".w64": _Format(write_with_sndfile, "W64", _W64_CODECS),
    ".mp3": _Format(write_with_sndfile, "MP3", _only("MPEG_LAYER_III"), 2, _MP3_RATES),
    ".m4a": _Format(write_with_ffmpeg, "ipod", _only("aac"), 8, _AAC_RATES),
    # libsndfile crashes when asked for Vorbis above 200 kHz.
    ".ogg": _Format(write_with_sndfile, "OGG", _only("VORBIS"), 8, (*_AAC_RATES, 176400, 192000)),
    ".opus": _Format(write_with_ffmpeg, "opus", _only("libopus"), 8, _OPUS_RATES),
    ".webm": _Format(write_with_ffmpeg, "webm", _only("libopus"), 8, _OPUS_RATES),
}


def check_writable(path: Path, channels: int = 1) -> None:
    """Refuses a name that asks for a format which we cannot write, or which cannot hold the channels."""
    target = FORMATS.get(path.suffix.lower())
    if target is None:
        raise UnhissError(f"cannot write {path.name}: its name must end in one of {' '.join(FORMATS)}")
    if channels > target.max_channels:
        raise UnhissError(
            f"cannot write {path.name}: that format holds {target.max_channels} channels, "
            f"not {channels}; use .wav"
        )


def write_audio(path: Path, recording: Recording) -> None:
    """Streams the recording to `path`, which appears only once it is complete."""
    check_writable(path, recording.channels)
    target = FORMATS[path.suffix.lower()]
    recording = _suited(recording, target)
    try:
        with replacing(path) as unfinished:
            target.write(unfinished, recording, target.container, target.codecs[recording.depth])
    except (OSError, av.FFmpegError) as error:
        raise UnhissError(f"cannot write {path}: {error.strerror}") from error


def _suited(recording: Recording, target: _Format) -> Recording:
    """At the nearest rate and depth that the format has, preferring more to less."""
    nearest: Depth = "24" if recording.depth in ("32", "float", "double") else "16"
    depth = recording.depth if recording.depth in target.codecs else nearest
    rates = target.rates or (recording.sample_rate,)
    rate = next((rate for rate in rates if rate >= recording.sample_rate), rates[-1])
    blocks = _finite(recording)
    if rate != recording.sample_rate:
        blocks = resample_blocks(blocks, recording.sample_rate, rate, recording.channels)
    if depth not in ("float", "double"):
        blocks = _within_full_scale(blocks, rate)
    return replace(recording, sample_rate=rate, depth=depth, blocks=blocks)


def _finite(recording: Recording) -> Iterator[Samples]:
    for block in recording.blocks:
        limits.check_finite(f"the result for {recording.name}", block)
        yield block


def _within_full_scale(blocks: Iterable[Samples], sample_rate: int) -> Iterator[Samples]:
    """Float and lossy sources can pass full scale, where integers would clip."""
    pieces = chunks.split(blocks, _BLOCK_SAMPLES, _LIMITER_OVERLAP)
    return chunks.join(map(partial(limit_peaks, sample_rate=sample_rate), pieces), _LIMITER_OVERLAP)
