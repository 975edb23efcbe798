import logging
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from unhiss.audio import degrade
from unhiss.errors import UnhissError
from unhiss.training.corpus import open_corpora, open_corpus
from unhiss.training.data import Batches
from unhiss.training.harvest import noise_in
from unhiss.training.mixer import Mixer, PairedSet, Soundscape
from unhiss.training.plan import make_plan
from unhiss.training.pools import Pool
from unhiss.training.recipe import Mixing, Recipe
from unhiss.training.unpair import write_pools


def snr(pair):
    return 10 * np.log10(degrade.power(pair[0]) / degrade.power(pair[1] - pair[0]))


def example(corpus, seed=0, **mixing):
    noise = Soundscape(corpus.noise, corpus.speech, corpus.rooms, True)
    return Mixer(corpus.speech, noise, corpus.rooms, Mixing(**mixing)).example(
        0, 16_000, np.random.default_rng(seed)
    )


@given(seed=st.integers(0, 10_000))
def test_every_mixture_is_finite_and_near_unit_level(mixable, seed):
    shares = dict.fromkeys(
        ["reverberant", "clipped", "sibilant", "band_limited", "noise_only", "noiseless", "gapped"], 0.3
    )
    pair = example(open_corpus(str(mixable)), seed, **shares)
    assert (pair.shape, pair.dtype) == ((2, 16_000), np.float32)
    assert 0.6 < pair[1].std() < 1.5
    assert np.abs(pair).max() < 200


def test_the_special_examples(mixable):
    corpus = open_corpus(str(mixable))
    assert not example(corpus, noise_only=1)[0].any()
    np.testing.assert_array_equal(*example(corpus, noiseless=1))
    np.testing.assert_array_equal(*example(corpus, noiseless=1, reverberant=1))
    assert snr(example(corpus, noiseless=1, reverberant=1, dereverberate=True)) < 20
    power = np.abs(np.fft.rfft(example(corpus, band_limited=1))) ** 2
    assert (power[:, 7700:].sum(1) < 1e-5 * power.sum(1)).all()


def test_a_sibilant_example_has_more_treble_in_its_target(mixable):
    corpus = open_corpus(str(mixable))
    for seed in range(5):
        plain, lifted = (np.abs(np.fft.rfft(example(corpus, seed, sibilant=share)[0])) for share in (0, 1))
        gain = lifted[500:] / plain[500:]
        gain /= np.median(gain[:500])
        assert 1.9 < np.percentile(gain[3_000:], 98) < 10.5


def test_dynamic_snr_mixes_afresh_and_fixed_pairs_do_not(speech):
    rng = np.random.default_rng(0)
    clean = [clip[:30_000] for clip in speech]
    noisy = [
        clip + degrade.noise_at_snr(rng.standard_normal(30_000), degrade.power(clip), 7) for clip in clean
    ]

    def snrs(dynamic):
        pairs = PairedSet(Pool.of(clean), Pool.of(noisy), Mixing(dynamic=dynamic, augment=False), 0)
        return np.array([snr(pairs.example(index, 30_000, rng)) for index in range(100)])

    np.testing.assert_allclose(snrs(False), 7, atol=0.1)
    assert np.percentile(snrs(True), [0, 50, 100]) == pytest.approx([-5, 7.5, 20], abs=2.5)


def test_a_batch_depends_on_its_step_alone(mixable):
    first, second = (Batches(open_corpus(str(mixable)), Recipe(crop=8000)) for _ in range(2))
    assert not first[3].equal(first[4])
    assert first[4].equal(second[4])


def test_bad_files_are_skipped_and_counted_even_from_the_cache(mixable, tmp_path, caplog):
    shutil.copytree(mixable, tmp_path, dirs_exist_ok=True)
    (tmp_path / "speech/broken.wav").write_text("not audio")
    soundfile.write(tmp_path / "speech/silent.wav", np.zeros(9000), 16_000)
    for _ in range(2):
        caplog.clear()
        with caplog.at_level(logging.WARNING):
            assert len(open_corpus(str(tmp_path)).speech.usable) == 6
        assert "skipped 2 of 8 files" in caplog.text


def test_held_out_pairs_stay_pairs_and_leave_the_training_set(paired):
    training, held_out = open_corpora(str(paired))
    assert (len(training.speech), len(held_out.speech)) == (3, 1)
    assert held_out.speech.lengths[0] not in training.speech.lengths
    for corpus in (training, held_out):
        np.testing.assert_array_equal(corpus.speech.lengths, corpus.noisy.lengths)


def test_a_parquet_data_set_gives_what_its_folders_give(paired, tmp_path, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    columns = {
        role: [
            {"bytes": path.read_bytes(), "path": path.name}
            for path in sorted(next(paired.glob(f"{role}*")).iterdir())
        ]
        for role in ("clean", "noisy")
    }
    (tmp_path / "set/data").mkdir(parents=True)
    pq.write_table(pa.table(columns), tmp_path / "set/data/train-00000-of-00001.parquet")
    found, expected = open_corpus(str(tmp_path / "set")), open_corpus(str(paired))
    for index in range(4):
        np.testing.assert_array_equal(found.speech[index], expected.speech[index])
        np.testing.assert_array_equal(found.noisy[index], expected.noisy[index])


def test_data_of_the_wrong_kind_is_named(mixable, tmp_path):
    with pytest.raises(UnhissError, match="speech and noise, clean and noisy, or clean and degraded"):
        open_corpus(str(tmp_path))
    with pytest.raises(UnhissError, match="neither a folder"):
        open_corpus(str(tmp_path / "missing"))
    # The unpaired model must never see noise files.
    with pytest.raises(UnhissError, match="clean and degraded"):
        Batches(open_corpus(str(mixable)), make_plan("semsb").recipe)


def test_unpaired_training_never_sees_both_sides_of_a_pair(paired):
    pairs = open_corpus(str(paired))
    clean, degraded = Batches(pairs, make_plan("semsb", "paper").recipe).example.__self__.pools

    def origins(pool, whole):
        return {j for i in pool.usable for j in whole.usable if np.array_equal(pool[i], whole[j])}

    first, second = origins(clean, pairs.speech), origins(degraded, pairs.noisy)
    assert (len(first), len(second), len(first | second)) == (2, 2, 4)


def test_the_pools_share_no_utterance(mixable, speech, tmp_path):
    write_pools(str(mixable), tmp_path)
    corpus = open_corpus(str(tmp_path))

    def sources(pool):
        return {
            int(np.argmax([abs(np.corrcoef(pool[i], clip[:32_000])[0, 1]) for clip in speech]))
            for i in pool.usable
        }

    assert (len(sources(corpus.speech)), len(sources(corpus.degraded))) == (5, 1)
    assert not sources(corpus.speech) & sources(corpus.degraded)


def test_pauses_give_the_whole_noise_even_where_little_was_removed():
    time = np.arange(64_000) / 16_000
    voice, hum = np.sin(2 * np.pi * 500 * time) * (time < 2), 0.1 * np.sin(2 * np.pi * 3000 * time)
    noise = noise_in(np.float32(voice + hum), np.float32(voice + 0.4 * hum))
    assert len(noise) == pytest.approx(32_000, abs=1000)
    assert degrade.power(noise) == pytest.approx(degrade.power(hum), rel=0.02)
