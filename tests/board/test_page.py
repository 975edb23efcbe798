"""The tab in Chromium, and its API."""

import csv
import json
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import pytest
from gradio_client import Client, handle_file

from tests.board.helpers import add_entry, audio_zip, wait_until
from tests.enhancers.loopback_hub import TOKEN
from unhiss.board.store import entries
from unhiss.cli import main

ROOT = Path(__file__).parents[2]
MARKUP = "<img src=x onerror=alert(1)><b>$$b$$</b>"


@pytest.fixture
def address(suite):
    from unhiss.web.server import running

    with running("127.0.0.1") as page:
        yield page.local_url


@pytest.fixture
def page():
    from playwright.sync_api import expect, sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not on PATH")
    expect.set_options(timeout=120_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        opened = browser.new_page(viewport={"width": 1500, "height": 1300})
        opened.set_default_timeout(120_000)
        yield opened
        browser.close()


def open_tab(page, address):
    page.goto(address)
    page.get_by_role("tab", name="Leaderboard").click()


def column(page, index):
    return page.locator(f"#board-table [data-row][data-col='{index}']")


def test_a_checkpoint_goes_from_upload_to_its_row(suite, make_checkpoint, page, tmp_path):
    from playwright.sync_api import expect

    checkpoint = make_checkpoint()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, ROOT / "app.py", "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as app:
        try:
            open_tab(page, app.stdout.readline().split()[-1])
            (worker,) = wait_until(
                lambda: [each for each in psutil.Process(app.pid).children() if "worker" in each.cmdline()]
            )
            wait_until(lambda: worker.nice() == 19)
            # On a busy machine, the lowest priority would make this test crawl.
            with suppress(psutil.AccessDenied):
                worker.nice(0)
            page.get_by_role("tab", name="Submit").click()
            page.locator("#entry-file input[type=file]").set_input_files(checkpoint)
            expect(page.locator("#entry-file")).to_contain_text("KB")
            page.get_by_role("button", name="Submit entry").click()
            expect(page.locator("#entry-status")).to_contain_text("Refused: an entry needs a name")
            page.get_by_label("Entry name").fill("Tiny")
            page.get_by_role("button", name="Submit entry").click()
            expect(page.locator("#entry-status")).to_contain_text("Folder private: ")
            expect(page.locator("#entry-status")).to_contain_text("done: PESQ")
            expect(column(page, 1)).to_contain_text(["Tiny"])
            shown = [float(column(page, index).inner_text().split()[0]) for index in range(2, 10)]
            expect(column(page, 11)).to_contain_text(["model run"])
            assert main(["board", "--json", str(tmp_path / "rows.json")]) == 0
            page.get_by_role("button", name="Withdraw").click()
            expect(page.locator("#entry-status")).to_contain_text("Withdrew “Tiny”")
            expect(column(page, 1)).to_have_count(0)
        finally:
            app.send_signal(signal.SIGTERM)
    assert not worker.is_running()
    evaluation = [
        ROOT / "eval/run.py",
        "--model",
        checkpoint,
        "--data",
        suite,
        "--json",
        tmp_path / "report.json",
    ]
    subprocess.run([sys.executable, *evaluation], check=True)
    report, (row,) = (json.loads((tmp_path / name).read_text()) for name in ("report.json", "rows.json"))
    assert row["mean"] == pytest.approx(report["mean"], abs=1e-4)
    assert shown == pytest.approx(list(report["mean"].values()), abs=0.0051)
    assert row["system"]["weights_sha256"] == report["system"]["weights_sha256"]


def test_sorting_searching_opening_and_exporting_keep_names_as_text(board, address, page):
    from playwright.sync_api import expect

    for name, gain in ((MARKUP, 1.5), ("=1+1", 0.1), ("Plain", 100)):
        add_entry(board, name, scores=[[0], [0], [0], [gain], [0], [0], [0], [0]])
    entries.set_notice(board.database, board.rankings()[0].id, "the Hub cannot be reached")
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    open_tab(page, address)
    expect(column(page, 1)).to_contain_text(["Plain", MARKUP, "=1+1"])
    expect(page.locator("#board-notice")).to_contain_text("the Hub cannot be reached")
    expect(page.locator("#board-cost")).to_contain_text(MARKUP)

    heading = page.locator("#board-table th", has_text="SI-SDR").last
    heading.hover()
    heading.locator(".cell-menu-button").click()
    page.get_by_role("menuitem", name="Sort ascending").click()
    expect(column(page, 5)).to_contain_text(["8.10 ±0.01", "9.50 ±0.01", "108.00 ±0.01"])
    column(page, 1).first.click()
    expect(page.locator("#board-entry h3")).to_have_text("=1+1")
    page.locator("#board-table").get_by_placeholder("Search").fill("onerror")
    expect(column(page, 1)).to_have_count(1)
    column(page, 1).click()
    expect(page.locator("#board-entry h3")).to_have_text(MARKUP)
    expect(page.locator("#board-groups")).to_contain_text(MARKUP)
    expect(page.locator("#board-conditions")).to_contain_text("road")

    page.get_by_role("tab", name="Compare two").click()
    expect(page.locator("#board-comparison")).to_contain_text("+98.50")
    page.get_by_role("tab", name="Reported in papers").click()
    expect(page.locator("#board-published")).to_contain_text("3.5305")
    with page.expect_download() as download:
        page.get_by_role("button", name="Export CSV").click()
    rows = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert [row["name"] for row in rows] == ["Plain", MARKUP, "'=1+1"]
    assert not [url for url in requested if url.endswith("/x")]


def test_the_command_reaches_a_hosted_board_that_keeps_its_references(address, board, suite, capsys):
    path = audio_zip(suite)
    assert (
        main(["submit", str(path), "--name", "<Far> away", "--trained-on", "nothing", "--url", address]) == 0
    )
    token = capsys.readouterr().out.split()[-1]
    assert main(["submit", str(path), "--name", "Again", "--url", address]) == 1
    assert capsys.readouterr().err == "unhiss: this audio is already on the board, as “<Far> away”\n"
    assert main(["submit", "--status", token, "--url", address]) == 0
    assert "number 1 in the queue" in capsys.readouterr().out
    assert main(["submit", "--withdraw", token, "--url", address]) == 0
    assert main(["submit", "--withdraw", token, "--url", address]) == 1

    client = Client(address, verbose=False, analytics_enabled=False)
    receipt = client.predict(handle_file(path), "By the API", api_name="/submit")
    assert board.entries(id=receipt["id"])[0].name == "By the API"
    for secret in (suite / "clean/take0.wav", board.database.file):
        assert httpx.get(f"{address}gradio_api/file={secret}").status_code == 403
    assert str(suite) not in httpx.get(f"{address}config").text


def test_a_space_needs_a_login_and_limits_each_account(hub, suite, monkeypatch, request, capsys):
    monkeypatch.setenv("UNHISS_DAILY_SUBMISSIONS", "1")
    address = request.getfixturevalue("address")
    monkeypatch.setenv("SYSTEM", "spaces")
    for token, login, status, said in [
        (TOKEN, [], 1, "needs a Hugging Face login"),
        ("hf_wrong", ["--login"], 1, "401"),
        (TOKEN, ["--login"], 0, "Submitted"),
        (TOKEN, ["--login"], 1, "limit of 1 submissions"),
    ]:
        monkeypatch.setenv("HF_TOKEN", token)
        assert main(["submit", str(audio_zip(suite)), "--name", "Mine", "--url", address, *login]) == status
        assert said in "".join(capsys.readouterr())
