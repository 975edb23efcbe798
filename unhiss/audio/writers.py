"""The two libraries that write audio files. Each takes a recording that already suits the format."""

from pathlib import Path

import av
import numpy as np

from unhiss.audio.recording import Recording

_USUAL_LAYOUTS = ("mono", "stereo", "3.0", "quad", "5.0", "5.1", "6.1", "7.1")
_BITS_PER_CHANNEL = {"aac": 96_000, "libopus": 64_000}
# Past 4 GiB, a plain WAV header cannot hold the size.
_CONTAINER_OPTIONS = {"wav": {"rf64": "auto"}}
# Vorbis puts the centre second and the subwoofer last; FFmpeg, like WAV, has them third and fourth.
_VORBIS_ORDER = {
    3: [0, 2, 1],
    5: [0, 2, 1, 3, 4],
    6: [0, 2, 1, 4, 5, 3],
    7: [0, 2, 1, 5, 6, 4, 3],
    8: [0, 2, 1, 6, 7, 4, 5, 3],
}
_SNDFILE_TAGS = ("title", "artist", "album", "date", "comment", "genre", "copyright")


def write_with_ffmpeg(path: Path, recording: Recording, container_name: str, codec: str) -> None:
    options = _CONTAINER_OPTIONS.get(container_name)
    # Without the prefix, FFmpeg would take a name with a colon for a URL.
    with av.open(f"file:{path}", "w", container_name, options=options) as container:
        container.metadata.update(recording.tags)
        stream = container.add_stream(codec, recording.sample_rate, layout=_layout(recording, codec))
        assert isinstance(stream, av.AudioStream)
        if codec == "flac":
            stream.cctx.format = "s32" if recording.depth == "24" else "s16"
        if codec in _BITS_PER_CHANNEL:
            # Encoders refuse more than a few bits a sample.
            stream.cctx.bit_rate = (
                min(_BITS_PER_CHANNEL[codec], 4 * recording.sample_rate) * recording.channels
            )
        position = 0
        for block in recording.blocks:
            interleaved = np.ascontiguousarray(block).reshape(1, -1)
            frame = av.AudioFrame.from_ndarray(interleaved, "flt", stream.cctx.layout.name)
            frame.sample_rate, frame.pts = recording.sample_rate, position
            position += len(block)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))


def _layout(recording: Recording, codec: str) -> str:
    """The input's own where it has one. Lossy codecs take only the usual layout for each count."""
    if recording.channels <= 2 or codec in _BITS_PER_CHANNEL:
        return _USUAL_LAYOUTS[recording.channels - 1]
    return recording.layout or f"{recording.channels} channels"


def write_with_sndfile(path: Path, recording: Recording, container: str, codec: str) -> None:
    """For Vorbis, which PyAV is built without, and for MP3 and Wave64, whose length FFmpeg changes."""
    import soundfile

    order = _VORBIS_ORDER.get(recording.channels) if codec == "VORBIS" else None
    samples = 0
    try:
        with soundfile.SoundFile(
            path, "w", recording.sample_rate, recording.channels, codec, format=container
        ) as file:
            for key, value in recording.tags.items():
                if container != "W64" and key.lower() in _SNDFILE_TAGS and value:
                    setattr(file, key.lower(), value)
            for block in recording.blocks:
                file.write(block[:, order] if order else block)
                samples += len(block)
        # libsndfile does not report every failed write, so look for the last sample.
        complete = len(soundfile.read(path, start=samples - 1)[0]) == 1
    # soundfile reports a short write by a failed assertion.
    except soundfile.LibsndfileError, AssertionError:
        complete = False
    if not complete:
        raise OSError(0, "not all of it could be written; the disk may be full")
