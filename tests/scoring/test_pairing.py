import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from unhiss.errors import UnhissError
from unhiss.scoring.pairing import find_outputs, find_pairs, match_names


def lay_out(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


@pytest.mark.parametrize(
    ("clean", "noisy"),
    [
        ("clean/{}.wav", "noisy/{}.wav"),
        ("Clean/{}.WAV", "Noisy/{}.flac"),
        ("clean_testset_wav/{}.wav", "noisy_testset_wav/{}.wav"),
        ("clean_trainset_28spk_wav/{}.wav", "noisy_trainset_28spk_wav/{}.wav"),
        ("clean/clean_fileid_{}.wav", "noisy/clnsp9_traffic_snr5_tl-21_fileid_{}.wav"),
        ("clean/take{}_clean.wav", "noisy/Take{}_noisy.mp3"),
        ("clean/speaker {}/x.wav", "noisy/speaker {}/x.wav"),
        ("clean/café {}.wav", unicodedata.normalize("NFD", "noisy/café {}.wav")),
    ],
)
def test_layouts_pair_alike(tmp_path, clean, noisy):
    expected = {(tmp_path / clean.format(n), tmp_path / noisy.format(n)) for n in (1, 2, 12)}
    clutter = [
        f"{side.split('/')[0]}/{name}"
        for side in (clean, noisy)
        for name in (".DS_Store", "._1.wav", "a.txt")
    ]
    lay_out(tmp_path, *(path for both in expected for path in both), *clutter, "noise/1.wav", "cleaned/1.wav")
    assert {(pair.clean, pair.noisy) for pair in find_pairs(tmp_path)} == expected


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (
            ["clean/a.wav", "clean/b.wav", "noisy/a.wav", "noisy/c.wav"],
            r"no partner .* noisy/c.wav, clean/b.wav",
        ),
        (["clean/ann/1.wav", "noisy/bob/1.wav"], r"no partner .* noisy/bob/1.wav, clean/ann/1.wav"),
        (["clean/c_fileid_1.wav", "noisy/a_fileid_1.wav", "noisy/b_fileid_1.wav"], "no partner"),
        (["clean/a.wav", "clean/a.flac", "noisy/a.wav"], "a.flac and a.wav have the same name"),
        (["clean/a.wav", "noisy/notes.txt"], "no audio in .*noisy"),
        (["clean/a.wav"], "one named clean and one named noisy"),
    ],
)
def test_what_cannot_be_paired_is_named(tmp_path, names, message):
    with pytest.raises(UnhissError, match=message):
        find_pairs(lay_out(tmp_path, *names))


def test_a_whole_corpus_needs_its_split_named(tmp_path):
    lay_out(
        tmp_path,
        *(f"{role}_{part}set_wav/{part}.wav" for role in ("clean", "noisy") for part in ("train", "test")),
    )
    assert [pair.id for split in ("train", "test") for pair in find_pairs(tmp_path, split)] == [
        "train",
        "test",
    ]
    with pytest.raises(UnhissError, match="several clean folders"):
        find_pairs(tmp_path)


def test_outputs_are_found_under_a_top_folder_and_a_suffix(tmp_path):
    lay_out(tmp_path, "run/ann/1_enhanced.wav", "run/bob/1_enhanced.wav", "run/other.wav")
    found = find_outputs(tmp_path, ["ann/1", "bob/1"])
    assert found == {f"{who}/1": tmp_path / f"run/{who}/1_enhanced.wav" for who in ("ann", "bob")}
    with pytest.raises(UnhissError, match="for 1, 2"):
        find_outputs(tmp_path, ["1", "2"])


@given(st.sets(st.lists(st.sampled_from(["a", "A", "clean", "_", "/", "fileid_1"]), min_size=1).map("".join)))
def test_an_exact_name_always_wins(names):
    assert match_names(names, {name: name for name in names}) == {name: name for name in names}
