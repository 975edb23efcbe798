"""The Compare tab's events. Each changes the Visit, and the screen is then sent only what differs."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr
from gradio.blocks import Block

from unhiss.enhancers.catalogue import catalogue
from unhiss.web import events
from unhiss.web.cards import ModelCard
from unhiss.web.clips import Recipe
from unhiss.web.controls import Controls
from unhiss.web.screen import Screen, Updates
from unhiss.web.visit import Visit, failure


class CompareTab:
    def __init__(self) -> None:
        self.visit = gr.State(Visit())
        with gr.Row(elem_id="compare"):
            with gr.Column(scale=0, min_width=330, elem_id="controls"):
                self.controls = Controls()
            with gr.Column(min_width=300, elem_id="results"):
                self.screen = Screen(self.visit, self.controls.excerpt)
        self._on_new_recordings()
        self._on_changes_to_the_clip()
        self._on_requests_for_results()

    def _on_new_recordings(self) -> None:
        controls = self.controls
        outputs = [*self.screen.everything, *controls.recipe, controls.reference, controls.upload]
        choices: list[tuple[Any, Callable[..., Updates], list[Block]]] = [
            (controls.upload.upload, partial(self._choose, keep_upload=True), [controls.upload]),
            (controls.upload.clear, partial(self._choose, file=None), []),
            (controls.microphone.stop_recording, self._choose, [controls.microphone]),
        ]
        for button, example in controls.examples.items():
            choose = partial(self._choose, file=example.file, reference=example.reference)
            choices.append((button.click, choose, []))
        for trigger, handler, inputs in choices:
            trigger(handler, [self.visit, *inputs], outputs, **events.QUICK)
        self.screen.whole.stop_on([trigger for trigger, _, _ in choices])

    def _on_changes_to_the_clip(self) -> None:
        controls, recipe, everything = self.controls, self.controls.recipe, self.screen.everything
        settled = events.when_settled([each for each in recipe if isinstance(each, gr.Slider)], "recipe")
        self._on([settled.click, controls.noise.input], _prepare, recipe, everything)
        reference = controls.reference
        self._on([reference.upload, reference.clear], _set_reference, [reference, *recipe], everything)

    def _on_requests_for_results(self) -> None:
        controls, screen = self.controls, self.screen
        inputs = [controls.models, controls.hub, *controls.recipe]
        self._then_run(self._on([controls.run.click, controls.hub.submit], _compare, inputs, screen.texts))
        for card in screen.model_cards:
            if card.steps:
                settled = events.when_settled([card.steps], f"steps-{card.name}")
                self._then_run(
                    self._on([settled.click], partial(_set_steps, card), [card.steps], screen.texts)
                )
        triggers = [events.when_settled([screen.strength], "strength").click, screen.removed.input]
        self._then_score(self._on(triggers, _listen, [screen.strength, screen.removed], screen.everything))

    def _on(
        self, triggers: list[Any], change: Callable[..., None], inputs: list[Block], outputs: list[Block]
    ) -> Any:
        handler = partial(self._apply, change, outputs)
        return gr.on(triggers, handler, [self.visit, *inputs], outputs, **events.QUICK)

    def _then_run(self, event: Any) -> None:
        self._then_score(event.then(self._run, self.visit, self.screen.everything, **events.MODELS))

    def _then_score(self, event: Any) -> None:
        event.then(self._score, self.visit, self.screen.texts, **events.SCORES)

    def _apply(
        self, change: Callable[..., None], outputs: Sequence[Block], visit: Visit, *values: Any
    ) -> Updates:
        with visit.lock:
            visit.problem = ""
            try:
                change(visit, *values)
            except Exception as error:
                visit.problem = failure(error).reason
            return self.screen.draw(visit, outputs)

    def _choose(
        self, visit: Visit, file: str | Path | None, reference: Path | None = None, keep_upload: bool = False
    ) -> Updates:
        updates = self._apply(_start_over, self.screen.everything, visit, file, reference)
        # Settings for the last recording must not act on this one from inside a closed panel.
        updates |= self.controls.defaults(visit.source.seconds if visit.source else 0)
        if not (keep_upload and visit.source):
            updates[self.controls.upload] = None
        return updates

    def _run(self, visit: Visit) -> Iterator[Updates]:
        while (comparison := visit.comparison) and (run := visit.next_run(comparison)):
            comparison.running = run
            yield self.screen.draw(visit, self.screen.everything)
            comparison.perform(run)
        yield self.screen.draw(visit, self.screen.everything)

    def _score(self, visit: Visit) -> Iterator[Updates]:
        while (comparison := visit.comparison) and (heard := visit.next_to_score(comparison)):
            yield self.screen.draw(visit, self.screen.texts)
            comparison.score(heard)
        yield self.screen.draw(visit, self.screen.texts)


def _start_over(visit: Visit, file: str | Path | None, reference: Path | None) -> None:
    visit.choose(Path(file) if file else None)
    if file:
        visit.choose_reference(reference)
        visit.prepare(Recipe())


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
    if visit.comparison and (chosen := card.model(visit.comparison)):
        visit.steps[chosen[0]] = steps
