"""A card for each thing to listen to, and what each should show for a visit as it now stands."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any

import gradio as gr
from gradio.blocks import Block

from unhiss.audio.encode import write_audio
from unhiss.audio.limits import Samples
from unhiss.audio.recording import Recording
from unhiss.web import markup
from unhiss.web.spectrogram import spectrogram
from unhiss.web.visit import Comparison, Failure, Output, Visit

MAX_STEPS = 50

Content = tuple[Hashable, Callable[[], Any]]
"""A key for what a component should show, and how to make that if it now shows something else."""
Wanted = dict[Block, Content]


def value(content: Hashable) -> Content:
    return content, lambda: content


def properties(**settings: Any) -> Content:
    return tuple(settings.items()), partial(gr.update, **settings)


@dataclass(frozen=True)
class _Sound:
    key: Hashable
    load: Callable[[], Samples]
    label: str


class Card:
    """Every output of an event costs the browser time, so one HTML holds the head, player and scores.

    Gradio patches that HTML in place, which leaves the player playing. page.css hides a card with none.
    It hides an empty plot too, as Gradio takes longer to change a plot's visibility than we do to make it.
    """

    def __init__(self, name: str, title: str) -> None:
        self.name, self.title = name, title
        with gr.Column(elem_id=f"card-{name}", elem_classes="card", min_width=0) as self.box:
            self.text = gr.HTML(elem_classes="card-text")
            self.plot = gr.Plot(show_label=False, container=False, elem_classes="spectrogram")

    def silent(self, text: str = "") -> Wanted:
        return {self.text: value(text), self.plot: value(None)}

    def _sounding(self, comparison: Comparison, sound: _Sound, head: str, scores: str = "") -> Wanted:
        clip = comparison.clip

        def plot() -> Any:
            return spectrogram(clip.main(sound.load()), clip.source.sample_rate, clip.top_power, clip.start)

        def text() -> str:
            return head + self._player(comparison, sound) + scores

        return {self.text: ((head, sound.key, scores), text), self.plot: (sound.key, plot)}

    def _player(self, comparison: Comparison, sound: _Sound) -> str:
        clip, source = comparison.clip, comparison.clip.source
        if sound.key not in comparison.files:
            audio, path = sound.load(), source.result_path(sound.label, ".wav")
            # Not every browser plays the other depths.
            depth = source.depth if source.depth in ("16", "24", "32", "float") else "24"
            write_audio(path, Recording(self.title, source.sample_rate, audio.shape[1], [audio], depth=depth))
            comparison.files[sound.key] = path
        return markup.player(comparison.files[sound.key], self.title, clip.noisy.path.parent.name, clip.start)


class InputCard(Card):
    def wanted(self, visit: Visit, comparison: Comparison) -> Wanted:
        clip, source = comparison.clip, comparison.clip.source
        span = markup.clock(source.seconds)
        if source.is_long:
            span = f"{markup.clock(clip.start)} to {markup.clock(clip.start + clip.seconds)} of {span}"
        channels = {1: "mono", 2: "stereo"}.get(source.channels, f"{source.channels} channels")
        detail = f"{span} · {source.sample_rate / 1000:g} kHz {channels} · {source.path.name}"
        found = comparison.scores.get((clip.noisy, 1.0))
        sound = _Sound(clip.noisy, clip.noisy.load, self.name)
        scores = markup.scores(found) if found else ""
        return self._sounding(comparison, sound, markup.heading(self.title, detail), scores)


class ReferenceCard(Card):
    def wanted(self, visit: Visit, comparison: Comparison) -> Wanted:
        reference = comparison.clip.reference
        if reference is None:
            return self.silent()
        head = markup.heading(self.title, "what the scores compare with")
        return self._sounding(comparison, _Sound(reference, reference.load, self.name), head)


class ModelCard(Card):
    def __init__(self, name: str, title: str, may_sample: bool = True) -> None:
        super().__init__(name, title)
        self.steps: gr.Slider | None = None
        if may_sample:
            with self.box:
                self.steps = gr.Slider(
                    1, MAX_STEPS, step=1, precision=0, label=f"{title} steps", visible=False, buttons=[]
                )

    def model(self, comparison: Comparison) -> tuple[str, str] | None:
        """The name and title of the model that this card shows, if it was chosen."""
        return (self.name, self.title) if self.name in comparison.models else None

    def silent(self, text: str = "") -> Wanted:
        return super().silent(text) | ({self.steps: properties(visible=False)} if self.steps else {})

    def wanted(self, visit: Visit, comparison: Comparison) -> Wanted:
        if not (chosen := self.model(comparison)):
            return self.silent()
        model, title = chosen
        run = visit.run_of(model)
        outcome = comparison.outcomes.get(run)
        if isinstance(outcome, Failure):
            # The slider stays, as other steps may work.
            return super().silent(markup.heading(title, "failed") + markup.problem(outcome.reason))
        title += ": removed" * visit.removed
        if outcome:
            comparison.latest[model] = outcome
            steps = f"{outcome.steps} step{'s' * (outcome.steps > 1)} · " if outcome.steps else ""
            head = markup.heading(title, f"{steps}took {outcome.seconds_taken:.2f} s")
        else:
            head = markup.heading(title, "Cleaning" if comparison.running == run else "Waiting", busy=True)
        # While other steps are computed, the last result keeps playing.
        output = comparison.latest.get(model)
        return self._with_output(visit, comparison, head, output, model) if output else self.silent(head)

    def _with_output(
        self, visit: Visit, comparison: Comparison, head: str, output: Output, model: str
    ) -> Wanted:
        noisy, heard, removed = comparison.clip.noisy, (output.track, visit.strength), visit.removed

        def load() -> Samples:
            return noisy.load() - comparison.audio(heard) if removed else comparison.audio(heard)

        scores = markup.scores(comparison.scores.get(heard), comparison.scores.get((noisy, 1.0)))
        sound = _Sound((heard, removed), load, self.name + "-removed" * removed)
        wanted = self._sounding(comparison, sound, head, scores)
        if self.steps:
            # Set only as it appears: after that, it belongs to the visitor's hand.
            show = partial(gr.update, visible=bool(output.steps), value=output.steps or 1)
            wanted[self.steps] = (model, show)
        return wanted


class HubCard(ModelCard):
    """Shows whichever chosen model has no card of its own."""

    def __init__(self, others: frozenset[str]) -> None:
        super().__init__("hub", "Hub model")
        self._others = others

    def model(self, comparison: Comparison) -> tuple[str, str] | None:
        return next(((name, name) for name in comparison.models if name not in self._others), None)
