"""Serving the page."""

import os
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import gradio as gr

from unhiss.board.beside import worker_beside
from unhiss.board.service import open_board
from unhiss.paths import home
from unhiss.termination import interrupted_by_sigterm
from unhiss.web.events import audio_warnings_shown
from unhiss.web.leaderboard.tab import private_paths
from unhiss.web.models import warm_up
from unhiss.web.page import build_page
from unhiss.web.storage import MAX_UPLOAD_MB, visitor_storage

MAX_QUEUE = 64
# A font that Gradio serves itself, so that the browser contacts nobody else.
_THEME = gr.themes.Default(
    primary_hue="indigo",
    neutral_hue="zinc",
    font=[gr.themes.LocalFont("IBM Plex Sans", weights=(400, 700)), "system-ui", "sans-serif"],
)
_STATIC = Path(__file__).parent / "static"


@contextmanager
def running(host: str | None = None, port: int | None = None) -> Iterator[gr.Blocks]:
    """The page, served while the block runs. With no host or port, Gradio's variables or loopback apply."""
    # Gradio would otherwise tabulate all its past events in pandas after each one, for a page that is off.
    os.environ.setdefault("GRADIO_ANALYTICS_CACHE_FREQUENCY", str(sys.maxsize))
    with visitor_storage(), audio_warnings_shown(), open_board() as board:
        page = build_page(board).queue(max_size=MAX_QUEUE, api_open=False)
        page.launch(
            server_name=host,
            server_port=port,
            prevent_thread_lock=True,
            quiet=True,
            max_file_size=f"{MAX_UPLOAD_MB}mb",
            blocked_paths=[str(home()), *private_paths(board)],
            theme=_THEME,
            css_paths=_STATIC / "page.css",
            head=f"<script>{(_STATIC / 'page.js').read_text(encoding='utf-8')}</script>",
            footer_links=["api", "settings"],
            ssr_mode=False,
            run_history=False,
            enable_monitoring=False,
        )
        try:
            yield page
        finally:
            page.close(verbose=False)


@interrupted_by_sigterm()  # A container is stopped that way, and visitors' audio must be deleted then too.
def serve(host: str | None = None, port: int | None = None) -> None:
    """Serves the page until the process is interrupted or terminated."""
    with (
        suppress(KeyboardInterrupt),
        # Left last, as it waits for the warm-up: a thread that is inside torch when Python ends aborts it.
        ThreadPoolExecutor(1) as background,
        running(host, port) as page,
        worker_beside(),
    ):
        background.submit(warm_up)
        print(f"unhiss is running at {page.local_url}", flush=True)
        while page.is_running:  # Gradio's own wait would swallow the interrupt.
            time.sleep(0.1)
