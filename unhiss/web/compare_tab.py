"""The Compare tab. Each event changes the Visit, and the screen is then sent only what differs."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr
from gradio.blocks import Block

from unhiss.enhancers.catalogue import catalogue
from unhiss.web import events, markup
from unhiss.web.cards import InputCard, ModelCard, ReferenceCard, Wanted, properties, value
from unhiss.web.clips import Recipe
from unhiss.web.controls import Controls
from unhiss.web.example_clips import Example
from unhiss.web.models import first_choice
from unhiss.web.visit import Visit, failure
from unhiss.web.whole_file import WholeFilePanel

Updates = dict[Block, Any]

_WELCOME = (
    '<div class="welcome"><h2>Bring a noisy recording</h2><p>Upload one, record one or pick an example, then '
    "press <b>Clean it</b>. Each model's result appears here, to hear and see beside the original.</p></div>"
)


class CompareTab:
    def __init__(self) -> None:
        self.visit = gr.State(Visit())
        self.titles = {entry.name: entry.title for entry in catalogue().values()}
        with gr.Row(elem_id="compare"):
            with gr.Column(scale=0, min_width=330, elem_id="controls"):
                self.controls = Controls()
            with gr.Column(min_width=300, elem_id="results"):
                self._add_results()
        self.outputs: list[Block] = [
            self.notice,
            self.toolbar,
            self.controls.excerpt,
            self.whole.box,
            self.whole.model,
        ]
        self.outputs += [component for card in self.cards for component in card.components]
        self._on_new_recordings()
        self._on_changes()

    def _add_results(self) -> None:
        self.notice = gr.HTML(_WELCOME, elem_id="notice")
        with gr.Column(visible=False, elem_id="toolbar") as self.toolbar:
            with gr.Row(elem_classes="inline"):
                self.strength = gr.Slider(
                    0, 1, 1, step=0.05, label="Strength", buttons=[], container=False, scale=2
                )
                self.removed = gr.Checkbox(label="Play and show what was removed", container=False)
            gr.HTML(markup.legend())
        with gr.Column(elem_id="cards"):
            original = InputCard("input", "Input")
            self.model_cards = [ModelCard(name, title) for name, title in self.titles.items()]
            self.model_cards.append(ModelCard("hub", "Hub model", others=frozenset(self.titles)))
            reference = ReferenceCard("reference", "Clean reference")
        self.cards: list[InputCard | ModelCard | ReferenceCard] = [original, *self.model_cards, reference]
        self.whole = WholeFilePanel(self.visit)

    def _on_new_recordings(self) -> None:
        controls = self.controls
        outputs = [*self.outputs, *controls.recipe, controls.reference, controls.upload]
        choices: list[tuple[Any, Callable[..., Any], list[Block]]] = [
            (controls.upload.upload, partial(self._choose, keep_upload=True), [controls.upload]),
            (controls.upload.clear, partial(self._choose, file=None), []),
            (controls.microphone.stop_recording, self._choose, [controls.microphone]),
        ]
        for button, example in controls.examples.items():
            choices.append((button.click, partial(self._choose_example, example), []))
        for trigger, handler, inputs in choices:
            trigger(handler, [self.visit, *inputs], outputs, **events.QUICK)
        self.whole.reset_on([trigger for trigger, _, _ in choices])

    def _on_changes(self) -> None:
        controls, recipe = self.controls, self.controls.recipe
        sliders = [control for control in recipe if isinstance(control, gr.Slider)]
        self._on([events.when_settled(sliders, "recipe").click, controls.noise.input], _prepare, recipe)
        self._on(
            [controls.reference.upload, controls.reference.clear],
            _set_reference,
            [controls.reference, *recipe],
        )
        self._on(
            [controls.run.click, controls.hub.submit],
            _compare,
            [controls.models, controls.hub, *recipe],
            runs=True,
        )
        listening = [events.when_settled([self.strength], "strength").click, self.removed.input]
        self._on(listening, _listen, [self.strength, self.removed]).then(
            self._score, self.visit, self.outputs, **events.SCORES
        )
        for card in self.model_cards:
            settled = events.when_settled([card.steps], f"steps-{card.name}").click
            self._on([settled], partial(_set_steps, card), [card.steps], runs=True)

    def _on(
        self, triggers: list[Any], change: Callable[..., None], inputs: list[Block], runs: bool = False
    ) -> Any:
        event = gr.on(
            triggers, partial(self._apply, change), [self.visit, *inputs], self.outputs, **events.QUICK
        )
        if runs:
            event = event.then(self._run, self.visit, self.outputs, **events.MODELS)
            event = event.then(self._score, self.visit, self.outputs, **events.SCORES)
        return event

    def _choose(self, visit: Visit, file: str | None, keep_upload: bool = False) -> Updates:
        def change(visit: Visit) -> None:
            visit.choose(Path(file) if file else None)
            if file:
                visit.prepare(Recipe())

        return self._apply(change, visit) | self._fresh_controls(visit, keep_upload)

    def _choose_example(self, example: Example, visit: Visit) -> Updates:
        def change(visit: Visit) -> None:
            visit.choose(example.file)
            visit.choose_reference(example.reference)
            visit.prepare(Recipe())

        return self._apply(change, visit) | self._fresh_controls(visit, keep_upload=False)

    def _fresh_controls(self, visit: Visit, keep_upload: bool) -> Updates:
        """Settings for the last recording must not act on this one from inside a closed panel."""
        updates = self.controls.defaults(visit.source.seconds if visit.source else 0)
        updates[self.controls.reference] = None
        if not (keep_upload and visit.source):
            updates[self.controls.upload] = None
        return updates

    def _apply(self, change: Callable[..., None], visit: Visit, *values: Any) -> Updates:
        with visit.lock:
            visit.problem = ""
            try:
                change(visit, *values)
            except Exception as error:
                visit.problem = failure(error).reason
            return self._draw(visit)

    def _run(self, visit: Visit) -> Iterator[Updates]:
        while (comparison := visit.comparison) and (run := visit.next_run(comparison)):
            comparison.running = run
            yield self._draw(visit)
            comparison.perform(run)
        yield from self._finish(visit)

    def _score(self, visit: Visit) -> Iterator[Updates]:
        while (comparison := visit.comparison) and (heard := visit.next_to_score(comparison)):
            yield self._draw(visit)
            comparison.score(heard)
        yield from self._finish(visit)

    def _finish(self, visit: Visit) -> Iterator[Updates]:
        yield self._draw(visit)
        # Gradio sends a generator's last value a second time, by when it may be out of date.
        yield {self.notice: gr.skip()}

    def _draw(self, visit: Visit) -> Updates:
        updates: Updates = {self.notice: gr.skip()}
        with visit.lock:
            visit.forget_if_deleted()
            for component, (key, make) in self._wanted(visit).items():
                if component not in visit.on_screen or visit.on_screen[component] != key:
                    updates[component] = make()
                    visit.on_screen[component] = key
        return updates

    def _wanted(self, visit: Visit) -> Wanted:
        comparison = visit.comparison
        is_long = bool(visit.source and visit.source.is_long)
        models = comparison.models if comparison else ()
        wanted: Wanted = {
            self.notice: value(markup.problem(visit.problem) or ("" if comparison else _WELCOME)),
            self.toolbar: properties(visible=bool(models)),
            self.controls.excerpt: properties(visible=is_long),
            self.whole.box: properties(visible=is_long),
        }
        if is_long:
            offered = [*models, *(name for name in [*first_choice(), *self.titles] if name not in models)]
            choices = [(self.titles.get(name, name), name) for name in dict.fromkeys(offered)]
            wanted[self.whole.model] = properties(choices=choices, value=offered[0])
        for card in self.cards:
            wanted |= card.wanted(visit, comparison) if comparison else card.hidden()
        return wanted


def _prepare(visit: Visit, *recipe: Any) -> None:
    visit.prepare(Recipe(*recipe))


def _set_reference(visit: Visit, file: str | None, *recipe: Any) -> None:
    try:
        visit.choose_reference(Path(file) if file else None)
    finally:
        _prepare(visit, *recipe)


def _compare(visit: Visit, models: list[str], hub: str | None, *recipe: Any) -> None:
    chosen = [name for name in catalogue() if name in models]
    if hub and hub.strip():
        chosen.append(hub.strip())
    visit.compare(Recipe(*recipe), list(dict.fromkeys(chosen)))


def _listen(visit: Visit, strength: float, removed: bool) -> None:
    visit.strength, visit.removed = strength, removed


def _set_steps(card: ModelCard, visit: Visit, steps: int) -> None:
    if visit.comparison and (model := card.model(visit.comparison)):
        visit.steps[model] = steps
