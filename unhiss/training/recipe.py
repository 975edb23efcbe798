"""Every setting of a training run, as the [recipe] tables of hub_configs/ give them."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class _Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class LossWeights(_Settings):
    """A term of weight 0 is not computed."""

    # The papers' seven.
    metric: float = 0
    magnitude: float = 0
    phase: float = 0
    complex: float = 0
    consistency: float = 0
    time: float = 0
    multi_resolution: float = 0
    auxiliary: float = 0
    # Ours.
    compressed: float = 0
    perceptual: float = 0
    error_db: float = 0
    recognition: float = 0


class Mixing(_Settings):
    snr_db: tuple[float, float] = (-5, 20)
    dynamic: bool = True
    """Whether a paired set is mixed afresh, or used as it is."""
    augment: bool = True
    """Whether speech and noise are varied, and babble and coloured noise added to the recordings."""
    dereverberate: bool = False
    """Whether the target of reverberant speech is the dry speech."""
    wet: tuple[float, float] = (0.1, 1.0)
    noise_in_room: bool = False
    """Whether the noise goes through the speech's room too, as in the SE-MSB paper."""
    clipping_db: tuple[float, float] = (0, 1.5)
    # Shares of the examples.
    reverberant: float = Field(default=0, ge=0, le=1)
    clipped: float = Field(default=0, ge=0, le=1)
    sibilant: float = Field(default=0, ge=0, le=1)
    band_limited: float = Field(default=0, ge=0, le=1)
    noise_only: float = Field(default=0, ge=0, le=1)
    noiseless: float = Field(default=0, ge=0, le=1)
    gapped: float = Field(default=0, ge=0, le=1)


class Recipe(_Settings):
    objective: Literal["supervised", "bridge", "rollout"] = "supervised"
    pairs: Literal["true", "arbitrary", "self-made"] = "true"
    """The last two take a pool of clean speech and a pool of degraded speech."""
    batch: int = Field(default=4, ge=1)
    crop: int = Field(default=24_320, ge=4_000)
    steps: int = Field(default=100_000, ge=1)
    """The length of a run that is given no budget."""
    steps_per_round: int = Field(default=1_000, ge=1)
    """A round ends with validation and a checkpoint."""
    patience: int | None = Field(default=None, ge=1)
    """Rounds without a lower validation loss after which to stop."""
    seed: int = 0

    optimiser: Literal["muon", "adamw"] = "muon"
    rate: float = Field(default=5e-3, gt=0)
    betas: tuple[float, float] = (0.9, 0.99)
    weight_decay: float = Field(default=0.01, ge=0)
    clip_norm: float | None = Field(default=None, gt=0)
    warmup_steps: int = Field(default=30, ge=0)
    cooldown: float = Field(default=0.7, ge=0, le=1)
    """The last share of the run, over which the rate falls to zero."""
    decay_per_round: float = Field(default=1, gt=0, le=1)
    average: float = Field(default=0.998, ge=0, lt=1)
    """The decay of the moving average of the weights, which is what is validated and saved."""

    fine_tuning: float = Field(default=0, ge=0, le=1)
    """The last share of a run with arbitrary pairs, in which the model simulates each crop's partner."""
    simulation_steps: int = Field(default=20, ge=1)
    carried_rows: int = Field(default=0, ge=0)
    """Rows of each roll-out batch that the model has itself moved along the bridge."""

    losses: LossWeights = LossWeights()
    recogniser: str = "openai/whisper-tiny"
    """The Whisper model, on the Hub or in a folder, whose encoder the `recognition` term uses."""
    mixing: Mixing = Mixing()
