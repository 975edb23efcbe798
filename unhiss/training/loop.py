"""The one training loop: rounds of steps, each ended by validation and a checkpoint."""

import json
import logging
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from unhiss.enhancers.checkpoint import save_checkpoint
from unhiss.enhancers.checkpoint_header import WEIGHTS_FILE
from unhiss.enhancers.neural import NeuralEnhancer
from unhiss.errors import UnhissError
from unhiss.networks.base import SAMPLE_RATE
from unhiss.training import distributed
from unhiss.training.data import Batches
from unhiss.training.mixer import crop, unit_level
from unhiss.training.objectives import Objective
from unhiss.training.state import Progress, save_state
from unhiss.training.validation import Validation

log = logging.getLogger(__name__)

LOG_FILE = "validation.jsonl"
_MOST_SKIPS_IN_A_ROW = 20
_SECONDS_BETWEEN_SAVES = 60


@dataclass(frozen=True)
class Budget:
    """For the whole run, resumed parts included. It ends with whichever runs out first."""

    minutes: float | None = None
    steps: int | None = None

    def used(self, progress: Progress) -> float:
        by_time = progress.seconds / 60 / self.minutes if self.minutes else 0
        return min(max(by_time, progress.steps / self.steps if self.steps else 0), 1)


class Trainer:
    """`validation` is given to the first process alone, which is also the only one that writes."""

    def __init__(
        self,
        objective: Objective,
        batches: Batches,
        validation: Validation | None,
        progress: Progress,
        budget: Budget,
        out: Path,
    ) -> None:
        self.objective, self.batches, self.validation = objective, batches, validation
        self.progress, self.budget, self.out = progress, budget, out
        self.recipe = objective.recipe
        self.model = NeuralEnhancer(objective.average, "the model in training")
        self._clocks = time.monotonic(), time.process_time()
        self._saved_at = progress.seconds
        self._skips_in_a_row = 0
        self._recent_loss = 0.0

    def run(self) -> None:
        progress = self.progress
        if progress.earlier.steps and progress.best_merit is None:
            self._end_round()  # Nothing worse than the weights that the run starts from is ever kept.
        hidden = None if self.validation else True
        with tqdm(
            total=1.0,
            initial=self.budget.used(progress),
            bar_format="{l_bar}{bar}| {remaining}{postfix}",
            disable=hidden,
        ) as bar:
            while not distributed.from_first(self._is_finished()):
                self._run_round(bar)
                self._end_round()
        if progress.validated_step < progress.steps:
            self._end_round()

    def _is_finished(self) -> bool:
        patience = self.recipe.patience
        return self.budget.used(self.progress) >= 1 or bool(
            patience and self.progress.stale_rounds >= patience
        )

    def _run_round(self, bar: tqdm) -> None:
        progress, per_round = self.progress, self.recipe.steps_per_round
        # Numbered on from earlier runs, so that continued weights meet new mixtures.
        first = progress.earlier.steps + progress.steps
        steps = range(first, first + per_round - progress.steps % per_round)
        self.objective.train()
        batches = self.batches.for_round(steps, self.model if progress.rounds else None, self.model.device)
        for step, (clean, noisy) in zip(steps, batches, strict=True):
            used = distributed.from_first(self.budget.used(progress))
            if used >= 1:
                break
            torch.manual_seed(hash((self.recipe.seed, step, distributed.rank())))
            self.objective.progress, self.objective.rate = used, self._rate(used)
            self._count(self.objective.learn(clean, noisy), noisy.numel() * distributed.size())
            bar.set_postfix_str(f"step {progress.steps}, loss {self._recent_loss:.4f}", refresh=False)
            bar.update(self.budget.used(progress) - bar.n)
            if progress.seconds - self._saved_at > _SECONDS_BETWEEN_SAVES:
                self._save_state()
        progress.rounds += 1

    def _rate(self, used: float) -> float:
        recipe = self.recipe
        warm_up = min((self.progress.steps + 1) / (recipe.warmup_steps + 1), 1)
        cool_down = min((1 - used) / recipe.cooldown, 1) if recipe.cooldown else 1
        return recipe.rate * warm_up * cool_down * recipe.decay_per_round**self.progress.rounds

    def _count(self, loss: float | None, samples: int) -> None:
        progress = self.progress
        progress.steps += 1
        self._tick()
        if loss is not None:
            self._skips_in_a_row = 0
            self._recent_loss += (loss - self._recent_loss) * (0.02 if self._recent_loss else 1)
            progress.audio_seconds += samples / SAMPLE_RATE
            return
        progress.skipped_steps += 1
        self._skips_in_a_row += 1
        if self._skips_in_a_row >= _MOST_SKIPS_IN_A_ROW:
            raise UnhissError(
                "training stopped: the loss or its gradient was not finite for "
                f"{self._skips_in_a_row} steps in a row; try a lower rate"
            )

    def _tick(self) -> None:
        (wall, core), self._clocks = self._clocks, (time.monotonic(), time.process_time())
        self.progress.seconds += self._clocks[0] - wall
        self.progress.core_seconds += (self._clocks[1] - core) * distributed.size()

    def _end_round(self) -> None:
        if self.validation:
            self._validate(self.validation)
        self.progress.validated_step = self.progress.steps
        self._tick()
        self._save_state()

    def _validate(self, validation: Validation) -> None:
        progress = self.progress
        self.objective.eval()
        try:
            scores = validation.score(self.model)
        except UnhissError as error:
            raise UnhissError(f"training stopped, as validation failed: {error}") from None
        merit = validation.merit(scores)
        has_learnt = progress.earlier.steps + progress.steps > progress.skipped_steps
        is_best = has_learnt and (progress.best_merit is None or merit > progress.best_merit)
        if is_best:
            save_checkpoint(self.out / WEIGHTS_FILE, self.objective.average, progress.record())
            progress.best_merit = merit
        if self.recipe.patience:
            self._watch_loss(validation)
        skipped = {
            name: count
            for name, count in (self.objective.skipped() | {"steps": progress.skipped_steps}).items()
            if count
        }
        with tqdm.external_write_mode():
            log.info(
                "Step %d, %.1f min: loss %.4f, merit %.3f%s%s\n%s",
                *(progress.steps, progress.seconds / 60, self._recent_loss, merit, " (saved)" * is_best),
                "".join(f"; skipped {name}: {count}" for name, count in skipped.items()),
                validation.table(scores),
            )
        entry = {
            **progress.record().model_dump(),
            "loss": self._recent_loss,
            "merit": merit,
            "skipped": skipped,
        }
        with (self.out / LOG_FILE).open("a", encoding="utf-8") as file:
            print(json.dumps({**entry, "scores": scores, "unprocessed": validation.unprocessed}), file=file)

    @torch.no_grad()
    def _watch_loss(self, validation: Validation) -> None:
        rng = np.random.default_rng(0)
        torch.manual_seed(0)
        total = 0.0
        for pairs in validation.pairs.values():
            for pair in pairs:
                rows = torch.from_numpy(crop(unit_level(pair), self.recipe.crop, rng))[:, None].to(
                    self.model.device
                )
                total += float(sum(self.objective(*rows).values()))
        progress = self.progress
        progress.stale_rounds += 1
        if progress.best_loss is None or total < progress.best_loss:
            progress.best_loss, progress.stale_rounds = total, 0

    def _save_state(self) -> None:
        self._saved_at = self.progress.seconds
        if self.validation:
            save_state(self.out, self.objective, self.progress)
