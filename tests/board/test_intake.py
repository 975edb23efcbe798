import struct
import zipfile

import numpy as np
import pytest
import soxr
import torch
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from tests.board.helpers import RATE, audio_zip, encoded, outputs, write_zip
from tests.enhancers.fixtures import tiny_network
from unhiss.board import archive
from unhiss.board.settings import Limits
from unhiss.enhancers.checkpoint import TrainingRecord, save_checkpoint
from unhiss.errors import UnhissError


def refused(board, source, name="entry", **more):
    with pytest.raises(UnhissError) as caught:
        board.submit(source, name, **more)
    assert "\n" not in str(caught.value)
    return str(caught.value)


@pytest.fixture
def members(suite):
    return {f"{name}.wav": encoded(audio) for name, audio in outputs(suite).items()}


def test_the_same_weights_make_one_entry_however_they_are_saved(board, make_checkpoint, tmp_path):
    board.submit(make_checkpoint(), "First")
    save_checkpoint(tmp_path / "half.safetensors", tiny_network(), TrainingRecord(hours=9), half=True)
    assert refused(board, tmp_path / "half.safetensors") == "this model is already on the board, as “First”"
    board.submit(str(make_checkpoint("run/model.safetensors", seed=1).parent), "Other weights")


def test_a_bad_checkpoint_is_refused_by_its_own_name(board, make_checkpoint, tmp_path):
    path = make_checkpoint()
    content = path.read_bytes()
    path.write_bytes(content[:-9])
    assert refused(board, path).startswith("tiny.safetensors is not a usable checkpoint: it is truncated")
    path.write_bytes(content[:-4] + struct.pack("<f", np.nan))
    assert "NaN" in refused(board, path)
    torch.save(tiny_network().state_dict(), path)
    assert "pickle" in refused(board, path)
    board.limits = Limits(upload_mb=0.001)
    assert "larger than the limit" in refused(board, path)
    assert board.entries(ranking=board.rankings()[0].id) == []


def test_a_hub_id_is_pinned_and_a_visitor_cannot_name_the_hosts_files(board, hub, make_checkpoint):
    path = make_checkpoint()
    commit = hub.add("lab/tiny", {"model.safetensors": path.read_bytes()})
    for text in (str(path), "wiener"):
        assert "not a Hub id" in refused(board, text, account="hub:visitor")
    assert "no repository" in refused(board, "lab/absent", account="hub:visitor")
    receipt = board.submit("lab/tiny", "From the Hub", account="hub:visitor")
    assert board.entries(id=receipt.id)[0].source == f"lab/tiny@{commit}"
    assert "already on the board" in refused(board, path)


def test_a_name_is_one_plain_line(board, suite):
    for name in ("", " \n", "\0", None):
        assert "needs a name" in refused(board, audio_zip(suite), name)
    assert "60 characters" in refused(board, audio_zip(suite), "x" * 61)
    receipt = board.submit(audio_zip(suite), " Café\n\x1b[2J\u202e'); DROP TABLE entries;\0 ")
    assert board.entries(id=receipt.id)[0].name == "Café [2J'); DROP TABLE entries;"


def test_a_zip_as_people_make_it_is_the_same_submission(board, suite, tmp_path):
    board.submit(audio_zip(suite), "Tidy")
    tidy = zipfile.ZipFile(audio_zip(suite))
    untidy = {"My results/": b"", "My results/notes.txt": b"", "__MACOSX/My results/._take0.wav": b"fork"}
    untidy |= {f"My results\\{name[:-4].upper()}_enhanced.WAV": tidy.read(name) for name in tidy.namelist()}
    assert "as “Tidy”" in refused(board, write_zip(tmp_path / "results", untidy, zipfile.ZIP_STORED))
    high = {
        f"{name}.flac": encoded(soxr.resample(x, RATE, 48_000), 48_000, "FLAC")
        for name, x in outputs(suite).items()
    }
    board.submit(write_zip(tmp_path / "48k.zip", high), "48 kHz")


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"../escape.wav": b""}, "points outside"),
        ({"a\\..\\..\\escape.txt": b""}, "points outside"),
        ({"/etc/escape": b""}, "points outside"),
        ({"take1.wav": None}, "no file, or more than one, for take1"),
        ({"take1.flac": b""}, "two files named 'take1'"),
        ({"take1.wav": bytes(30_000_000)}, "take1 would expand to 30 MB"),
        ({"take1.wav": encoded(np.zeros(600 * RATE), format="FLAC")}, "take1.wav is longer than"),
        ({"take1.wav": encoded(np.ones(RATE // 2) / 9)}, "take1.wav lasts 0.50 s instead of 1.25 s"),
        ({"take1.wav": b"words"}, "take1.wav is not audio"),
        ({f"take{index}.wav": None for index in range(3)} | {"run.py": b"print()"}, "holds no audio"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_zip_is_refused_with_its_reason(board, members, tmp_path, change, reason):
    members = {name: content for name, content in (members | change).items() if content is not None}
    assert reason in refused(board, write_zip(tmp_path / "bad.zip", members))


def test_a_zip_cannot_hide_its_expansion(board, members, tmp_path, monkeypatch):
    assert "standard compression" in refused(board, write_zip(tmp_path / "a.zip", members, zipfile.ZIP_BZIP2))
    path = write_zip(tmp_path / "lying.zip", members | {"take1.wav": bytes(30_000_000)})
    path.write_bytes(path.read_bytes().replace(struct.pack("<I", 30_000_000), struct.pack("<I", 40_000)))
    assert "damaged" in refused(board, path)
    monkeypatch.setattr(archive, "MAX_MEMBERS", 2)
    assert "more than 2 files" in refused(board, path)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40)
@given(place=st.integers(-200, 60), value=st.integers(0, 255))
@example(place=-4, value=10)  # Puts the members before the start of the file.
def test_a_zip_with_a_wrong_byte_is_refused_or_unchanged(board, members, tmp_path, place, value):
    path = write_zip(tmp_path / "flipped.zip", members)
    expected = archive.check_archive(path, board.open_rankings())[1]
    content = bytearray(path.read_bytes())
    content[place] = value
    path.write_bytes(content)
    try:
        assert archive.check_archive(path, board.open_rankings())[1] == expected
    except UnhissError as error:
        assert "\n" not in str(error)
