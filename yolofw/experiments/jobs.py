"""Training one config."""

import itertools
import time
from pathlib import Path

from yolofw.experiments.compose import compose
from yolofw.runs import Run
from yolofw.training.config import Config


def train(*overrides: str) -> Run:
    """Train as `yolofw train` does with the same overrides, and return the finished run."""
    return train_config(compose(overrides))


def train_config(config: Config) -> Run:
    from yolofw.training.job import start

    folder = config.run_dir or str(new_folder(config.model.preset))
    return start(config.model_copy(update={"run_dir": folder}))


def new_folder(name: str) -> Path:
    """A folder under runs/ that no other process can have been given."""
    stem = Path("runs", f"{time.strftime('%Y%m%d-%H%M%S')}-{name}").absolute()
    for attempt in itertools.count(1):
        folder = stem if attempt == 1 else stem.with_name(f"{stem.name}-{attempt}")
        try:
            folder.mkdir(parents=True)
        except FileExistsError:
            continue
        break
    return folder
