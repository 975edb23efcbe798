"""Cleaning a whole recording with one model: the panel for long files, and the API."""

import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextvars import copy_context
from pathlib import Path
from typing import Any

import gradio as gr

from unhiss import DEFAULT_MODEL
from unhiss.enhancers.batch import Progress, enhance_file
from unhiss.enhancers.catalogue import load_visitor_enhancer
from unhiss.errors import UnhissError
from unhiss.web import events, markup
from unhiss.web.cards import MAX_STEPS
from unhiss.web.sources import Source, take_in
from unhiss.web.visit import Visit, failure

_REPORT_SECONDS = 0.5


def _clean(source: Source, model: str, strength: float, steps: int | None, progress: Progress) -> Path:
    enhancer, target = load_visitor_enhancer(model), source.result_path("clean")

    def report(done: float, total: float | None) -> None:
        # The sweeper must not take a job that outlasts its time.
        source.folder.touch()
        progress(done, total)

    enhance_file(
        enhancer,
        source.path,
        target,
        strength=strength,
        steps=steps,
        max_seconds=source.max_seconds,
        progress=report,
    )
    return target


class WholeFilePanel:
    def __init__(self, visit: gr.State) -> None:
        with gr.Column(visible=False, elem_id="whole-file", elem_classes="card") as self.box:
            gr.HTML(
                markup.heading("Clean the whole file", "as uploaded, with the strength and steps set here")
            )
            with gr.Row(elem_classes="inline"):
                self.model = gr.Dropdown(
                    [], label="Model for the whole file", container=False, interactive=True
                )
                # page.css shows one of the two, by the status.
                start = gr.Button("Clean the whole file", variant="primary", elem_id="start-job")
                cancel = gr.Button("Cancel", variant="stop", elem_id="cancel-job")
            self._status = gr.HTML()
        self._visit = visit
        asked = start.click(_ask, visit, self._status, **events.QUICK)
        self._job = asked.then(_clean_in_view, [visit, self.model], self._status, **events.WHOLE_FILES)
        self.stop_on([cancel.click], "Cancelled")

    def stop_on(self, triggers: list[Any], message: str = "") -> None:
        """Ends the job, whether it waits or runs, and clears its result."""

        def stop(visit: Visit) -> str:
            visit.whole_file_stopped.set()
            return _state(message)

        gr.on(triggers, stop, self._visit, self._status, cancels=[self._job], **events.QUICK)


def _state(html: str, busy: bool = False) -> str:
    return f'<div role="status" class="job{" under-way" * busy}">{html}</div>'


def _ask(visit: Visit) -> str:
    visit.whole_file_stopped = threading.Event()
    return _state("Waiting for its turn", busy=True)


def _clean_in_view(visit: Visit, model: str) -> Iterator[str]:
    """Gradio closes this generator when the visitor leaves, which stops the work."""
    source, stopped, done = visit.source, visit.whole_file_stopped, 0.0
    if source is None:
        yield _state("")
        return

    def progress(seconds: float, total: float | None) -> None:
        nonlocal done
        done = seconds
        if stopped.is_set():
            raise CancelledError

    pool = ThreadPoolExecutor(1)
    # Gradio finds the visitor to warn through the context.
    job = pool.submit(
        copy_context().run, _clean, source, model, visit.strength, visit.steps.get(model), progress
    )
    pool.shutdown(wait=False)
    try:
        while not (job.done() or stopped.is_set()):
            bar = f'<progress max="{source.seconds}" value="{done}" aria-label="Cleaned so far"></progress>'
            yield _state(f"{bar}{markup.clock(done)} of {markup.clock(source.seconds)}", busy=True)
            wait([job], _REPORT_SECONDS)
        result = job.result()
        yield _state(markup.download(result, f"Download {result.name}", "the whole file"))
    except CancelledError:
        yield _state("Cancelled")
    except Exception as error:
        yield _state(markup.problem(failure(error).reason))
    finally:
        if not job.done():
            stopped.set()


def enhance(audio: str, model: str = DEFAULT_MODEL, strength: float = 1.0, steps: int | None = None) -> str:
    """Cleans a recording and returns it with the same rate, channels, length and format.

    Args:
        audio: An audio or video file.
        model: A name from the Models tab, or a public Hub repository as org/repo or org/repo@revision.
        strength: From 0, untouched, to 1, fully cleaned.
        steps: For models that sample. Leave it out for the model's own number.
    """
    with events.shown_as_error():
        if not audio:
            raise UnhissError("send a recording as `audio`")
        if steps is not None and steps > MAX_STEPS:
            raise UnhissError(f"this page allows at most {MAX_STEPS} steps")
        return str(_clean(take_in(Path(audio)), model or DEFAULT_MODEL, strength, steps, lambda *_: None))


def add_api() -> None:
    with gr.Column(visible=False):
        inputs = [
            gr.File(label="audio"),
            gr.Textbox(DEFAULT_MODEL, label="model"),
            gr.Number(1.0, label="strength"),
            gr.Number(None, label="steps", precision=0),
        ]
        gr.Button().click(enhance, inputs, gr.File(label="cleaned"), api_name="enhance", concurrency_limit=1)
