"""Serving the page."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import gradio as gr

from unhiss.paths import home
from unhiss.web.models import warm_up
from unhiss.web.page import build_page
from unhiss.web.storage import MAX_UPLOAD_MB, visitor_storage

MAX_QUEUE = 64
_STATIC = Path(__file__).parent / "static"


@contextmanager
def running(host: str | None = None, port: int | None = None) -> Iterator[gr.Blocks]:
    """The page, served while the block runs. With no host or port, Gradio's variables or loopback apply."""
    with visitor_storage():
        page = build_page().queue(max_size=MAX_QUEUE, api_open=False)
        page.launch(
            server_name=host,
            server_port=port,
            prevent_thread_lock=True,
            quiet=True,
            max_file_size=f"{MAX_UPLOAD_MB}mb",
            blocked_paths=[str(home())],
            theme=gr.themes.Default(primary_hue="indigo", neutral_hue="zinc"),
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


def serve(host: str | None = None, port: int | None = None) -> None:
    """Serves the page until the process is interrupted or terminated."""
    # A container is stopped by SIGTERM, and visitors' audio must be deleted then too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with running(host, port) as page:
        threading.Thread(target=warm_up, daemon=True).start()
        print(f"unhiss is running at {page.local_url}", flush=True)
        page.block_thread()
