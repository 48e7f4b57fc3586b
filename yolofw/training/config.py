"""A training's whole configuration, checked. Importing this is quick: no torch, no Hydra.

The defaults here are neutral; the recipes in conf/recipe give the values that train well.
"""

import json
from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
)

from yolofw.data.augment_options import AugmentOptions
from yolofw.data.options import DataOptions
from yolofw.errors import UserError, explain
from yolofw.manifest import Architecture, Fit, ImageSide, Preprocessing
from yolofw.schemas import Settings, Share
from yolofw.training.devices import TrainerOptions
from yolofw.training.tracking import LoggerOptions


class ModelOptions(Architecture):
    preset: str
    """The preset that these parts started from."""
    image_size: ImageSide
    """The size that the preset was published at, and the default of the top-level key."""
    fit: Fit = "letterbox"
    """Likewise the default of the top-level key."""


class RecipeOptions(Settings):
    """What a recipe decides about the model itself. The presets' parts refer to these keys."""

    name: str = "modern"
    anchors: tuple[tuple[tuple[float, float], ...], ...] | None = None
    prior: str = "compact"
    batch_norm: bool = True
    """Add batch norm to YOLOv1, which had none."""
    batch_norm_momentum: float = Field(default=0.1, gt=0, le=1)
    darknet_init: bool = False
    """Draw the first weights as Darknet does."""


class OptimOptions(Settings):
    name: Literal["muon", "adamw", "sgd"] = "muon"
    lr: PositiveFloat | None = None
    """The peak learning rate. Null: from the optimiser, the batch and the number of steps."""
    momentum: float = Field(default=0.9, gt=0, lt=1)
    nesterov: bool = True
    weight_decay: NonNegativeFloat | None = None
    """On weights, not on biases or batch norm. Null: the optimiser's usual value."""
    l1: NonNegativeFloat = 0.0
    """A penalty on the absolute values of the same weights."""
    clip: PositiveFloat | None = None
    """The largest norm of a step's gradient."""
    loss_scale: PositiveFloat = 1.0
    muon_limit: PositiveInt | None = None
    """Muon takes a wider matrix in bands of this many rows. Null: what pays on the device."""


class ScheduleOptions(Settings):
    """The learning rate over time. Times are shares of all steps."""

    warmup: Share = 0.0
    warmup_steps: NonNegativeInt = 0
    """The warm-up lasts at least this many steps."""
    warmup_from: Share = 0.0
    warmup_power: PositiveFloat = 1.0
    decay: Literal["linear", "cosine", "steps"] = "linear"
    decay_span: tuple[Share, Share] = (0.0, 1.0)
    """When a linear or cosine decay starts and ends."""
    final: Share = 1.0
    """Where it ends, as a share of the peak."""
    drops: tuple[Share, ...] = ()
    """When `steps` divides the rate by ten."""


class AverageOptions(Settings):
    """The moving average of the weights, which is what gets validated and saved."""

    decay: float = Field(default=0.0, ge=0, lt=1)
    """Zero for no averaging."""
    ramp: Literal["ratio", "exponential"] = "ratio"
    """The decay rises as step / (step + ramp_steps), or as 1 - exp(-step / ramp_steps)."""
    ramp_steps: PositiveInt = 20


class Config(Settings):
    model: ModelOptions
    data: DataOptions = DataOptions()
    image_size: ImageSide
    fit: Fit
    epochs: PositiveInt
    batch_size: int = Field(default=8, ge=1, le=65_536)
    """Images in one update of the weights, over all devices."""
    micro_batch_size: PositiveInt | None = None
    """The most that a device takes at once. Gradients accumulate up to `batch_size`."""
    steps_per_epoch: PositiveInt | None = None
    """Null: one pass over the training images."""
    validate_every: PositiveInt | None = None
    """In epochs. Null: as often as costs little."""
    seed: int = Field(default=0, ge=0, lt=2**32)
    init: str | None = None
    """Weights to start from: ours, a run folder, or Darknet's."""
    freeze_backbone: bool = False
    recipe: RecipeOptions = RecipeOptions()
    optim: OptimOptions = OptimOptions()
    schedule: ScheduleOptions = ScheduleOptions()
    average: AverageOptions = AverageOptions()
    augment: AugmentOptions = AugmentOptions()
    workers: int | None = Field(default=None, ge=0, le=256)
    """Loader processes for each device. Null: none on a CPU, up to eight beside a GPU."""
    cache: bool = True
    """Keep the resized images in RAM, if they fit."""
    compile: bool = False
    trainer: TrainerOptions = TrainerOptions()
    logger: LoggerOptions = LoggerOptions()
    run_dir: str | None = None
    """Null: a new folder under runs/."""

    @property
    def architecture(self) -> Architecture:
        return Architecture(
            **{kind: getattr(self.model, kind) for kind in Architecture.model_fields}
        )

    @property
    def preprocessing(self) -> Preprocessing:
        return Preprocessing(width=self.image_size, height=self.image_size, fit=self.fit)

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate_json(json.dumps(values, default=str))
        except ValidationError as error:
            raise UserError(f"The config is not valid.\n{explain(error)}") from None
