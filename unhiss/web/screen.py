"""The right side of the Compare tab, and the updates that bring it into line with a visit."""

from collections.abc import Sequence
from typing import Any

import gradio as gr
from gradio.blocks import Block

from unhiss.enhancers.catalogue import catalogue
from unhiss.web import markup
from unhiss.web.cards import HubCard, InputCard, ModelCard, ReferenceCard, Wanted, properties, value
from unhiss.web.models import first_choice
from unhiss.web.visit import Visit
from unhiss.web.whole_file import WholeFilePanel

Updates = dict[Block, Any]

_WELCOME = (
    '<div class="welcome"><h2>Bring a noisy recording</h2><p>Upload one, record one or pick an example, then '
    "press <b>Clean it</b>. Each model's result appears here, to hear and see beside the original.</p></div>"
)


class Screen:
    def __init__(self, visit: gr.State, excerpt_controls: Block) -> None:
        entries = catalogue().values()
        self._titles = {entry.name: entry.title for entry in entries}
        self._first_choice, self._excerpt_controls = first_choice(), excerpt_controls
        self.notice = gr.HTML(_WELCOME, elem_id="notice")
        with gr.Column(visible=False, elem_id="toolbar") as self._toolbar:
            with gr.Row(elem_classes="inline"):
                self.strength = gr.Slider(0, 1, 1, step=0.05, label="Strength", buttons=[], scale=2)
                self.removed = gr.Checkbox(label="Play and show what was removed", min_width=260)
            gr.HTML(markup.legend())
        with gr.Column(elem_id="cards"):
            original = InputCard("input", "Input")
            self.model_cards = [ModelCard(each.name, each.title, not each.is_baseline) for each in entries]
            self.model_cards.append(HubCard(frozenset(self._titles)))
            reference = ReferenceCard("reference", "Clean reference")
        self._cards: list[InputCard | ModelCard | ReferenceCard] = [original, *self.model_cards, reference]
        self.whole = WholeFilePanel(visit)

        self.texts: list[Block] = [self.notice, self._toolbar, *(card.text for card in self._cards)]
        """The outputs of an event that changes no audio."""
        self.everything = list(dict.fromkeys([*self.texts, *self._wanted(Visit()), self.whole.model]))

    def draw(self, visit: Visit, outputs: Sequence[Block]) -> Updates:
        # Gradio would take an empty dict for the value of the first output.
        updates: Updates = {self.notice: gr.skip()}
        with visit.lock:
            visit.forget_if_deleted()
            for component, (key, make) in self._wanted(visit).items():
                if component in outputs and visit.on_screen.get(component) != key:
                    updates[component] = make()
                    visit.on_screen[component] = key
        return updates

    def _wanted(self, visit: Visit) -> Wanted:
        comparison = visit.comparison
        is_long = bool(visit.source and visit.source.is_long)
        models = comparison.models if comparison else ()
        wanted: Wanted = {
            self.notice: value(markup.problem(visit.problem) or ("" if comparison else _WELCOME)),
            self._toolbar: properties(visible=bool(models)),
            self._excerpt_controls: properties(visible=is_long),
            self.whole.box: properties(visible=is_long),
        }
        if is_long:
            offered = list(dict.fromkeys([*models, *self._first_choice, *self._titles]))
            choices = [(self._titles.get(name, name), name) for name in offered]
            wanted[self.whole.model] = properties(choices=choices, value=offered[0])
        for card in self._cards:
            wanted |= card.wanted(visit, comparison) if comparison else card.silent()
        return wanted
