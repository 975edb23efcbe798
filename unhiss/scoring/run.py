"""One run in progress, batch by batch: the inputs are scored, then enhanced, then the outputs are scored."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import tee

import numpy as np

from unhiss.errors import UnhissError
from unhiss.scoring.journal import Journal, Result
from unhiss.scoring.metadata import TEXT_COLUMN
from unhiss.scoring.metrics import SCORER_VERSION, Measurement, measure
from unhiss.scoring.metrics.signals import SAMPLE_RATE, Samples, Unscorable
from unhiss.scoring.pool import ScoringPool
from unhiss.scoring.suites import Clip, Suite
from unhiss.scoring.systems import FolderSystem, ModelSystem, Output

_BATCH_SAMPLES_PER_WORKER = 120 * SAMPLE_RATE
_CRASH = "the scorer crashed on it"


class Run:
    """Whether a file counts is settled on its unprocessed audio, so every system gets the same files."""

    def __init__(
        self,
        system: ModelSystem | FolderSystem,
        suite: Suite,
        names: Sequence[str],
        models: Mapping[str, str],
        pool: ScoringPool,
        resume: bool,
        progress: Callable[[int], object],
    ) -> None:
        self.system, self.suite, self.names, self.models, self._pool = system, suite, names, models, pool
        self._progress, self._made = progress, 0
        self._measured = sorted({"si_sdr" if name == "si_sdri" else name for name in names})
        identity = [SCORER_VERSION, suite.info.name, self._measured, models]
        self._input_journal = Journal(identity if resume else None)
        self.output_journal = Journal([*identity, system.identity] if resume else None)
        self.inputs: dict[str, Measurement] = {}
        self.outputs: dict[str, Result] = {}
        self.left_out: dict[str, str] = {}
        self.sha256: dict[str, str] = {}
        self.snr_db: dict[str, float] = {}

    def work(self) -> None:
        waiting = deque(self.suite.ids)
        while waiting:
            for_scoring, kept = tee(self._load_batch(waiting))
            self._score_inputs(for_scoring)
            self._score_outputs([clip for clip in kept if clip.id in self.inputs])
            self._tell()

    def _load_batch(self, waiting: deque[str]) -> Iterator[Clip]:
        count = samples = 0
        workers = max(1, self._pool.workers)
        while waiting and (count < workers or samples < workers * _BATCH_SAMPLES_PER_WORKER):
            name = waiting.popleft()
            try:
                clip = self.suite.load(name)
            except UnhissError as error:
                self.left_out[name] = str(error)
                continue
            count, samples = count + 1, samples + len(clip.noisy)
            yield clip

    def _score_inputs(self, clips: Iterable[Clip]) -> None:
        submitted: list[Clip] = []

        def tasks() -> Iterator[Callable[[], Measurement]]:
            for clip in clips:
                if known := self._input_journal.get(clip.sha256 + self._transcript(clip)):
                    self._admit(clip, known.measurement)
                else:
                    submitted.append(clip)
                    yield self._task(clip, clip.noisy, self._transcript(clip))

        for index, measurement in enumerate(self._pool.run(tasks())):
            clip = submitted[index]
            self._admit(clip, measurement or Measurement(fault=_CRASH, usable=False))
            # A crash may have been a passing lack of memory, so the next run tries again.
            if measurement:
                self._input_journal.add(Result(clip.sha256 + self._transcript(clip), measurement))
            self._tell()

    def _admit(self, clip: Clip, measurement: Measurement) -> None:
        if not measurement.usable:
            self.left_out[clip.id] = str(measurement.fault)
            return
        self.inputs[clip.id], self.sha256[clip.id] = measurement, clip.sha256
        if clip.clean is not None:
            ratio = float(np.var(clip.clean)) / max(float(np.var(clip.noisy - clip.clean)), 1e-20)
            self.snr_db[clip.id] = min(float(10 * np.log10(ratio)), 100.0)

    def _score_outputs(self, clips: Sequence[Clip]) -> None:
        keys = {clip.id: self.system.key(clip) + self._transcript(clip) for clip in clips}
        self.outputs |= {name: known for name, key in keys.items() if (known := self.output_journal.get(key))}
        unknown = [clip for clip in clips if clip.id not in self.outputs]
        self._made += len(clips) - len(unknown)
        submitted: list[tuple[Clip, Output]] = []

        def record(clip: Clip, output: Output, measurement: Measurement) -> None:
            measurement = replace(measurement, fault=output.fault or measurement.fault)
            self.outputs[clip.id] = Result(keys[clip.id], measurement, output.cost)
            self.output_journal.add(self.outputs[clip.id])

        def tasks() -> Iterator[Callable[[], Measurement]]:
            for clip, output in zip(unknown, self.system.outputs(unknown, self._count_output), strict=True):
                if np.array_equal(output.audio, clip.noisy):
                    record(clip, output, self.inputs[clip.id])
                else:
                    submitted.append((clip, output))
                    yield self._task(clip, output.audio, self.inputs[clip.id].text)

        for index, measurement in enumerate(self._pool.run(tasks())):
            clip, output = submitted[index]
            usable = measurement if measurement and measurement.usable else None
            record(clip, output, usable or self._floors(clip, measurement.fault if measurement else _CRASH))
            self._tell()

    def _floors(self, clip: Clip, fault: str | None) -> Measurement:
        """The input could be scored, so the output is to blame, and scores as silence does."""
        (silence,) = self._pool.run([self._task(clip, np.zeros_like(clip.noisy), self.inputs[clip.id].text)])
        if silence is None:
            raise UnhissError(f"the scorer crashes on {clip.id} whatever the output; it may lack memory")
        return replace(silence, fault=fault)

    def _task(self, clip: Clip, processed: Samples, text: str | None) -> Callable[[], Measurement]:
        return partial(_measure, SCORER_VERSION, clip.clean, processed, self._measured, text, self.models)

    def _transcript(self, clip: Clip) -> str:
        return self.suite.metadata[clip.id].get(TEXT_COLUMN, "") if "wer" in self.names else ""

    def _count_output(self) -> None:
        self._made += 1
        self._tell()

    def _tell(self) -> None:
        """Each of a file's three stages counts for a third of it."""
        self._progress((len(self.inputs) + self._made + len(self.outputs)) // 3 + len(self.left_out))


def _measure(
    version: int,
    clean: Samples | None,
    processed: Samples,
    names: Sequence[str],
    text: str | None,
    models: Mapping[str, str],
) -> Measurement:
    """Runs in a worker, which on a cluster may have another release installed."""
    if version != SCORER_VERSION:
        raise UnhissError(f"a worker has scorer version {SCORER_VERSION}, not {version}")
    try:
        return measure(clean, processed, names, text, models)
    except Unscorable as reason:
        return Measurement(fault=str(reason), usable=False)
