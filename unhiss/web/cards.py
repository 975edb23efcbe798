"""A card for each thing to listen to, and what each should show for a visit as it now stands."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import gradio as gr
from gradio.blocks import Block

from unhiss.audio.encode import write_audio
from unhiss.audio.limits import Samples
from unhiss.audio.recording import Recording
from unhiss.web import markup
from unhiss.web.clips import Clip
from unhiss.web.spectrogram import spectrogram
from unhiss.web.visit import Comparison, Failure, Output, Visit

MAX_STEPS = 50

Wanted = dict[Block, tuple[Hashable, Callable[[], Any]]]
"""For each component: a key for what it should show, and how to make that if it shows something else."""


def value(content: Hashable) -> tuple[Hashable, Callable[[], Any]]:
    return content, lambda: content


def properties(**settings: Any) -> tuple[Hashable, Callable[[], Any]]:
    return tuple(settings.items()), partial(gr.update, **settings)


class Card:
    def __init__(self, name: str, title: str) -> None:
        self.name, self.title = name, title
        with gr.Column(visible=False, elem_id=f"card-{name}", elem_classes="card", min_width=0) as self.box:
            self.head = gr.HTML()
            self.plot = gr.Plot(show_label=False, container=False, elem_classes="spectrogram")
            self.player = gr.HTML()
            self.scores = gr.HTML()

    @property
    def components(self) -> list[Block]:
        return [self.box, self.head, self.plot, self.player, self.scores]

    def hidden(self) -> Wanted:
        return self._silent("") | {self.box: properties(visible=False)}

    def _silent(self, head: str) -> Wanted:
        return {
            self.box: properties(visible=True),
            self.head: value(head),
            self.plot: properties(visible=False, value=None),
            self.player: value(""),
            self.scores: value(""),
        }

    def _sounding(
        self, head: str, clip: Clip, key: Hashable, audio: Callable[[], Samples], label: str
    ) -> Wanted:
        source = clip.source

        def plot() -> Any:
            figure = spectrogram(clip.main(audio()), source.sample_rate, clip.top_power, clip.start)
            return gr.update(visible=True, value=figure)

        def player() -> str:
            samples, path = audio(), source.result_path(label, ".wav")
            # Not every browser plays the other depths.
            depth = source.depth if source.depth in ("16", "24", "32", "float") else "24"
            write_audio(path, Recording(label, source.sample_rate, samples.shape[1], [samples], depth=depth))
            return markup.player(path, self.title, clip.noisy.path.parent.name, clip.start)

        return self._silent(head) | {self.plot: (key, plot), self.player: (key, player)}


class InputCard(Card):
    def wanted(self, visit: Visit, comparison: Comparison) -> Wanted:
        clip, source = comparison.clip, comparison.clip.source
        span = markup.clock(clip.seconds) + f" from {markup.clock(clip.start)}" * source.is_long
        channels = {1: "mono", 2: "stereo"}.get(source.channels, f"{source.channels} channels")
        head = markup.heading(
            self.title, f"{source.path.name} · {span} · {source.sample_rate / 1000:g} kHz {channels}"
        )
        wanted = self._sounding(head, clip, clip.noisy, clip.noisy.load, self.name)
        if found := comparison.scores.get((clip.noisy, 1.0)):
            wanted[self.scores] = value(markup.scores(found))
        return wanted


class ReferenceCard(Card):
    def wanted(self, visit: Visit, comparison: Comparison) -> Wanted:
        reference = comparison.clip.reference
        if reference is None:
            return self.hidden()
        head = markup.heading(self.title, "what the scores compare with")
        return self._sounding(head, comparison.clip, reference, reference.load, self.name)


class ModelCard(Card):
    """Shows the model of its name, or else whichever chosen model `others` has no card for."""

    def __init__(self, name: str, title: str, others: frozenset[str] | None = None) -> None:
        super().__init__(name, title)
        self._others = others
        with self.box:
            self.steps = gr.Slider(
                1, MAX_STEPS, step=1, precision=0, label=f"{title} steps", visible=False, buttons=[]
            )

    @property
    def components(self) -> list[Block]:
        return [*super().components, self.steps]

    def model(self, comparison: Comparison) -> str | None:
        if self._others is None:
            return self.name if self.name in comparison.models else None
        return next((model for model in comparison.models if model not in self._others), None)

    def wanted(self, visit: Visit, comparison: Comparison) -> Wanted:
        model = self.model(comparison)
        if model is None:
            return self.hidden()
        title, run = self.title if self._others is None else model, visit.run_of(model)
        outcome = comparison.outcomes.get(run)
        if isinstance(outcome, Output):
            return self._finished(visit, comparison, title, outcome)
        if isinstance(outcome, Failure):
            return self._silent(markup.heading(title, "failed") + markup.problem(outcome.reason))
        head = markup.heading(title, "Cleaning" if comparison.running == run else "Waiting", busy=True)
        has_result = any(done.model == model for done in list(comparison.outcomes))
        # While other steps are computed, the last result keeps playing.
        return {self.head: value(head)} if has_result else self._silent(head)

    def _silent(self, head: str) -> Wanted:
        return super()._silent(head) | {self.steps: properties(visible=False)}

    def _finished(self, visit: Visit, comparison: Comparison, title: str, output: Output) -> Wanted:
        clip, heard, removed = comparison.clip, (output.track, visit.strength), visit.removed

        def audio() -> Samples:
            return clip.noisy.load() - comparison.audio(heard) if removed else comparison.audio(heard)

        detail = f"took {output.seconds_taken:.2f} s"
        if output.steps:
            detail = f"{output.steps} step{'s' * (output.steps > 1)} · {detail}"
        head = markup.heading(title + ": removed" * removed, detail)
        wanted = self._sounding(head, clip, (heard, removed), audio, self.name + "-removed" * removed)
        before = comparison.scores.get((clip.noisy, 1.0))
        wanted[self.scores] = value(markup.scores(comparison.scores.get(heard), before))
        if output.steps:
            # Set only as it appears: after that, it belongs to the visitor's hand.
            wanted[self.steps] = (title, partial(gr.update, visible=True, value=output.steps))
        return wanted
