"""Takes docs/demo.png from the real page, with the models that it starts with. Needs Chromium on PATH."""

import io
import shutil
from pathlib import Path

from PIL import Image
from playwright.sync_api import expect, sync_playwright

from unhiss.web.models import first_choice, warm_up
from unhiss.web.server import running


def main() -> None:
    warm_up()
    with running("127.0.0.1") as app, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1500, "height": 1100})
        page.goto(app.local_url)
        page.get_by_role("button", name="Hiss").click()
        expect(page.locator("#card-input .js-plotly-plot")).to_be_visible(timeout=60_000)
        page.get_by_role("button", name="Clean it").click()
        expect(page.locator("dl.scores")).to_have_count(1 + len(first_choice()), timeout=60_000)
        box = page.locator("#compare").bounding_box()
        area = {"x": 0, "y": 0, "width": 1500, "height": box["y"] + box["height"] + 12}
        picture = Image.open(io.BytesIO(page.screenshot(full_page=True, clip=area)))
    # A palette makes the file much smaller.
    picture.quantize(256, Image.Quantize.MAXCOVERAGE).save(
        Path(__file__).with_name("demo.png"), optimize=True
    )


if __name__ == "__main__":
    main()
