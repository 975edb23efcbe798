"""The two things that can be scored: a model that is run here, and a folder of some system's outputs."""

import hashlib
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from unhiss.audio.decode import load_mono
from unhiss.enhancers.base import Enhancer
from unhiss.enhancers.pipeline import check_settings, enhance_array
from unhiss.errors import UnhissError
from unhiss.scoring.delay import common_delay, without_delay
from unhiss.scoring.efficiency import PeakMemory, describe_hardware
from unhiss.scoring.journal import Cost
from unhiss.scoring.metrics.signals import SAMPLE_RATE, Samples
from unhiss.scoring.pairing import find_outputs
from unhiss.scoring.report import Efficiency, SystemInfo
from unhiss.scoring.suites import Clip, Suite

# Decoding stops here, so that one endless output cannot hold up a run.
_SPARE_SECONDS = 60
_PROBED_FILES = 12


@dataclass(frozen=True)
class Output:
    audio: Samples
    fault: str | None = None
    cost: Cost | None = None


class ModelSystem:
    def __init__(self, enhancer: Enhancer, steps: int | None, seed: int) -> None:
        check_settings(steps=steps, seed=seed)
        self._enhancer, self._seed = enhancer, seed
        self.info = SystemInfo(
            name=enhancer.name,
            title=enhancer.title,
            source="model",
            weights_sha256=enhancer.weights_sha256,
            steps=enhancer.default_steps and (steps or enhancer.default_steps),
            seed=seed,
        )
        # Keeps compilation out of the timings, and tells a journal if the model's behaviour has changed.
        probe = self._enhance(np.random.default_rng(0).uniform(-0.1, 0.1, SAMPLE_RATE).astype(np.float32))
        self.identity = [self.info.model_dump(), f"{np.abs(probe).mean():.3e}"]

    def key(self, clip: Clip) -> str:
        return clip.sha256

    def outputs(self, clips: Sequence[Clip], on_each: Callable[[], None]) -> Iterator[Output]:
        """All are made before any is handed over, so that scoring never shares the cores being timed."""
        made, times = [], [time.perf_counter()]
        with PeakMemory() as memory:
            for audio in self._enhancer.map(self._enhance, (clip.noisy for clip in clips)):
                made.append(audio)
                times.append(time.perf_counter())
                on_each()
        # Files are cleaned side by side, so each is charged the time since the one before was ready.
        for audio, taken in zip(made, np.diff(times).tolist(), strict=True):
            yield Output(
                audio, cost=Cost(taken, len(audio) / SAMPLE_RATE, memory.megabytes, memory.gpu_megabytes)
            )

    def efficiency(self, costs: Sequence[Cost]) -> Efficiency | None:
        seconds = sum(cost.seconds for cost in costs)
        return Efficiency(
            parameters=self._enhancer.parameter_count,
            macs_per_second=self._enhancer.macs_per_second(self.info.steps),
            real_time_factor=seconds / sum(cost.audio_seconds for cost in costs),
            files_per_second=len(costs) / seconds,
            peak_memory_mb=round(max(cost.memory_mb for cost in costs)),
            peak_gpu_memory_mb=round(max(cost.gpu_mb for cost in costs)) or None,
            hardware=describe_hardware(),
        )

    def _enhance(self, noisy: Samples) -> Samples:
        return enhance_array(self._enhancer, noisy, SAMPLE_RATE, steps=self.info.steps, seed=self._seed)


class FolderSystem:
    def __init__(self, folder: Path, suite: Suite) -> None:
        self._paths = find_outputs(folder, suite.ids)
        name, delay = folder.resolve().name, common_delay(self._probes(suite))
        self.info = SystemInfo(name=name, title=name, source="audio", delay_samples=delay)
        self.identity = [str(folder.resolve()), delay]

    def key(self, clip: Clip) -> str:
        with self._paths[clip.id].open("rb") as file:
            return clip.sha256 + hashlib.file_digest(file, "sha256").hexdigest()

    def outputs(self, clips: Sequence[Clip], on_each: Callable[[], None]) -> Iterator[Output]:
        for clip in clips:
            on_each()
            try:
                yield Output(without_delay(self._load(clip), self.info.delay_samples))
            except UnhissError as error:
                yield Output(np.zeros_like(clip.noisy), str(error))

    def efficiency(self, costs: Sequence[Cost]) -> Efficiency | None:
        return None

    def _load(self, clip: Clip) -> Samples:
        return load_mono(self._paths[clip.id], SAMPLE_RATE, len(clip.noisy) / SAMPLE_RATE + _SPARE_SECONDS)

    def _probes(self, suite: Suite) -> Iterator[tuple[Samples, Samples]]:
        """Outputs with their inputs. The references have no say in how a system is scored."""
        for name in suite.ids[:_PROBED_FILES]:
            with suppress(UnhissError):
                clip = suite.load(name)
                yield clip.noisy, self._load(clip)
