"""Training one config."""

from yolofw.experiments.compose import compose
from yolofw.runs import Run, new_folder
from yolofw.training.config import Config

__all__ = ["new_folder", "train", "train_config"]


def train(*overrides: str) -> Run:
    """Train as `yolofw train` does with the same overrides, and return the finished run."""
    return train_config(compose(overrides))


def train_config(config: Config) -> Run:
    from yolofw.training.job import start

    return start(config)
