import shutil
import threading
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect, sync_playwright

from unhiss.enhancers.baselines import BASELINES
from unhiss.paths import shipped

PATIENCE_MS = 60_000
EXAMPLES = Path(__file__).parents[2] / "unhiss/web/examples"


@pytest.fixture(scope="module")
def small_catalogue(tmp_path_factory):
    """The real catalogue, in which only semsb has weights: tiny random ones, so that something samples."""
    import torch

    from unhiss.enhancers.checkpoint import TrainingRecord, save_checkpoint
    from unhiss.networks import ARCHITECTURES

    root = tmp_path_factory.mktemp("shipped")
    shutil.copytree(shipped("hub_configs"), root / "hub_configs")
    (root / "models/semsb").mkdir(parents=True)
    torch.manual_seed(0)
    kind = ARCHITECTURES["semsb"]
    network = kind(kind.config_type(width=8, blocks=1, states=2, head_size=4, steps=2))
    for parameter in network.parameters():
        parameter.data += 0.02 * torch.randn_like(parameter)
    save_checkpoint(root / "models/semsb/model.safetensors", network, TrainingRecord())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("unhiss.enhancers.catalogue.shipped", lambda relative: root / relative)
        yield root


@pytest.fixture(scope="module")
def address(small_catalogue):
    from unhiss.web.server import running

    with running("127.0.0.1") as page:
        yield page.local_url


@pytest.fixture(scope="module")
def browser():
    flags = [
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        "--disable-background-networking",
        "--no-proxy-server",
        "--host-resolver-rules=MAP another-computer.test 127.0.0.1",
    ]
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


@pytest.fixture(scope="module")
def context(browser):
    """Shared, so that the page's scripts are fetched once. Each tab is still a session of its own."""
    context = browser.new_context(viewport={"width": 1366, "height": 1100})
    context.set_default_timeout(PATIENCE_MS)
    return context


@pytest.fixture
def page(context, address):
    page, errors, requests = context.new_page(), [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address)
    expect(page.get_by_role("button", name="Clean it")).to_be_visible()
    yield page
    page.close()
    assert not errors
    assert {urlsplit(url).hostname for url in requests if url.startswith("http")} == {"127.0.0.1"}


@pytest.fixture
def runs(monkeypatch):
    """The model and steps of every run that the page makes."""
    from unhiss.web import visit

    seen, real = [], visit.enhance_array

    def recorded(enhancer, *arguments, steps):
        seen.append((enhancer.name, steps))
        return real(enhancer, *arguments, steps=steps)

    monkeypatch.setattr(visit, "enhance_array", recorded)
    return seen


@pytest.fixture
def held_wiener(monkeypatch):
    """Keeps the Wiener filter busy until this event is set."""
    go_on, real = threading.Event(), BASELINES["wiener"].__call__

    def held(*arguments, **settings):
        go_on.wait()
        return real(*arguments, **settings)

    monkeypatch.setattr(BASELINES["wiener"], "__call__", held)
    yield go_on
    go_on.set()


@pytest.fixture(scope="session")
def speech():
    """A clean and a noisy take of one synthetic sentence, at 16 kHz."""
    paths = (EXAMPLES / role / "synthetic-hiss.flac" for role in ("clean", "noisy"))
    return tuple(soundfile.read(path, dtype="float32")[0] for path in paths)


@pytest.fixture
def saved(tmp_path):
    def save(name, audio, rate=16_000, **options):
        soundfile.write(tmp_path / name, np.asarray(audio), rate, **options)
        return tmp_path / name

    return save
