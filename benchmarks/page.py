"""Times the page in a real browser, from the click to the last plot, on 10 s. Needs Chromium on PATH."""

import shutil
import statistics
import tempfile
from functools import partial
from pathlib import Path

from playwright.sync_api import Page as Tab
from playwright.sync_api import sync_playwright

from unhiss.bench.clock import best_of
from unhiss.bench.inside import enhancing
from unhiss.bench.interfaces import Page
from unhiss.bench.recordings import Case, Recordings
from unhiss.web.models import first_choice

CLIP = Case(10)
# Ends with the first frame after the last spectrogram is in the page.
CLICK_AND_WAIT = """plots => new Promise(done => {
    const began = performance.now();
    const look = () => document.querySelectorAll('.card .heatmaplayer image').length >= plots
        ? requestAnimationFrame(() => done((performance.now() - began) / 1000))
        : setTimeout(look, 5);
    [...document.querySelectorAll('button')].find(button => button.innerText == 'Clean it').click();
    look();
})"""


def click_to_last_plot(tab: Tab, address: str, file: Path) -> float:
    tab.goto(address)
    tab.locator("#upload input[type=file]").set_input_files(file)
    tab.locator("#card-input .heatmaplayer image").wait_for(state="attached")
    tab.wait_for_timeout(1000)  # a visitor's hand on its way to the button
    seconds = tab.evaluate(CLICK_AND_WAIT, 1 + len(first_choice()))
    tab.locator("dl.scores").nth(len(first_choice())).wait_for()
    return float(seconds)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        recordings = Recordings(Path(scratch))
        own = sum(best_of(partial(enhancing, model, recordings, CLIP), 10) for model in first_choice())
        with Page("amusepp", recordings) as server:
            tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            first, *later = (
                click_to_last_plot(tab, server.address, recordings.file(CLIP)) for _ in range(10)
            )
    print(f"The models alone take {own:.2f} s, so the target is {1.3 * own + 0.5:.2f} s.")
    print(f"The page takes {first:.2f} s at first, then a median of {statistics.median(later):.2f} s.")


if __name__ == "__main__":
    main()
