import shutil

import numpy as np
import pytest
import soundfile
import soxr

from unhiss.errors import UnhissError
from unhiss.paths import shipped
from unhiss.scoring.export import export_suite
from unhiss.scoring.metrics import score_pair
from unhiss.scoring.runner import evaluate
from unhiss.scoring.suites import definitions, load_suite

# The unprocessed SI-SDR of one clip. A change here needs a new version in the suite's file.
DERIVED = {
    "librispeech-reverb": 8.9,
    "reverb-clip": 8.53,
    "reverb-noise-clip": 2.76,
    "reverb-noise": 3.34,
    "reverb": 8.9,
    "voicebank-demand-minus10": -10.05,
    "voicebank-demand-minus5": -5.03,
}


def test_the_bundled_audio_is_small_and_called_synthetic():
    suite = load_suite("synthetic")
    assert (suite.info.name, suite.info.synthetic, suite.info.size) == ("synthetic", True, 16)
    assert "synthetic" in suite.info.title
    files = [*shipped("eval/suites").rglob("*.flac"), *shipped("unhiss/web/examples").rglob("*.flac")]
    assert all(path.name.startswith("synthetic") for path in files)
    assert sum(path.stat().st_size for path in files) < 3_000_000


def test_a_copy_counts_as_the_suite_but_other_audio_under_its_names_does_not(bundled, tmp_path):
    for path in bundled.rglob("*.flac"):
        target = tmp_path / f"{path.parent.name}_testset_wav" / f"{path.stem}.wav"
        target.parent.mkdir(exist_ok=True)
        soundfile.write(target, soxr.resample(soundfile.read(path)[0], 16_000, 48_000), 48_000)
    assert load_suite(tmp_path).info == load_suite("synthetic").info
    shutil.copytree(tmp_path / "clean_testset_wav", tmp_path / "noisy_testset_wav", dirs_exist_ok=True)
    assert load_suite(tmp_path).info.name == f"folder-{tmp_path.name}"
    assert load_suite("voicebank-demand", bundled).info.name != "voicebank-demand"


def test_an_untidy_folder_scores_as_the_tidy_one(folder, tmp_path, pool, enhancer_of):
    for path in folder.rglob("*.flac"):
        audio, role = soundfile.read(path)[0], path.parent.name
        target = tmp_path / "untidy" / role.title() / f"{path.stem}.WAV"
        target.parent.mkdir(parents=True, exist_ok=True)
        if path.stem == "a":
            soundfile.write(target, soxr.resample(audio, 16_000, 48_000), 48_000, "PCM_24", format="WAV")
        elif path.stem == "b":
            soundfile.write(target, audio[:-7] if role == "noisy" else audio, 16_000, format="WAV")
        else:
            soundfile.write(target, np.c_[audio, audio], 16_000, "FLOAT", format="WAV")
    same = enhancer_of(lambda audio, *_: audio)
    names = ["pesq", "stoi", "estoi", "si_sdr", "ssnr"]
    tidy, untidy = (
        evaluate(same, load_suite(each), metrics=names, pool=pool) for each in (folder, tmp_path / "untidy")
    )
    assert untidy.column("id") == ["a", "b", "c"]
    assert untidy.mean == pytest.approx(tidy.mean, abs=0.03)


def test_every_derived_suite_is_pinned():
    assert {name for name, definition in definitions().items() if definition.degrade} == set(DERIVED)


@pytest.mark.parametrize("name", DERIVED)
def test_a_derived_suite_is_the_same_everywhere(bundled, name):
    suite = load_suite(name, bundled)
    clip = suite.load("synthetic_06")
    assert score_pair(clip.clean, clip.noisy, ["si_sdr"])["si_sdr"] == pytest.approx(DERIVED[name], abs=0.01)
    assert clip.sha256 == load_suite(name, bundled).first(6).load("synthetic_06").sha256
    assert np.abs(clip.noisy).max() < 1
    assert suite.info.synthetic and suite.info.name != name


@pytest.mark.parametrize("snr", [5, 10])
def test_a_remix_has_its_snr_and_the_pairs_own_noise(bundled, pair, snr):
    suite = load_suite(f"voicebank-demand-minus{snr}", bundled)
    clip = suite.load("synthetic_06")
    noise = clip.noisy - clip.clean
    assert 10 * np.log10(np.mean(clip.clean**2) / np.mean(noise**2)) == pytest.approx(-snr, abs=0.01)
    assert np.corrcoef(noise, pair[1] - pair[0])[0, 1] > 0.9999
    assert (suite.metadata[clip.id]["snr_db"], suite.metadata[clip.id]["noise"]) == (f"-{snr}", "fan")


def test_rooms_need_only_clean_speech_but_a_remix_needs_pairs(bundled):
    suite = load_suite("librispeech-reverb", bundled / "clean")
    assert suite.load("synthetic_06").sha256 == load_suite("reverb", bundled).load("synthetic_06").sha256
    rooms = {float(cells["rt60"]) for cells in suite.metadata.values()}
    assert len(rooms) > 3 and min(rooms) >= 0.3 and max(rooms) <= 0.9
    with pytest.raises(UnhissError, match="clean and noisy pairs"):
        load_suite("reverb-noise", bundled / "clean")


def test_an_export_is_the_suite_and_overwrites_nothing(bundled, tmp_path):
    suite = load_suite("reverb-noise-clip", bundled).first(2)
    export_suite(suite, tmp_path / "out")
    again = load_suite(tmp_path / "out")
    assert [again.load(name).sha256 for name in again.ids] == [suite.load(name).sha256 for name in suite.ids]
    assert again.metadata == {name: suite.metadata[name] for name in suite.ids}
    with pytest.raises(UnhissError, match="exists"):
        export_suite(suite, tmp_path / "out")
