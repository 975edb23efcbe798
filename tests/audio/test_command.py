import os
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import soundfile

import unhiss
from unhiss.cli import main
from unhiss.enhancers.batch import enhance_file


@pytest.fixture
def take(tmp_path, voice, hiss):
    path = tmp_path / "in" / "entrevue à Genève.wav"
    path.parent.mkdir()
    soundfile.write(path, voice(1, 22_050)[:, None] + hiss((22_050, 2)), 22_050, "PCM_24")
    return path


def enhance(source, target, *options):
    return main(["enhance", str(source), "-o", str(target), "--model", "wiener", *options])


def test_the_command_gives_what_the_library_gives(tmp_path, hiss):
    audio = hiss((17 * 8000, 2))
    soundfile.write(tmp_path / "a.wav", audio, 8000, "FLOAT")
    assert enhance(tmp_path / "a.wav", tmp_path / "new/folder/b.wav", "--strength", "0.7") == 0
    saved, rate = soundfile.read(tmp_path / "new/folder/b.wav", dtype="float32")
    assert rate == 8000
    np.testing.assert_array_equal(saved, unhiss.enhance(audio, 8000, "wiener", strength=0.7))


@pytest.mark.parametrize("length", [1, 100, 3200])
def test_short_files_keep_their_length(tmp_path, hiss, length):
    soundfile.write(tmp_path / "a.wav", hiss(length), 48_000)
    assert enhance(tmp_path / "a.wav", tmp_path / "b.flac") == 0
    assert soundfile.info(tmp_path / "b.flac").frames == length


def test_an_existing_output_is_replaced_only_on_request(take, tmp_path, capsys):
    (tmp_path / "out.wav").write_text("precious")
    assert enhance(take, tmp_path / "out.wav") == 1
    assert "--overwrite" in capsys.readouterr().err
    assert (tmp_path / "out.wav").read_text() == "precious"
    assert enhance(take, tmp_path / "out.wav", "--overwrite") == 0
    assert soundfile.info(tmp_path / "out.wav").subtype == "PCM_24"


def test_the_input_is_never_replaced(take, tmp_path, capsys):
    before = take.read_bytes()
    (tmp_path / "link").symlink_to(take.parent)
    for source, target in [(take, take), (take, take.parent), (take.parent, tmp_path / "link")]:
        assert enhance(source, target, "--overwrite") == 1
        assert "is an input" in capsys.readouterr().err
    assert take.read_bytes() == before


def test_one_bad_file_does_not_stop_a_folder(take, tmp_path, voice, save_with_ffmpeg, capsys):
    (take.parent / "bad.wav").write_text("not a sound")
    (take.parent / "day 2").mkdir()
    save_with_ffmpeg(take.parent / "day 2/film.mp4", voice(1), 16_000, "mp4", "aac", video=True)
    assert enhance(take.parent, tmp_path / "out") == 1
    printed = capsys.readouterr()
    assert "bad.wav is not audio" in printed.err
    assert "Cleaned 2 of 3 files" in printed.out
    written = {str(path.relative_to(tmp_path / "out")) for path in (tmp_path / "out").rglob("*.*")}
    assert written == {take.name, "day 2/film.mp4.wav"}


def test_several_files_and_folders_go_into_one_folder(take, tmp_path, capsys):
    other = tmp_path / "elsewhere" / take.name
    other.parent.mkdir()
    other.write_bytes(take.read_bytes())

    def run(*inputs, output="out"):
        return main(["enhance", *map(str, inputs), "-o", str(tmp_path / output), "--model", "wiener"])

    assert run(take, other) == run(take, other.parent, output="one.wav") == 1
    assert ["both be saved" in line for line in capsys.readouterr().err.splitlines()] == [True, False]
    assert not (tmp_path / "out").exists() and not (tmp_path / "one.wav").exists()
    assert run(take, other.parent) == 0
    written = {path.relative_to(tmp_path / "out").as_posix() for path in (tmp_path / "out").rglob("*.*")}
    assert written == {take.name, f"elsewhere/{take.name}"}
    assert run(take, other.parent) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "exists for 2 of the files" in line


def test_results_inside_the_input_folder_are_not_cleaned_again(take):
    for _ in range(2):
        assert enhance(take.parent, take.parent / "clean", "--overwrite") == 0
    assert [path.name for path in (take.parent / "clean").iterdir()] == [take.name]


@pytest.mark.parametrize(
    ("output", "options", "message"),
    [
        ("a.txt", [], "must end in one of"),
        ("a.wav", ["--strength", "2"], "strength"),
        ("a.wav", ["--model", "nope"], "no model"),
    ],
)
def test_mistakes_end_in_one_line(take, tmp_path, capsys, output, options, message):
    assert enhance(take, tmp_path / output, *options) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not (tmp_path / output).exists()


def test_progress_reaches_the_end_and_can_cancel(tmp_path, scaling, hiss):
    soundfile.write(tmp_path / "a.wav", hiss(40 * 16_000), 16_000)
    reports = []
    enhance_file(
        scaling(), tmp_path / "a.wav", tmp_path / "b.wav", progress=lambda *seen: reports.append(seen)
    )
    assert len(reports) > 5
    assert reports[-1] == (40, 40)

    def cancel(done, total):
        if done > 20:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        enhance_file(scaling(), tmp_path / "a.wav", tmp_path / "c.wav", progress=cancel)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.wav", "b.wav"]


def test_stopping_the_command_leaves_nothing_behind(tmp_path, hiss):
    soundfile.write(tmp_path / "a.wav", np.tile(hiss(16_000), 600), 16_000)
    command = [sys.executable, "-m", "unhiss", "enhance", "a.wav", "-o", "out/b.wav", "--model", "wpe"]
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    with subprocess.Popen(
        command, cwd=tmp_path, env=environment, stderr=subprocess.PIPE, text=True
    ) as process:
        while process.poll() is None and not any(path.stat().st_size for path in tmp_path.glob("out/.*")):
            time.sleep(0.05)
        process.terminate()
        assert process.communicate()[1].endswith("unhiss: stopped\n")
    assert not list((tmp_path / "out").iterdir())


def test_memory_does_not_grow_with_length(tmp_path, scaling, hiss):
    class Forgetful(scaling):
        def __call__(self, audio, **_):
            return audio / 2

    peaks = []
    for seconds in (60, 600):
        soundfile.write(tmp_path / "a.wav", hiss(seconds * 16_000), 16_000)
        tracemalloc.start()
        enhance_file(Forgetful(), tmp_path / "a.wav", tmp_path / "b.wav")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.25 * peaks[0]


def test_importing_the_package_loads_nothing_heavy():
    check = "import sys, unhiss; sys.exit(len({'numpy', 'torch', 'av'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
