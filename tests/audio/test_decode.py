import io
from contextlib import suppress

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from tests.audio.reading import read_audio
from unhiss.audio import limits
from unhiss.audio.decode import find_audio, load_mono, open_audio
from unhiss.audio.encode import FORMATS, write_audio
from unhiss.audio.recording import Recording
from unhiss.errors import UnhissError


@pytest.mark.parametrize(
    ("container", "subtype", "snr"),
    [
        ("WAV", "PCM_U8", 25),
        ("WAV", "PCM_16", 70),
        ("WAV", "PCM_24", 110),
        ("WAV", "PCM_32", 110),
        ("WAV", "FLOAT", 110),
        ("WAV", "DOUBLE", 110),
        ("WAV", "ULAW", 30),
        ("WAVEX", "PCM_16", 70),
        ("RF64", "PCM_16", 70),
        ("W64", "PCM_16", 70),
        ("AIFF", "PCM_24", 110),
        ("CAF", "PCM_16", 70),
        ("NIST", "PCM_16", 70),
        ("FLAC", "PCM_24", 110),
        ("MP3", "MPEG_LAYER_III", 12),
        ("OGG", "VORBIS", 12),
        ("OGG", "OPUS", 8),
    ],
)
def test_decodes_by_content(tmp_path, voice, decibels, container, subtype, snr):
    audio = voice(1.3)[:-3]
    soundfile.write(tmp_path / "misnamed.WAV", audio, 16_000, subtype, format=container)
    decoded, rate = read_audio(tmp_path / "misnamed.WAV")
    assert (decoded.shape, decoded.dtype, rate) == ((len(audio), 1), np.float32, 16_000)
    assert decibels(decoded[:, 0] - audio, audio) < -snr


@pytest.mark.parametrize(
    ("name", "container", "codec", "video"),
    [
        ("memo.m4a", "ipod", "aac", False),
        ("browser.wav", "webm", "libopus", False),
        ("film.mp4", "mp4", "aac", True),
        ("film.mkv", "matroska", "flac", True),
    ],
)
def test_decodes_what_libsndfile_cannot(
    tmp_path, voice, decibels, save_with_ffmpeg, name, container, codec, video
):
    audio = voice(1.3, 48_000)
    decoded, rate = read_audio(save_with_ffmpeg(tmp_path / name, audio, 48_000, container, codec, video))
    assert (decoded.shape, rate) == ((len(audio), 1), 48_000)
    assert decibels(decoded[:, 0] - audio, audio) < -8


@pytest.mark.parametrize(
    ("container", "codec"),
    [
        ("adts", "aac"),
        ("ac3", "ac3"),
        ("au", "pcm_s16be"),
        ("avi", "mp2"),
        ("flv", "aac"),
        ("mpeg", "mp2"),
        ("mpegts", "aac"),
        ("wv", "wavpack"),
    ],
)
def test_decodes_rarer_containers(tmp_path, voice, decibels, save_with_ffmpeg, container, codec):
    audio = voice(2, 48_000)
    decoded, rate = read_audio(save_with_ffmpeg(tmp_path / "file", audio, 48_000, container, codec))
    assert len(decoded) / rate == pytest.approx(2, abs=0.1)
    assert decibels(decoded, audio) == pytest.approx(0, abs=1)


def wav_bytes(audio, rate=16_000, subtype="PCM_16"):
    file = io.BytesIO()
    soundfile.write(file, audio, rate, subtype, format="WAV")
    return file.getvalue()


@pytest.mark.parametrize("size", [b"\0\0\0\0", b"\xff\xff\xff\xff"])
def test_wav_whose_recorder_never_wrote_the_length(voice, size):
    data = wav_bytes(voice(1))
    assert len(read_audio(io.BytesIO(data[:4] + size + data[8:40] + size + data[44:]))[0]) == 16_000


def test_tags_that_are_not_utf8_do_no_harm(voice):
    data = wav_bytes(voice(1))
    tagged = data[:36] + b"LIST\x12\0\0\0INFOINAM\x06\0\0\0Caf\xe9s\0" + data[36:]
    with open_audio(io.BytesIO(tagged)) as recording:
        assert recording.tags["title"] == "Cafés"
        assert sum(map(len, recording.blocks)) == 16_000


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("notes.wav", b"Call the plumber.\n" * 300, "notes.wav is not audio"),
        ("notes.mp3", b"Call the plumber.\n" * 300, "notes.mp3 is not audio"),
        ("nothing.wav", b"", "is empty"),
        ("header.wav", wav_bytes(np.zeros(0)), "is empty"),
        ("nan.wav", wav_bytes(np.array([0, np.nan]), subtype="FLOAT"), "not finite"),
        ("slow.wav", wav_bytes(np.zeros(10), rate=100), "sample rate of 100 Hz"),
        ("wide.wav", wav_bytes(np.zeros((10, 40))), "40 channels"),
    ],
    # A float WAV holds the time at which it was written, so the bytes cannot name a test.
    ids=lambda value: value if isinstance(value, str) else "bytes",
)
def test_refusals_name_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UnhissError, match=message):
        read_audio(tmp_path / name)


def test_video_without_sound(tmp_path, save_with_ffmpeg):
    with pytest.raises(UnhissError, match="no sound track"):
        read_audio(save_with_ffmpeg(tmp_path / "mute.mp4", None, 0, "mp4", "", video=True))


def test_playlist_cannot_reach_another_file(tmp_path, voice):
    soundfile.write(tmp_path / "private.wav", voice(1), 16_000)
    (tmp_path / "list.wav").write_text("ffconcat version 1.0\nfile private.wav\n")
    with pytest.raises(UnhissError, match="not audio"):
        read_audio(tmp_path / "list.wav")


def test_too_long_is_refused_from_the_header():
    with (
        pytest.raises(UnhissError, match="limit of 2 seconds"),
        open_audio(io.BytesIO(wav_bytes(np.zeros(48_000))), 2),
    ):
        pytest.fail("the file was opened")


def test_too_long_is_refused_when_the_header_hides_it(tmp_path):
    soundfile.write(tmp_path / "a.flac", np.zeros(160_000), 16_000)
    data = bytearray((tmp_path / "a.flac").read_bytes())
    data[22:26] = (16_000).to_bytes(4)
    with open_audio(io.BytesIO(data), 2) as recording, pytest.raises(UnhissError, match="longer than"):
        list(recording.blocks)


def test_too_large_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 1000)
    with pytest.raises(UnhissError, match="larger than"):
        load_mono(io.BytesIO(wav_bytes(np.zeros(1000))), 16_000)


@pytest.mark.parametrize("suffix", [".flac", ".ogg", ".opus", ".webm", ".m4a"])
def test_lost_audio_is_reported(tmp_path, hiss, caplog, suffix):
    write_audio(tmp_path / f"a{suffix}", Recording("a", 16_000, 1, [hiss((96_000, 1))]))
    data = bytearray((tmp_path / f"a{suffix}").read_bytes())
    read_audio(io.BytesIO(data))
    assert not caplog.text
    data[len(data) // 2 : len(data) // 2 + 2000] = bytes(2000)
    assert len(read_audio(io.BytesIO(data))[0]) < 96_000
    assert "damaged" in caplog.text


@given(seed=st.integers(0, 10**6), suffix=st.sampled_from(list(FORMATS)))
def test_corrupt_files_decode_or_are_refused_in_words(tmp_path_factory, hiss, seed, suffix):
    path, rng = tmp_path_factory.mktemp("corrupt") / f"a{suffix}", np.random.default_rng(seed)
    write_audio(path, Recording("a", 16_000, 2, [hiss((4000, 2))]))
    data = np.fromfile(path, np.uint8)
    data[rng.integers([100, 100, len(data), len(data)])] = rng.integers(256, size=4)
    data.tofile(path)
    with suppress(UnhissError):
        assert np.isfinite(read_audio(path)[0]).all()


def test_joined_mp3_files_of_different_rates(tmp_path, voice):
    for name, rate in (("a.mp3", 44_100), ("b.mp3", 32_000)):
        soundfile.write(tmp_path / name, voice(1, rate), rate)
    decoded, rate = read_audio(
        io.BytesIO((tmp_path / "a.mp3").read_bytes() + (tmp_path / "b.mp3").read_bytes())
    )
    assert len(decoded) / rate == pytest.approx(2, abs=0.2)


@pytest.mark.parametrize("suffix", [".wav", ".flac", ".mp3", ".m4a", ".ogg", ".opus", ".webm"])
@pytest.mark.parametrize("start", [0.5, 7.25])
def test_starting_part_way_gives_the_same_audio(tmp_path, voice, decibels, suffix, start):
    write_audio(tmp_path / f"a{suffix}", Recording("a", 16_000, 1, [voice(9)[:, None]]))
    expected = read_audio(tmp_path / f"a{suffix}")[0][int(start * 16_000) :]
    with open_audio(tmp_path / f"a{suffix}", start=start) as recording:
        rest = np.concatenate(list(recording.blocks))
    assert len(rest) == len(expected)
    assert decibels(rest - expected, expected) < -30


def test_load_mono_averages_and_resamples():
    tone = np.sin(2 * np.pi * 440 * np.arange(48_000) / 48_000)
    mono = load_mono(io.BytesIO(wav_bytes(np.stack([0.6 * tone, 0.2 * tone], 1), 48_000)), 16_000)
    np.testing.assert_allclose(mono[200:-200], 0.4 * tone[::3][200:-200], atol=1e-3)


def test_find_audio_skips_hidden_and_other_files(tmp_path):
    for name in ("b.WAV", "a/c.m4a", "._b.wav", ".DS_Store", ".cache/d.wav", "notes.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert find_audio(tmp_path) == [tmp_path / "a/c.m4a", tmp_path / "b.WAV"]
