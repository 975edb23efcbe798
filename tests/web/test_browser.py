import io
import re
import threading
import time

import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect

import unhiss
from unhiss.enhancers.baselines import BASELINES
from unhiss.scoring.metrics import score_pair
from unhiss.web import storage, visit

PATIENCE_SECONDS = 60


def upload(page, path):
    page.locator("#upload input[type=file]").set_input_files(path)


def clean_with(page, *titles):
    expect(page.locator("#card-input audio")).to_be_attached()
    boxes = page.locator("#models")
    for title in {text.strip() for text in boxes.locator("label:has(:checked)").all_inner_texts()} ^ {
        *titles
    }:
        boxes.get_by_label(title, exact=True).click()
    page.get_by_role("button", name="Clean it").click()


def downloaded(page, card):
    with page.expect_download() as download:
        page.locator(f"#{card} a.download").click()
    return soundfile.read(download.value.path(), dtype="float32")[0], download.value.suggested_filename


def playing(page, card, beyond=0):
    """Waits until the card is playing past a point, and says how far it has come."""
    check = "([card, beyond]) => { const audio = document.querySelector(`#card-${card} audio`);"
    check += "return audio && !audio.paused && audio.currentTime > beyond && audio.currentTime }"
    return page.wait_for_function(check, arg=[card, beyond]).json_value()


def after_new_audio(page, card, action):
    player = page.locator(f"#card-{card} audio")
    before = player.get_attribute("src")
    action()
    expect(player).not_to_have_attribute("src", before)


def test_upload_compare_download_and_dnsmos(page, saved, speech):
    noisy = np.stack([speech[1], -speech[1]], axis=1)
    upload(page, saved("<b>café #1.aiff", noisy, subtype="PCM_24"))
    clean_with(page, "MaTSE", "Wiener filter")
    expect(page.locator("#card-matse")).to_contain_text("weights of matse are missing")
    expect(page.locator("#card-wiener")).to_contain_text(re.compile(r"took \d+\.\d\d s"))
    audio, name = downloaded(page, "card-wiener")
    assert name.endswith("café #1-wiener.wav") or name.endswith("café 1-wiener.wav")
    np.testing.assert_allclose(audio, unhiss.enhance(noisy, 16_000, "wiener"), atol=1e-6)
    expect(page.locator("#card-wiener .scores")).to_contain_text(re.compile(r"DNSMOS OVRL\s*\d\.\d\d \+"))
    # Chromium cannot play AIFF, so this is our decoded copy.
    page.keyboard.press("1")
    assert playing(page, "input")


def test_a_bad_file_gets_its_reason_and_the_page_goes_on(page, tmp_path, saved, speech):
    page.get_by_role("button", name="Clean it").click()
    expect(page.locator("#notice")).to_contain_text("First upload a recording")
    (tmp_path / "notes.wav").write_text("Call the plumber. " * 100)
    upload(page, tmp_path / "notes.wav")
    expect(page.locator("#notice")).to_contain_text("notes.wav is not audio")
    whole = saved("cut.flac", speech[1]).read_bytes()
    (tmp_path / "cut.flac").write_bytes(whole[: len(whole) // 2])
    upload(page, tmp_path / "cut.flac")
    expect(page.get_by_text("cut.flac may be damaged")).to_be_visible()
    page.locator("#upload").get_by_label("Clear").click()
    expect(page.get_by_text("Bring a noisy recording")).to_be_visible()
    upload(page, saved("one sample.wav", [0.25]))
    page.get_by_role("button", name="Add a model from the Hub").click()
    page.get_by_label("Hub id").fill("<img src=x onerror=alert(1)>")
    clean_with(page, "Wiener filter")
    assert len(downloaded(page, "card-wiener")[0]) == 1
    expect(page.locator("#card-hub h3")).to_have_text("<img src=x onerror=alert(1)>")
    expect(page.locator("#card-hub .problem")).to_contain_text("is not a Hub id")
    assert page.locator("#results img").count() == 0


def test_record_through_the_microphone(page):
    page.get_by_role("tab", name="Record").click()
    expect(page.locator(".needs-https")).to_be_hidden()
    page.locator("button.record-button").click()
    expect(page.locator("#sources")).to_contain_text("0:02")
    page.locator("button.stop-button").click()
    clean_with(page, "Wiener filter")
    recorded, cleaned = downloaded(page, "card-input")[0], downloaded(page, "card-wiener")[0]
    assert recorded.any()
    assert recorded.shape == cleaned.shape


def test_plain_http_explains_the_missing_microphone(context, address):
    page = context.new_page()
    page.goto(address.replace("127.0.0.1", "another-computer.test"))
    page.get_by_role("tab", name="Record").click()
    expect(page.get_by_text("offers no microphone here")).to_be_visible()
    page.close()


def test_a_slider_costs_one_run_of_its_own_model_with_the_final_value(page, runs, speech):
    page.get_by_role("button", name="Hiss").click()
    clean_with(page, "SE-MSB", "Wiener filter")
    expect(page.locator("#card-wiener dl.scores")).to_be_visible()
    assert page.locator("#card-wiener input[type=range]").count() == 0
    slider, number = (
        page.get_by_label(f"{kind} for SE-MSB steps") for kind in ("range slider", "number input")
    )
    expect(number).to_have_value("2")

    box = slider.bounding_box()
    page.mouse.move(box["x"] + 5, box["y"] + box["height"] / 2)
    page.mouse.down()
    for fraction in (0.5, 0.1):
        page.mouse.move(box["x"] + fraction * box["width"], box["y"] + box["height"] / 2, steps=4)
        page.wait_for_timeout(700)
    page.mouse.up()
    dragged = int(number.input_value())
    expect(page.locator("#card-semsb .card-head")).to_contain_text(f"{dragged} steps")
    number.select_text()
    page.keyboard.type("12")
    expect(page.locator("#card-semsb .card-head")).to_contain_text("12 steps")
    slider.press("ArrowLeft")
    expect(page.locator("#card-semsb .card-head")).to_contain_text("11 steps")
    after_new_audio(page, "semsb", lambda: page.get_by_label("number input for Strength").fill("0.5"))

    assert runs == [("semsb", None), ("wiener", None), ("semsb", dragged), ("semsb", 12), ("semsb", 11)]
    expected = unhiss.enhance(speech[1], 16_000, "semsb", steps=11, strength=0.5)
    np.testing.assert_allclose(downloaded(page, "card-semsb")[0], expected, atol=1e-4)


def test_switching_keeps_the_place_and_plots_share_scale_and_zoom(page, saved, speech, runs):
    noisy = np.tile(speech[1], 8)[: 30 * 16_000]
    upload(page, saved("talk.flac", noisy))
    clean_with(page, "Wiener filter")
    expect(page.locator("#cards .js-plotly-plot")).to_have_count(2)
    plot = page.locator("#card-input .nsewdrag").bounding_box()
    middle = plot["y"] + plot["height"] / 2

    page.mouse.move(plot["x"] + 0.3 * plot["width"], middle, steps=3)
    expect(page.locator("#card-input .hovertext")).to_be_visible()
    page.mouse.down()
    page.mouse.up()
    reached = playing(page, "input")
    assert reached > 8
    page.keyboard.press("2")
    page.wait_for_function("document.querySelector('#card-input audio').paused")
    assert playing(page, "wiener") >= reached
    after_new_audio(page, "wiener", page.get_by_label("what was removed").check)
    assert playing(page, "wiener") >= reached
    page.keyboard.press("2")
    removed = noisy - unhiss.enhance(noisy, 16_000, "wiener")
    np.testing.assert_allclose(downloaded(page, "card-wiener")[0], removed, atol=1e-4)
    assert runs == [("wiener", None)]

    page.mouse.move(plot["x"] + 0.5 * plot["width"], middle)
    page.mouse.down()
    page.mouse.move(plot["x"] + 0.75 * plot["width"], middle, steps=4)
    page.mouse.up()
    both = "[...document.querySelectorAll('#cards .js-plotly-plot')]"
    zoomed = f"{both}.filter(plot => Math.abs(plot.layout.xaxis.range[0] - 15) < 1).length == 2"
    page.wait_for_function(zoomed)
    after_new_audio(page, "wiener", page.get_by_label("what was removed").uncheck)
    page.wait_for_function(zoomed)
    assert page.evaluate(f"{both}.map(plot => [plot.data[0].zmin, plot.data[0].zmax])") == [[-80, 0]] * 2


def test_results_that_arrive_while_the_browser_is_busy_all_show(page, held_wiener):
    page.get_by_role("button", name="Hiss").click()
    clean_with(page, "Wiener filter", "logMMSE", "Unprocessed")
    expect(page.locator("#card-wiener")).to_contain_text("Cleaning")
    expect(page.locator("#card-logmmse")).to_contain_text("Waiting")
    threading.Timer(0.3, held_wiener.set).start()
    page.evaluate("() => { for (const end = Date.now() + 1500; Date.now() < end; ); }")
    expect(page.locator("#cards .js-plotly-plot")).to_have_count(5)


def test_make_it_worse_scores_against_the_clean_clip(page, speech):
    page.get_by_role("button", name="Clean, to make worse").click()
    page.get_by_role("button", name="Make it worse").click()
    after_new_audio(page, "input", page.get_by_label("Pink").check)
    after_new_audio(page, "input", lambda: page.get_by_label("number input for SNR").fill("10"))
    clean_with(page, "logMMSE")
    expect(page.locator("#card-logmmse dl.scores")).to_be_visible()
    assert float(page.locator("#card-input .scores b").last.inner_text()) == pytest.approx(10, abs=0.2)
    shown = [float(text) for text in page.locator("#card-logmmse .scores b").all_inner_texts()]
    expected = score_pair(speech[0], downloaded(page, "card-logmmse")[0], visit.REFERENCE_METRICS)
    assert shown == pytest.approx(list(expected.values()), abs=0.02)


def test_an_uploaded_reference_must_match(page, saved, speech):
    upload(page, saved("noisy.wav", speech[1]))
    expect(page.locator("#card-input audio")).to_be_attached()
    page.get_by_role("button", name="Score against a clean reference").click()
    page.locator("#reference input[type=file]").set_input_files(saved("other.wav", speech[0][:9000]))
    expect(page.locator("#notice")).to_contain_text("must be the same speech")
    page.locator("#reference").get_by_label("Clear").click()
    page.locator("#reference input[type=file]").set_input_files(saved("clean.mp3", speech[0]))
    expect(page.locator("#card-reference audio")).to_be_attached()
    clean_with(page, "Wiener filter")
    expect(page.locator("#card-wiener .scores")).to_contain_text("PESQ")


def test_a_long_file_is_compared_on_an_excerpt_then_cleaned_whole(page, saved, speech, monkeypatch):
    noisy = np.resize(speech[1], 70 * 16_000)
    upload(page, saved("interview.flac", noisy))
    after_new_audio(page, "input", lambda: page.get_by_label("number input for Excerpt starts").fill("41"))
    clean_with(page, "Wiener filter")
    np.testing.assert_array_equal(downloaded(page, "card-input")[0], noisy[41 * 16_000 : 51 * 16_000])
    expect(page.locator("#card-wiener audio")).to_be_attached()

    wiener, calls, go_on = BASELINES["wiener"], [], threading.Event()
    real = wiener.__call__

    def held_at_third_chunk(*arguments, **settings):
        calls.append(threading.current_thread())
        assert len(calls) < 3 or go_on.wait(PATIENCE_SECONDS)
        return real(*arguments, **settings)

    monkeypatch.setattr(wiener, "__call__", held_at_third_chunk)
    monkeypatch.setattr(wiener, "chunk_seconds", 8)
    panel = page.locator("#whole-file")
    panel.get_by_role("button", name="Clean the whole file").click()
    expect(panel).to_contain_text(re.compile(r"1\d\.\d s of 1:10"))
    panel.get_by_role("button", name="Cancel").click()
    expect(panel).to_contain_text("Cancelled")
    go_on.set()
    calls[0].join(PATIENCE_SECONDS)
    assert len(calls) == 3

    panel.get_by_role("button", name="Clean the whole file").click()
    audio, name = downloaded(page, "whole-file")
    assert name == "interview-clean.flac"
    np.testing.assert_allclose(audio, unhiss.enhance(noisy, 16_000, "wiener"), atol=1e-4)


def test_leaving_stops_the_whole_file(page, saved, monkeypatch):
    threads = []

    def slow(enhancer, audio, **_):
        threads.append(threading.current_thread())
        time.sleep(0.2)
        return audio

    monkeypatch.setattr(BASELINES["wiener"], "__call__", slow)
    monkeypatch.setattr(BASELINES["wiener"], "chunk_seconds", 0.1)
    upload(page, saved("long.flac", np.full(100 * 8000, 0.1), 8000))
    page.get_by_label("Model for the whole file").click()
    page.get_by_role("option", name="Wiener filter").click()
    page.get_by_role("button", name="Clean the whole file").click()
    expect(page.locator("#whole-file progress")).to_be_visible()
    page.close()
    threads[0].join(PATIENCE_SECONDS)
    assert not threads[0].is_alive()


def test_audio_is_deleted_when_its_time_is_up(page, monkeypatch):
    page.get_by_role("button", name="Hiss").click()
    link = page.locator("#card-input audio").evaluate("audio => audio.src")
    root = storage.new_folder().parent
    storage.sweep(root)
    assert len(soundfile.read(io.BytesIO(page.request.get(link).body()))[0])
    monkeypatch.setattr(storage, "KEEP_MINUTES", 0)
    storage.sweep(root)
    assert not list(root.iterdir())
    assert not page.request.get(link).ok
    page.get_by_role("button", name="Clean it").click()
    expect(page.locator("#notice")).to_contain_text("was deleted after 60 minutes")


@pytest.mark.on_demand
def test_eight_browsers_at_once(browser, address, saved, speech, held_wiener):
    pages = [browser.new_context().new_page() for _ in range(8)]
    takes = [np.roll(speech[1], 1000 * number) for number in range(8)]
    for page, take in zip(pages, takes, strict=True):
        page.set_default_timeout(1000 * PATIENCE_SECONDS)
        page.goto(address)
        upload(page, saved("same name.wav", take))
        clean_with(page, "Wiener filter")
        expect(page.locator("#card-wiener .card-head")).to_contain_text(re.compile("Waiting|Cleaning"))
    pages[-1].keyboard.press("1")
    assert playing(pages[-1], "input")
    held_wiener.set()
    for page, take in zip(pages, takes, strict=True):
        cleaned = downloaded(page, "card-wiener")[0]
        np.testing.assert_allclose(cleaned, unhiss.enhance(take, 16_000, "wiener"), atol=1e-4)
        page.context.close()


def test_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    page.get_by_role("button", name="Hiss").click()
    clean_with(page, "SE-MSB")
    expect(page.locator("#card-semsb dl.scores")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    for part in page.locator("#cards audio, #cards .main-svg, #cards a, #cards input").all():
        box = part.bounding_box()
        assert 0 <= box["x"] < box["x"] + box["width"] <= 360
