"""Gradio's Blocks, mended so that no update from a generator is lost or repeated."""

import gradio as gr
from gradio.blocks import BlockFunction


class Page(gr.Blocks):
    def handle_streaming_diffs(
        self,
        block_fn: BlockFunction,
        data: list,
        session_hash: str | None,
        run: str | None,
        final: bool,
        simple_format: bool = False,
    ) -> list:
        """Sends each yield of the page's own generators whole, and once.

        Gradio sends a yield as edits to the one before, and the browser makes them in place even when it
        has not yet shown that one, so a busy browser loses plots. Gradio also ends by sending the last
        yield again, over whatever another event has shown since.
        """
        if block_fn.api_visibility != "private" or session_hash is None or run is None:
            return super().handle_streaming_diffs(block_fn, data, session_hash, run, final, simple_format)
        is_first = run not in self.pending_diff_streams[session_hash]
        data = super().handle_streaming_diffs(block_fn, data, session_hash, run, final, simple_format=True)
        if final:
            return [gr.skip() for _ in data]
        return data if is_first or simple_format else [[("replace", [], value)] for value in data]
