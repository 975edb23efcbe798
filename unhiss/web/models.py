"""Which models the page offers, and which it starts with."""

import logging

import numpy as np

from unhiss.enhancers.catalogue import Entry, catalogue, load_enhancer
from unhiss.enhancers.checkpoint_header import WEIGHTS_FILE
from unhiss.enhancers.pipeline import enhance_array
from unhiss.errors import UnhissError

_HEADLINE_MODELS = 4


def has_weights(entry: Entry) -> bool:
    return (entry.folder / WEIGHTS_FILE).is_file()


def first_choice() -> list[str]:
    """The catalogue's leading models. Until one of them has weights, its first baseline."""
    entries = catalogue().values()
    leading = [entry for entry in entries if not entry.is_baseline][:_HEADLINE_MODELS]
    ready = [entry.name for entry in leading if entry.hub or has_weights(entry)]
    return ready or [next(entry.name for entry in entries if entry.is_baseline)]


def warm_up() -> None:
    """Loads the models and compiles their kernels, which the first visitor would wait for."""
    noise = np.random.default_rng(0).uniform(-0.1, 0.1, 4000)
    for name in first_choice():
        try:
            enhance_array(load_enhancer(name), noise, 16_000)
        except UnhissError as error:
            logging.getLogger(__name__).warning("%s", error)
