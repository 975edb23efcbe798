"""How the page's events are queued, and how they tell visitors of their mistakes."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from html import escape
from typing import Any

import gradio as gr

from unhiss.errors import UnhissError


def queued(line: str, at_once: int = 1) -> dict[str, Any]:
    """The settings of an event that only the page calls, and that waits in the named line."""
    return {
        "concurrency_id": line,
        "concurrency_limit": at_once,
        "api_visibility": "private",
        "show_progress": "hidden",
        # Hidden or not, each output would be sent every change of status and run a timer in the browser.
        "show_progress_on": [],
        "trigger_mode": "always_last",
    }


# A model uses every core, so one runs at a time. With a line for each kind of work, nobody's hour-long
# file holds up a comparison, and no comparison holds up an upload or a slider.
QUICK = queued("quick", at_once=4)
MODELS = queued("models")
SCORES = queued("scores")
# A double click must not clean the file twice.
WHOLE_FILES = queued("whole files") | {"trigger_mode": "once"}


def when_settled(sliders: Sequence[gr.Slider], name: str) -> gr.Button:
    """A hidden button, which page.js clicks once a drag has ended or the typing has stopped."""
    button = gr.Button(elem_id=f"settled-{name}", elem_classes="unseen")
    gr.on(
        [slider.input for slider in sliders],
        None,
        js=f"() => window.unhiss.clickWhenSettled('settled-{name}')",
        api_visibility="private",
    )
    return button


class _Toasts(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        gr.Warning(escape(record.getMessage()))


@contextmanager
def audio_warnings_shown() -> Iterator[None]:
    """Shows a warning about a damaged file to the visitor whose event is reading it."""
    log, toasts = logging.getLogger("unhiss.audio"), _Toasts()
    log.addHandler(toasts)
    try:
        yield
    finally:
        log.removeHandler(toasts)


@contextmanager
def shown_as_error() -> Iterator[None]:
    """Gradio hides every other exception's message, and renders this one's as HTML."""
    try:
        yield
    except UnhissError as error:
        raise gr.Error(escape(str(error), quote=False), print_exception=False) from error
