import base64
import json

import numpy as np
import pytest

from unhiss.enhancers.catalogue import catalogue, load_enhancer
from unhiss.scoring.runner import evaluate
from unhiss.scoring.suites import BUNDLED_SUITE, load_suite
from unhiss.web import markup, storage
from unhiss.web.clips import Recipe, make_clip
from unhiss.web.models import first_choice
from unhiss.web.models_tab import describe
from unhiss.web.sources import take_in
from unhiss.web.spectrogram import loudest, spectrogram


@pytest.mark.parametrize("rate", [8000, 44_100, 192_000])
def test_a_tone_is_drawn_at_its_time_pitch_and_level(rate):
    time = np.arange(2 * rate) / rate
    tone = (np.sin(2 * np.pi * 3000 * time) * np.exp(-(((time - 1.5) / 0.03) ** 2))).astype(np.float32)
    trace = json.loads(spectrogram(tone / 10, rate, loudest(tone, rate), start=60).plot)["data"][0]
    shape = [int(size) for size in trace["z"]["shape"].split(",")]
    levels = np.frombuffer(base64.b64decode(trace["z"]["bdata"]), np.int8).reshape(shape)
    rows, columns = np.nonzero(levels == levels.max())
    assert levels.max() == -20
    assert trace["x0"] + columns.mean() * trace["dx"] == pytest.approx(61.5, abs=0.006)
    assert trace["y0"] + rows.mean() * trace["dy"] == pytest.approx(3, abs=0.06)


@pytest.mark.parametrize("audio", [[0.5], np.zeros(999), np.full((3200, 6), 0.9)])
def test_odd_clips_can_be_made_worse_and_drawn(saved, audio):
    with storage.visitor_storage():
        recipe = Recipe(noise="Brown", snr_db=-10, rt60=0.1, clipping_db=3)
        clip = make_clip(take_in(saved("a.wav", audio)), None, recipe)
        noisy, clean = clip.noisy.load(), clip.reference.load()
    assert noisy.shape == clean.shape == np.reshape(audio, (len(audio), -1)).shape
    assert np.abs(noisy).max() <= 1
    assert spectrogram(clip.main(noisy), 16_000, clip.top_power).type == "plotly"


@pytest.mark.parametrize(("seconds", "text"), [(4.24, "4.2 s"), (119.7, "2:00"), (3723, "1:02:03")])
def test_clock(seconds, text):
    assert markup.clock(seconds) == text


def test_the_page_starts_with_the_models_that_have_weights(small_catalogue):
    assert first_choice() == ["semsb"]


def test_the_models_tab_shows_only_scores_of_the_installed_weights(small_catalogue):
    entries = list(catalogue().values())
    report = evaluate(load_enhancer("semsb"), load_suite(BUNDLED_SUITE), metrics=["si_sdr"])
    shown = describe(entries, [report])
    assert f"<td>{report.mean['si_sdr']:.2f}</td>" in shown
    assert "Its weights are not installed here" in shown
    older = report.model_copy(
        update={"system": report.system.model_copy(update={"weights_sha256": "0" * 64})}
    )
    assert "No scores have been recorded" in describe(entries, [older])
