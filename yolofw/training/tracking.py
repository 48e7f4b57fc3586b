"""Copies of a run's record for a tracker. Importing this is quick: no tracker loads here."""

import logging
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Literal, Protocol

from pydantic import Field

from yolofw.errors import import_extra
from yolofw.schemas import Settings

if TYPE_CHECKING:
    from yolofw.runs import Result, Row, Run
    from yolofw.training.config import Config

logger = logging.getLogger(__name__)


class LoggerOptions(Settings):
    """The `logger` section of a config. All but the name are for W&B."""

    name: Literal["none", "wandb", "tensorboard"] = "none"
    offline: bool = False
    """Only write files, for `wandb sync` to upload later. WANDB_MODE=offline does the same."""
    project: str | None = Field(default=None, pattern=r"^[^/\\#?%:]{1,128}$")
    """Null: WANDB_PROJECT, or else yolofw."""
    entity: str | None = None
    group: str | None = None
    """Null: the folder's name of the sweep or search, if there is one."""
    tags: tuple[str, ...] = ()

    @property
    def is_online(self) -> bool:
        switched_off = os.environ.get("WANDB_MODE") in ("offline", "dryrun", "disabled")
        return self.name == "wandb" and not (self.offline or switched_off)


class Tracker(Protocol):
    def log_epoch(self, row: Mapping[str, float]) -> None: ...

    def log_outcome(self, result: "Result") -> None:
        """The closing scores and pictures of a finished run."""

    def close(self, result: "Result") -> None: ...


def check_tracker(options: LoggerOptions) -> None:
    """Refuse a tracker that cannot start, while that still costs the user nothing."""
    if options.name == "tensorboard":
        import_extra("tensorboard", "tensorboard")
    elif options.is_online:
        from yolofw.training.wandb_tracker import check_key

        check_key()


@contextmanager
def tracked(config: "Config", run: "Run") -> Iterator[Callable[["Row"], None]]:
    """Gives a listener for each epoch's row. `result.json` must be final when the block ends."""
    tracker = None
    with _forgiven("start"):
        tracker = _open(config, run)
    if tracker is None:
        yield lambda row: None
        return

    def listen(row: "Row") -> None:
        with _forgiven("log an epoch"):
            tracker.log_epoch({key: value for key, value in row.items() if value is not None})

    try:
        yield listen
    finally:
        try:
            with _forgiven("log the closing scores"):
                if run.result.status == "finished":
                    tracker.log_outcome(run.result)
        finally:
            with _forgiven("close"):
                tracker.close(run.result)


def closing_scores(result: "Result") -> dict[str, float]:
    """The best weights' scores on each held-out split, overall and by class, and their cost."""
    figures = result.model_dump(include={"best_epoch", "parameters", "gflops", "latency_ms"})
    for split, metrics in (("val", result.metrics), ("test", result.test_metrics)):
        scores = dict(metrics or {})
        for name, of_class in scores.pop("per_class", {}).items():
            figures[f"{split}_ap/{name}"] = of_class["map"]
        figures |= {f"{split}/{key}": value for key, value in scores.items()}
    return {key: value for key, value in figures.items() if value is not None}


def _open(config: "Config", run: "Run") -> Tracker | None:
    if config.logger.name == "wandb":
        from yolofw.training.wandb_tracker import WandbTracker

        return WandbTracker(config, run)
    if config.logger.name == "tensorboard":
        from yolofw.training.tensorboard_tracker import TensorBoardTracker

        return TensorBoardTracker(run)
    return None


@contextmanager
def _forgiven(action: str) -> Iterator[None]:
    """The run folder is the record, so no trouble of a tracker's is worth a training."""
    try:
        yield
    except Exception as error:
        logger.warning(f"The tracker failed to {action} ({error}). The run folder is not affected.")
