import resource
from contextlib import contextmanager

import numpy as np
import pytest
import soundfile

from tests.audio.reading import read_audio
from unhiss.audio.decode import open_audio
from unhiss.audio.encode import FORMATS, write_audio
from unhiss.audio.recording import Recording
from unhiss.errors import UnhissError


def recording(audio, rate=16_000, **details):
    return Recording("take", rate, audio.shape[1], np.array_split(audio, 3), **details)


def tones(channels, samples=20_001, rate=16_000):
    """A different low note in each channel, which even a subwoofer's channel can hold."""
    time = np.arange(samples)[:, None] / rate
    return (0.3 * np.sin(2 * np.pi * (110 - 9 * np.arange(channels)) * time)).astype(np.float32)


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize(("channels", "rate"), [(1, 16_000), (2, 48_000), (6, 48_000)])
def test_keeps_rate_channels_length_and_level(tmp_path, decibels, suffix, channels, rate):
    audio, path = tones(channels, rate + 4001, rate), tmp_path / f"é: a{suffix.upper()}"
    if channels > FORMATS[suffix].max_channels:
        with pytest.raises(UnhissError, match="holds 2 channels, not 6"):
            write_audio(path, recording(audio, rate))
        return
    write_audio(path, recording(audio, rate))
    decoded, decoded_rate = read_audio(path)
    assert (decoded.shape, decoded_rate) == (audio.shape, rate)
    assert decibels(decoded - audio, audio) < -15


@pytest.mark.parametrize(
    ("subtype", "suffix", "expected"),
    [(same, ".wav", same) for same in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW")]
    + [("PCM_24", ".aiff", "PCM_24"), ("PCM_24", ".w64", "PCM_24"), ("FLOAT", ".caf", "FLOAT")]
    + [("FLOAT", ".flac", "PCM_24"), ("PCM_16", ".flac", "PCM_16"), ("ULAW", ".flac", "PCM_16")],
)
def test_keeps_the_depth_where_the_format_allows(tmp_path, subtype, suffix, expected):
    soundfile.write(tmp_path / "in.wav", tones(2), 16_000, subtype)
    with open_audio(tmp_path / "in.wav") as source:
        write_audio(tmp_path / f"out{suffix}", source)
    assert soundfile.info(tmp_path / f"out{suffix}").subtype == expected
    saved, original = soundfile.read(tmp_path / f"out{suffix}")[0], soundfile.read(tmp_path / "in.wav")[0]
    np.testing.assert_allclose(saved, original, atol=2**-22)


@pytest.mark.parametrize(
    ("suffix", "rate", "expected"),
    [(".mp3", 96_000, 48_000), (".opus", 44_100, 48_000), (".ogg", 384_000, 192_000)],
)
def test_takes_the_nearest_rate_that_the_codec_has(tmp_path, suffix, rate, expected):
    write_audio(tmp_path / f"a{suffix}", recording(tones(1, rate, rate), rate))
    decoded, decoded_rate = read_audio(tmp_path / f"a{suffix}")
    assert (len(decoded), decoded_rate) == (expected, expected)


@pytest.mark.parametrize("suffix", [".wav", ".flac", ".mp3", ".m4a", ".ogg", ".opus"])
def test_keeps_the_title(tmp_path, suffix):
    write_audio(tmp_path / f"a{suffix}", recording(tones(1), tags={"title": "Épisode 1"}))
    with open_audio(tmp_path / f"a{suffix}") as saved:
        assert saved.tags["title"] == "Épisode 1"


def test_peaks_past_full_scale_are_neither_wrapped_nor_clipped(tmp_path):
    audio = tones(1, 160_000)
    audio[60_000:70_000] *= 6
    write_audio(tmp_path / "a.wav", recording(audio))
    saved = read_audio(tmp_path / "a.wav")[0]
    np.testing.assert_allclose(saved[61_000:69_000], audio[61_000:69_000] / 1.8, atol=0.01)
    np.testing.assert_allclose(saved[:59_000], audio[:59_000], atol=2**-15)


@contextmanager
def room_for(size):
    """Makes writes fail past a size, as on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("missing", [0.6, 0.02])
def test_a_full_disk_leaves_the_old_file_and_no_part_of_the_new(tmp_path, hiss, suffix, missing):
    path, audio = tmp_path / f"a{suffix}", hiss((48_000, 1))
    write_audio(path, recording(audio))
    size = path.stat().st_size
    path.write_text("old")
    with room_for(int(size * (1 - missing))), pytest.raises(UnhissError, match="cannot write"):
        write_audio(path, recording(audio))
    assert [(found.name, found.read_text()) for found in tmp_path.iterdir()] == [(path.name, "old")]


def test_a_broken_result_is_not_saved(tmp_path):
    with pytest.raises(UnhissError, match="not finite"):
        write_audio(tmp_path / "a.wav", recording(np.full((9, 1), np.nan, np.float32)))
    assert not list(tmp_path.iterdir())
