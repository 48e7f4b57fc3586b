"""Settings of a sweep or a search. They belong to no run, and so not to a run's config."""

import json
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from yolofw.errors import UserError, explain, suggest
from yolofw.experiments.alphabet import from_ascii
from yolofw.schemas import Settings

MAX_JOBS = 1000
"""In one sweep or search. It is also the size of SLURM's largest job array, by default."""

_Flag = Annotated[str, Field(pattern=r"^[a-z][a-z_-]*$")]
_Line = Annotated[str, Field(pattern=r"^[^\r\n]+$")]


class LauncherOptions(Settings):
    """Where jobs run. All after `jobs` are for SLURM, under the names that submitit gives them."""

    name: Literal["local", "slurm"] = "local"
    jobs: int | None = Field(default=None, ge=1, le=MAX_JOBS)
    """How many run at once. Null: one on this machine, and all that a cluster has room for."""
    partition: _Line | None = None
    account: _Line | None = None
    qos: _Line | None = None
    constraint: _Line | None = None
    gpus_per_node: NonNegativeInt | None = None
    """Null: `trainer.devices`, or none with `trainer=cpu`."""
    cpus_per_task: PositiveInt | None = None
    """Null: four for each device."""
    mem_gb: PositiveFloat | None = None
    timeout_min: int = Field(default=240, ge=3)
    max_num_timeout: NonNegativeInt = 30
    """How often a job that runs out of time goes back into the queue."""
    additional_parameters: dict[_Flag, bool | int | _Line] = Field(default_factory=dict)
    """Any other flags of sbatch."""

    @model_validator(mode="after")
    def _ignores_nothing(self) -> Self:
        for key in self.model_dump(exclude_defaults=True, exclude={"name", "jobs"}):
            if self.name != "slurm":
                raise ValueError(f"{key} is a setting of SLURM's. Add launcher=slurm")
        return self


class TuneOptions(Settings):
    trials: int = Field(default=20, ge=1, le=MAX_JOBS)
    metric: Literal["map", "map50", "map75", "voc07"] = "map"
    """The validation score to raise."""
    prune: bool = True
    """Stop a trial that is below the median of the finished ones, after a third of its epochs."""
    seed: int = Field(default=0, ge=0, lt=2**32)
    """Of the search. Each trial's own seed is the top-level key."""


Options = TypeVar("Options", LauncherOptions, TuneOptions)


def take_section(
    section: str, defaults: Options, overrides: Sequence[str]
) -> tuple[Options, list[str]]:
    """`defaults` as the overrides under `section` change them, and the other overrides."""
    fields = type(defaults).model_fields
    typed: dict[str, Any] = {}
    others = []
    for text in overrides:
        key, _, value = text.lstrip("+").partition("=")
        head, dot, field = key.partition(".")
        if head != section:
            others.append(text)
        elif (field := field if dot else "name") in fields:
            typed[field] = _plain_value(key, value)
        else:
            known = (f"{section}.{each}" for each in fields)
            raise UserError(f"There is no key '{key}'. {suggest(key, known)}")
    values = defaults.model_dump(mode="json")
    if typed.get("name", values.get("name")) != values.get("name"):
        values = {}  # one launcher's settings mean nothing to another
    try:
        return defaults.model_validate_json(json.dumps(values | typed)), others
    except ValidationError as error:
        raise UserError(explain(error, section)) from None


def _plain_value(key: str, value: str) -> Any:
    from yolofw.experiments.axes import parse_with_hydra

    parsed = parse_with_hydra(key, value)
    if parsed.is_sweep_override():
        raise UserError(f"{key} takes one value. Put quotes around one with commas: \"'a,b'\".")
    return from_ascii(parsed.value())
