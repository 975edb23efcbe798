"""Where a run stands, and the file from which it resumes."""

import pickle
from pathlib import Path
from typing import Any

import torch
from pydantic import BaseModel

from unhiss.enhancers.checkpoint import TrainingRecord
from unhiss.errors import UnhissError
from unhiss.files import replacing
from unhiss.training.objectives import Objective

STATE_FILE = "resume.pt"
_FORMAT = 1


class Progress(BaseModel):
    """This run's counts. `earlier` is the training that its first weights had already had."""

    earlier: TrainingRecord = TrainingRecord()
    steps: int = 0
    skipped_steps: int = 0
    seconds: float = 0
    core_seconds: float = 0
    audio_seconds: float = 0
    rounds: int = 0
    validated_step: int = 0
    best_merit: float | None = None
    best_loss: float | None = None
    stale_rounds: int = 0

    def record(self) -> TrainingRecord:
        return TrainingRecord(
            hours=self.earlier.hours + self.seconds / 3600,
            core_hours=self.earlier.core_hours + self.core_seconds / 3600,
            steps=self.earlier.steps + self.steps,
            audio_hours=self.earlier.audio_hours + self.audio_seconds / 3600,
        )


def _identity(objective: Objective) -> dict[str, Any]:
    """What fixes the shapes of the saved state. The rest of a recipe may change when a run resumes."""
    network, recipe = objective.network, objective.recipe
    method = recipe.objective, recipe.optimiser, recipe.losses.metric > 0
    return {"architecture": network.architecture, "config": network.config.model_dump(), "method": method}


def _is_same_run(saved: dict[str, Any], objective: Objective) -> bool:
    """A setting that the saved run did not know yet was at its default."""
    defaults = objective.network.config_type().model_dump()
    return saved | {"config": defaults | saved["config"]} == _identity(objective)


def save_state(folder: Path, objective: Objective, progress: Progress) -> None:
    state = {"objective": objective.state_dict(), "progress": progress.model_dump()}
    with replacing(folder / STATE_FILE) as partial:
        torch.save({"format": _FORMAT, "identity": _identity(objective), **state}, partial)


def load_state(folder: Path, objective: Objective) -> Progress | None:
    """Puts a saved run back into `objective`, if the folder has one."""
    path = folder / STATE_FILE
    if not path.exists():
        return None
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError, RuntimeError, EOFError, OSError:
        raise UnhissError(
            f"{path} is damaged; start a new run from the weights beside it with --init"
        ) from None
    if state.get("format") != _FORMAT or not _is_same_run(state["identity"], objective):
        raise UnhissError(f"{folder} holds a run of another network or method; choose another --out")
    objective.load_state_dict(state["objective"])
    return Progress(**state["progress"])
