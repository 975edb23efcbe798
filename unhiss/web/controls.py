"""The left side of the Compare tab: the recording, what to do to it, and the models."""

import dataclasses
from typing import Any

import gradio as gr
from gradio.blocks import Block

from unhiss.enhancers.catalogue import catalogue
from unhiss.web import events
from unhiss.web.clips import NOISE_EXPONENTS, Recipe
from unhiss.web.example_clips import examples
from unhiss.web.models import first_choice
from unhiss.web.sources import MAX_EXCERPT_SECONDS

_NO_MICROPHONE = (
    '<p class="needs-https detail">Your browser offers no microphone here, because this page came from '
    "another computer over plain HTTP. Open it over HTTPS or at localhost, or upload a file.</p>"
)


class Controls:
    def __init__(self) -> None:
        self._add_sources()
        with gr.Group(visible=False, elem_id="excerpt") as self.excerpt:
            self.start = _slider(
                "Excerpt starts at (s)", 0, 1, Recipe.start, 1, "The models are compared on this part."
            )
            self.seconds = _slider("Excerpt lasts (s)", 1, MAX_EXCERPT_SECONDS, Recipe.seconds, 1)
        choices = [(entry.title, entry.name) for entry in catalogue().values()]
        self.models = gr.CheckboxGroup(choices, value=first_choice(), label="Models", elem_id="models")
        self.run = gr.Button("Clean it", variant="primary", size="lg", elem_id="run")
        with gr.Accordion("Make it worse", open=False):
            self._add_damage()
        with gr.Accordion("Score against a clean reference", open=False):
            self.reference = gr.File(label="The same speech, clean", height=130, elem_id="reference")
        with gr.Accordion("Add a model from the Hub", open=False):
            self.hub = gr.Textbox(label="Hub id", placeholder="org/repo[@revision]", max_lines=1)

    @property
    def recipe(self) -> list[Block]:
        """In the order of Recipe's fields."""
        return [self.start, self.seconds, self.noise, self.snr, self.rt60, self.clipping]

    def defaults(self, seconds: float) -> dict[Block, Any]:
        """The updates that reset the recipe and the reference, for a recording of this length."""
        values = zip(self.recipe, dataclasses.astuple(Recipe()), strict=True)
        updates = {control: gr.update(value=value) for control, value in values}
        updates[self.start]["maximum"] = max(1, int(seconds) - 1)
        return updates | {self.reference: None}

    def _add_sources(self) -> None:
        with gr.Tabs(elem_id="sources"):
            with gr.Tab("Upload"):
                self.upload = gr.File(label="Audio or video", height=150, elem_id="upload")
            with gr.Tab("Record"):
                gr.HTML(_NO_MICROPHONE)
                self.microphone = gr.Audio(
                    sources="microphone", type="filepath", label="Microphone", editable=False, buttons=[]
                )
        gr.HTML('<p class="detail">Or try a synthetic example:</p>')
        with gr.Row(elem_id="examples"):
            self.examples = {gr.Button(each.title, size="sm", min_width=0): each for each in examples()}

    def _add_damage(self) -> None:
        self.noise = gr.Radio(
            ["None", *NOISE_EXPONENTS], value=Recipe.noise, label="Add noise", elem_id="noise"
        )
        self.snr = gr.Slider(-10, 30, Recipe.snr_db, step=1, label="SNR (dB)", interactive=False, buttons=[])
        self.noise.change(_allow_snr, self.noise, self.snr, **events.QUICK)
        self.rt60 = _slider("Reverberation (s)", 0, 1.5, Recipe.rt60, 0.1, "The room's RT60.")
        self.clipping = _slider("Clipping (dB)", 0, 12, Recipe.clipping_db, 0.5, "The power that is cut off.")


def _allow_snr(noise: str) -> Any:
    return gr.update(interactive=noise in NOISE_EXPONENTS)


def _slider(
    label: str, low: float, high: float, value: float, step: float, info: str | None = None
) -> gr.Slider:
    return gr.Slider(low, high, value, step=step, label=label, info=info, buttons=[])
