"""Training one config."""

from collections.abc import Iterable
from pathlib import Path

from yolofw.errors import UserError
from yolofw.experiments.compose import compose
from yolofw.experiments.folders import check_vacant
from yolofw.runs import Run
from yolofw.training.config import Config
from yolofw.training.consent import check_consent
from yolofw.training.tracking import check_tracker


def train(*overrides: str) -> Run:
    """Train as `yolofw train` does with the same overrides, and return the finished run."""
    return train_config(compose(overrides))


def train_config(config: Config) -> Run:
    from yolofw.training.job import start

    check_vacant(config.run_dir)
    return start(config)


def check_inputs(configs: Iterable[Config]) -> None:
    """Refuse once what would fail job after job. Datasets are fetched and indexed on the way."""
    from yolofw.training.feed import open_training_data

    opened = set()
    for config in configs:
        check_tracker(config.logger)
        if config.init is not None and not Path(config.init).exists():
            raise UserError(f"init names {config.init}, which does not exist.")
        if (data := config.data.model_dump_json()) not in opened:
            opened.add(data)
            open_training_data(config)


def check_resumable(run: Run) -> None:
    """The same for a job that was planned earlier, and perhaps by someone else."""
    from yolofw.training.admission import check_no_links

    if not run.exists():
        raise UserError(f"{run.config_file} is gone, so that job cannot be run. Put it back.")
    check_no_links(run)
    config = Config.parse(run.config)
    check_consent(config, has_weights=run.checkpoint.exists())
    check_tracker(config.logger)
