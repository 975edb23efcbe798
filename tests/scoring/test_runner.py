import os
import shutil
from functools import partial
from unittest import mock

import numpy as np
import pytest
import soundfile

from unhiss.enhancers.catalogue import load_enhancer
from unhiss.enhancers.pipeline import enhance_array
from unhiss.errors import UnhissError
from unhiss.scoring import run
from unhiss.scoring.metrics import DNSMOS_METRICS, SCORER_VERSION, score_pair
from unhiss.scoring.pool import DaskPool
from unhiss.scoring.runner import evaluate, evaluate_all, retimed
from unhiss.scoring.suites import load_suite

QUICK = ["si_sdr", "ssnr"]


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("UNHISS_HOME", str(tmp_path / "home"))


@pytest.fixture
def outputs(folder, tmp_path):
    """Perfect outputs for the folder."""
    return shutil.copytree(folder / "clean", tmp_path / "outputs")


def rewrite(path, change):
    soundfile.write(path, change(soundfile.read(path)[0]), 16_000, "FLOAT", format="WAV")


def sample(audio, steps, seed):
    return audio + np.random.default_rng(seed).normal(0, 0.02 / steps, audio.shape)


class WatchedPool:
    """The real pool, counting its tasks. One whose output is `fatal` samples long kills its process."""

    def __init__(self, pool, fatal=None):
        self.pool, self.workers, self.fatal, self.tasks = pool, 1, fatal, 0

    def run(self, tasks):
        return self.pool.run(map(self.watch, tasks))

    def watch(self, task):
        self.tasks += 1
        return partial(os._exit, 1) if self.fatal and self.fatal(task.args[2]) else task


def test_a_report_holds_the_scores_of_what_the_pipeline_gives(folder, pool):
    suite, wiener, seen = load_suite(folder), load_enhancer("wiener"), []
    report = evaluate(wiener, suite, pool=pool, progress=lambda *counts: seen.append(counts))
    for row, before, clip in zip(report.files, report.unprocessed.files, map(suite.load, "abc"), strict=True):
        cleaned = enhance_array(wiener, clip.noisy, 16_000)
        assert row == pytest.approx({"id": clip.id, **score_pair(clip.clean, cleaned)}, abs=1e-5)
        assert before == pytest.approx({"id": clip.id, **score_pair(clip.clean, clip.noisy)}, abs=1e-5)
    assert report.mean["pesq"] == pytest.approx(np.mean(report.column("pesq")))
    assert seen == sorted(seen) and seen[-1] == (3, 3)
    assert (
        report.complete and report.efficiency.real_time_factor > 0 and report.efficiency.peak_memory_mb > 20
    )
    assert "core" in report.efficiency.hardware


def test_improvement_is_taken_file_by_file(folder, outputs, pool):
    report = evaluate(outputs, load_suite(folder), metrics=["si_sdri"], pool=pool)
    before = [score_pair(c.clean, c.noisy, QUICK)["si_sdr"] for c in map(load_suite(folder).load, "abc")]
    assert report.column("si_sdri") == pytest.approx([100 - value for value in before])
    assert report.unprocessed.mean == {"si_sdri": 0}
    assert (report.system.source, report.efficiency) == ("audio", None)


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda root: rewrite(root / "clean/b.flac", lambda audio: audio * 0), "silent"),
        (lambda root: rewrite(root / "noisy/b.flac", lambda audio: audio[:16_000]), "lasts 1.00 s"),
        (
            lambda root: [rewrite(p, lambda audio: audio[9000:12_000]) for p in root.glob("*/b.flac")],
            "too short",
        ),
        (lambda root: (root / "clean/b.flac").write_text("notes"), "b.flac"),
    ],
)
def test_a_bad_reference_is_left_out_for_every_system(folder, outputs, pool, spoil, reason):
    spoil(folder)
    systems = [(outputs, None), (load_enhancer("noisy"), None)]
    for report in evaluate_all(systems, load_suite(folder), metrics=["pesq"], pool=pool):
        assert report.column("id") == report.unprocessed.column("id") == ["a", "c"]
        assert list(report.left_out) == ["b"] and reason in report.left_out["b"]


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (partial(rewrite, change=lambda audio: audio * 0), "silent"),
        (partial(rewrite, change=lambda audio: audio * np.nan), "NaN"),
        (partial(rewrite, change=lambda audio: audio[:16_000]), "lasts 1.00 s"),
        (lambda path: path.write_text("notes"), "b.flac"),
    ],
)
def test_a_bad_output_takes_the_floor_and_stays_in_the_mean(folder, outputs, pool, spoil, reason):
    spoil(outputs / "b.flac")
    report = evaluate(outputs, load_suite(folder), metrics=QUICK, pool=pool)
    assert report.mean == {"si_sdr": (100 - 50 + 100) / 3, "ssnr": (35 - 10 + 35) / 3}
    assert list(report.floored) == ["b"] and reason in report.floored["b"]


def test_a_model_that_gives_nan_takes_the_floor(folder, pool, enhancer_of):
    report = evaluate(
        enhancer_of(lambda audio, *_: audio * np.nan), load_suite(folder), metrics=QUICK, pool=pool
    )
    assert (report.mean, len(report.floored)) == ({"si_sdr": -50, "ssnr": -10}, 3)


def test_a_crash_costs_one_file(folder, outputs, pool):
    suite = load_suite(folder)
    fatal = (suite.load("a").noisy, suite.load("b").clean)
    crashing = WatchedPool(pool, lambda audio: any(np.array_equal(audio, each) for each in fatal))
    report = evaluate(outputs, suite, metrics=["si_sdr"], pool=crashing)
    assert report.files == [{"id": "b", "si_sdr": -50}, {"id": "c", "si_sdr": 100}]
    assert "crashed" in report.left_out["a"] and "crashed" in report.floored["b"]


def test_a_suite_with_nothing_to_score_says_why(folder, outputs, pool):
    rewrite(folder / "clean/a.flac", lambda audio: audio * 0)
    with pytest.raises(UnhissError, match=r"no file .* can be scored; a: the reference is silent"):
        evaluate(outputs, load_suite(folder).first(1), pool=pool)


def test_a_sampler_repeats_for_a_seed_and_the_report_says_what_was_run(folder, pool, enhancer_of):
    sampler = enhancer_of(sample, default_steps=4)
    sampler.weights_sha256 = "ab" * 32
    score = partial(evaluate, sampler, metrics=QUICK, pool=pool)
    first, again, other = (score(load_suite(folder), seed=seed) for seed in (7, 7, 8))
    assert first.files == again.files != other.files
    assert score(load_suite(folder).first(1), seed=7).files == first.files[:1]
    assert (first.system.seed, first.system.steps, first.system.weights_sha256) == (7, 4, "ab" * 32)
    assert (first.scorer_version, first.data_sha256) == (SCORER_VERSION, other.data_sha256)
    rewrite(folder / "noisy/a.flac", lambda audio: audio)
    assert score(load_suite(folder)).data_sha256 == first.data_sha256
    rewrite(folder / "noisy/a.flac", lambda audio: audio / 2)
    assert score(load_suite(folder)).data_sha256 != first.data_sha256


def stop_at(limit):
    def progress(done, _):
        if done >= limit:
            raise KeyboardInterrupt

    return progress


def test_a_run_resumes_where_it_stopped(folder, pool, enhancer_of, monkeypatch, tmp_path):
    monkeypatch.setattr(run, "_BATCH_SAMPLES_PER_WORKER", 1)
    sampler = enhancer_of(sample, default_steps=4)
    score = partial(evaluate_all, [(sampler, 1), (sampler, 2)], load_suite(folder), metrics=QUICK)
    with pytest.raises(KeyboardInterrupt):
        score(pool=WatchedPool(pool), resume=True, progress=stop_at(4))
    for journal in (tmp_path / "home/scores").iterdir():
        with journal.open("a") as file:
            file.write('\n{"key": "cut sho')
    watched = WatchedPool(pool)
    resumed = score(pool=watched, resume=True)
    assert watched.tasks < 3
    assert [report.files for report in resumed] == [report.files for report in score(pool=pool)]
    assert len(list((tmp_path / "home/scores").iterdir())) == 1


def test_nothing_is_reused_once_the_model_or_the_audio_has_changed(folder, pool, enhancer_of, monkeypatch):
    monkeypatch.setattr(run, "_BATCH_SAMPLES_PER_WORKER", 1)
    score = partial(evaluate, metrics=QUICK, pool=WatchedPool(pool))
    with pytest.raises(KeyboardInterrupt):
        score(enhancer_of(lambda audio, *_: audio / 2), load_suite(folder), resume=True, progress=stop_at(2))
    rewrite(folder / "noisy/b.flac", lambda audio: audio / 3)
    changed = enhancer_of(lambda audio, *_: audio / 4)
    resumed, fresh = (score(changed, load_suite(folder), resume=resume) for resume in (True, False))
    assert (resumed.files, resumed.unprocessed) == (fresh.files, fresh.unprocessed)


def test_a_folder_without_references_gets_dnsmos(folder, pool):
    suite = load_suite(folder / "noisy").first(1)
    report = evaluate(folder / "clean", suite, pool=pool)
    assert tuple(report.mean) == DNSMOS_METRICS and not report.complete
    assert report.mean["dnsmos_bak"] > report.unprocessed.mean["dnsmos_bak"] + 1
    with pytest.raises(UnhissError, match="pesq cannot be measured without clean references"):
        evaluate(folder / "clean", suite, metrics=["pesq"], pool=pool)


@mock.patch.dict(os.environ)  # A local cluster sets its workers' thread limits in this process.
def test_a_dask_cluster_gives_identical_results(folder, pool):
    from distributed import LocalCluster

    score = partial(evaluate, load_enhancer("wiener"), load_suite(folder))
    cluster = LocalCluster(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None)
    with cluster, DaskPool(cluster.scheduler_address) as remote:
        there = score(pool=remote)
    assert there.model_dump(exclude={"efficiency"}) == score(pool=pool).model_dump(exclude={"efficiency"})


def test_timing_a_report_again_changes_its_speed_alone(folder):
    suite, enhancer = load_suite(str(folder)), load_enhancer("wiener")
    report = evaluate(enhancer, suite, metrics=QUICK)
    elsewhere = {"real_time_factor": 1e6, "files_per_second": 1e-6, "hardware": "another machine"}
    old = report.model_copy(update={"efficiency": report.efficiency.model_copy(update=elsewhere)})
    new = retimed(old, enhancer, suite)
    assert new.efficiency.hardware == report.efficiency.hardware
    assert 0 < new.efficiency.real_time_factor < 1e6 and new.efficiency.files_per_second > 1e-6
    speed = {"efficiency": set(elsewhere)}
    assert new.model_dump(exclude=speed) == report.model_dump(exclude=speed)
    with pytest.raises(UnhissError, match="of other weights"):
        retimed(old, load_enhancer("semsb"), suite)
