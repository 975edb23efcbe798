"""The training methods, by the name that a recipe uses."""

from unhiss.training.objectives.base import Objective
from unhiss.training.objectives.bridge import BridgeMatching
from unhiss.training.objectives.rollout import Rollout
from unhiss.training.objectives.supervised import Supervised

OBJECTIVES: dict[str, type[Objective]] = {
    "supervised": Supervised,
    "bridge": BridgeMatching,
    "rollout": Rollout,
}
