"""What one visitor has asked for, and what has been computed so far. Nothing is computed twice."""

import logging
import threading
import time
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from unhiss.audio.limits import Samples, check_finite
from unhiss.audio.resample import resample
from unhiss.enhancers.catalogue import load_visitor_enhancer
from unhiss.enhancers.pipeline import blend, enhance_array
from unhiss.errors import UnhissError
from unhiss.scoring.metrics import DNSMOS_METRICS
from unhiss.scoring.metrics.signals import LENGTH_TOLERANCE, SAMPLE_RATE, fit_length
from unhiss.scoring.pool import score_isolated
from unhiss.web.clips import Clip, Recipe, Track, make_clip
from unhiss.web.sources import Source, take_in
from unhiss.web.storage import KEEP_MINUTES

REFERENCE_METRICS = ("pesq", "stoi", "si_sdr")


@dataclass(frozen=True)
class Run:
    model: str
    steps: int | None = None
    """None for the model's own number."""


@dataclass(frozen=True)
class Output:
    track: Track
    """At full strength. Other strengths are blends of it, and need no new run."""
    seconds_taken: float
    steps: int | None


@dataclass(frozen=True)
class Failure:
    reason: str


Scores = dict[str, float] | Failure
Heard = tuple[Track, float]
"""A track at a strength."""


@dataclass
class Comparison:
    """One clip with everything made from it. Work that ends after a change of clip is dropped with it."""

    clip: Clip
    made_from: tuple[Source, Source | None, Recipe]
    models: Sequence[str] = ()
    running: Run | None = None
    outcomes: dict[Run, Output | Failure] = field(default_factory=dict)
    scores: dict[Heard, Scores] = field(default_factory=dict)
    latest: dict[str, Output] = field(default_factory=dict)
    """The output last shown for each model."""
    files: dict[Hashable, Path] = field(default_factory=dict)
    """What has been saved for the players."""

    def audio(self, heard: Heard) -> Samples:
        track, strength = heard
        return blend(self.clip.noisy.load(), track.load(), strength)

    def perform(self, run: Run) -> None:
        try:
            output = self.outcomes[run] = self._enhance(run)
            self.outcomes[Run(run.model, output.steps)] = output
        except Exception as error:
            self.outcomes[run] = failure(error)

    def score(self, heard: Heard) -> None:
        try:
            processed = self._as_scored(self.audio(heard))
            if self.clip.reference is None:
                self.scores[heard] = score_isolated(None, processed, DNSMOS_METRICS)
            else:
                clean = fit_length(self._as_scored(self.clip.reference.load()), len(processed))
                self.scores[heard] = score_isolated(clean, processed, REFERENCE_METRICS)
        except Exception as error:
            self.scores[heard] = failure(error)

    def _enhance(self, run: Run) -> Output:
        enhancer = load_visitor_enhancer(run.model)
        noisy, source = self.clip.noisy.load(), self.clip.source
        began = time.perf_counter()
        cleaned = enhance_array(enhancer, noisy, source.sample_rate, steps=run.steps)
        taken = time.perf_counter() - began
        check_finite("its output", cleaned)
        steps = enhancer.default_steps and (run.steps or enhancer.default_steps)
        return Output(Track.keep(cleaned, source), taken, steps)

    def _as_scored(self, audio: Samples) -> Samples:
        return resample(self.clip.main(audio), self.clip.source.sample_rate, SAMPLE_RATE)


class Visit:
    def __init__(self) -> None:
        self.source: Source | None = None
        self.reference: Source | None = None
        self.comparison: Comparison | None = None
        self.steps: dict[str, int] = {}
        self.strength = 1.0
        self.removed = False
        self.problem = ""
        self.on_screen: dict[Hashable, Hashable] = {}
        self.whole_file_stopped = threading.Event()
        self.lock = threading.RLock()

    def __deepcopy__(self, memo: object) -> Visit:
        """Gradio gives each session a copy of the first, and a lock cannot be copied."""
        return Visit()

    def forget_if_deleted(self) -> None:
        if self.source and not self.source.path.exists():
            self.choose(None)
            self.problem = (
                f"Your recording was deleted after {KEEP_MINUTES} minutes without use. Choose it again"
            )

    def choose(self, file: Path | None) -> None:
        self.source = self.reference = self.comparison = None
        if file:
            self.source = take_in(file)

    def choose_reference(self, file: Path | None) -> None:
        self.reference = None
        if file and self.source:
            reference = take_in(file, self.source.folder)
            if abs(reference.seconds - self.source.seconds) > LENGTH_TOLERANCE / SAMPLE_RATE:
                raise UnhissError(
                    f"{file.name} lasts {reference.seconds:.1f} s and the recording "
                    f"{self.source.seconds:.1f} s. A reference must be the same speech without the noise"
                )
            self.reference = reference

    def prepare(self, recipe: Recipe) -> Comparison:
        if self.source is None:
            raise UnhissError("First upload a recording, make one, or pick an example")
        made_from = (self.source, self.reference, recipe)
        if self.comparison is None or self.comparison.made_from != made_from:
            self.comparison = None
            self.comparison = Comparison(make_clip(*made_from), made_from)
        return self.comparison

    def compare(self, recipe: Recipe, models: Sequence[str]) -> None:
        comparison = self.prepare(recipe)
        if not models:
            raise UnhissError("Pick at least one model")
        comparison.models = models
        for run, outcome in list(comparison.outcomes.items()):
            if isinstance(outcome, Failure):
                del comparison.outcomes[run]

    def run_of(self, model: str) -> Run:
        return Run(model, self.steps.get(model))

    def next_run(self, comparison: Comparison) -> Run | None:
        runs = map(self.run_of, comparison.models)
        return next((run for run in runs if run not in comparison.outcomes), None)

    def next_to_score(self, comparison: Comparison) -> Heard | None:
        outcomes = (comparison.outcomes.get(self.run_of(model)) for model in comparison.models)
        outputs = [(outcome.track, self.strength) for outcome in outcomes if isinstance(outcome, Output)]
        wanted = [(comparison.clip.noisy, 1.0), *outputs] if outputs else []
        return next((heard for heard in wanted if heard not in comparison.scores), None)


def failure(error: Exception) -> Failure:
    """Other errors may name the server's files, so they go to its log and not to the visitor."""
    if isinstance(error, UnhissError):
        return Failure(str(error))
    logging.getLogger(__name__).error("a request from the page failed", exc_info=error)
    return Failure(f"The server met an unexpected {type(error).__name__}")
