"""The one door through which recordings come in: decoded by content, checked, and streamed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO

import av
import numpy as np
from av.container import InputContainer

from unhiss.audio import limits
from unhiss.audio.demux import sound_track
from unhiss.audio.limits import Samples
from unhiss.audio.recording import Recording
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
# No playlists, so that a file cannot make FFmpeg open another file or a URL.
_CONTAINERS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,eac3,flac,flv,matroska,mov,mp3,mpeg,mpegts,nistsphere,ogg,w64,wav,wv"
)


@contextmanager
def open_audio(
    source: Source, max_seconds: float = limits.MAX_SECONDS, start: float = 0
) -> Iterator[Recording]:
    """Opens a path or a seekable binary file, and refuses at once whatever its header gives away.

    The blocks begin `start` seconds in.
    """
    name = Path(
        source if isinstance(source, str | os.PathLike) else str(getattr(source, "name", "the file"))
    ).name
    with _open_container(source, name) as container:
        recording = sound_track(container, name, start)
        limits.check_format(name, recording.sample_rate, recording.channels)
        limits.check_length(name, recording.seconds or 0, max_seconds)
        yield replace(recording, blocks=_checked(recording, max_seconds))


def load_mono(source: Source, sample_rate: int, max_seconds: float = limits.MAX_SECONDS) -> Samples:
    """The mean of the recording's channels, at the given rate."""
    with open_audio(source, max_seconds) as recording:
        kept, size = [], 0
        for block in recording.blocks:
            size += len(block)
            if size > limits.MAX_SAMPLES_IN_MEMORY:
                raise UnhissError(f"{recording.name} is too long to load whole; cut it into shorter files")
            kept.append(block.T.copy().mean(axis=0))  # NumPy is many times slower along a short last axis.
        return resample(np.concatenate(kept), recording.sample_rate, sample_rate)


def find_audio(folder: str | os.PathLike[str]) -> list[Path]:
    """Every audio or video file under the folder, sorted, leaving out hidden files and folders."""
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(path for path in found if path.suffix.lower() in AUDIO_SUFFIXES)


def _open_container(source: Source, name: str) -> InputContainer:
    target: str | IO[bytes]
    if isinstance(source, str | os.PathLike):
        try:
            with Path(source).open("rb") as file:
                _check_size(file, name)
        except OSError as error:
            raise UnhissError(f"cannot read {source}: {error.strerror or error}") from error
        # FFmpeg reads it itself, as PyAV would swallow a Ctrl-C in a Python read. The prefix is for
        # names with a colon, which would pass for URLs.
        target, protocol = f"file:{os.fspath(source)}", "file"
    else:
        _check_size(source, name)
        target, protocol = source, "none"
    try:
        options = {"format_whitelist": _CONTAINERS, "protocol_whitelist": protocol}
        return av.open(target, "r", container_options=options)
    except (av.FFmpegError, OSError) as error:
        raise UnhissError(f"{name} is not audio, or is too damaged to open") from error


def _check_size(file: IO[bytes], name: str) -> None:
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    if size == 0:
        raise UnhissError(f"{name} is empty")
    if size > limits.MAX_BYTES:
        raise UnhissError(f"{name} is larger than the limit of {limits.MAX_BYTES // 2**30} GiB")


def _checked(recording: Recording, max_seconds: float) -> Iterator[Samples]:
    samples = 0
    for block in recording.blocks:
        samples += len(block)
        limits.check_length(recording.name, samples / recording.sample_rate, max_seconds)
        limits.check_finite(recording.name, block)
        yield block
