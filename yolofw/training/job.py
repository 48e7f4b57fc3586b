"""One training's life: claim a folder, work in it, and leave a true status whatever happens."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import torch

from yolofw.errors import UserError
from yolofw.runs import Result, Run, new_folder
from yolofw.training.config import Config
from yolofw.training.feed import open_training_data
from yolofw.training.fitting import fit, prepare
from yolofw.training.provenance import versions
from yolofw.training.recorder import Listener
from yolofw.training.tracking import check_tracker, tracked


def start(config: Config, listeners: Sequence[Listener] = ()) -> Run:
    """Train in the new folder `config.run_dir`."""
    run = Run(Path(config.run_dir or new_folder(config.model.preset)))
    if run.exists():
        raise UserError(
            f"{run.path} already holds a run. Choose another run_dir, or finish that one with "
            "`yolofw resume`."
        )
    _work(config, run, listeners)
    return run


def resume(run: Run, listeners: Sequence[Listener] = ()) -> Run:
    """Train from the last whole epoch, or from the start if the folder holds only a config."""
    if run.result.status != "finished":
        _work(Config.parse(run.config), run, listeners)
    return run


def _work(config: Config, run: Run, listeners: Sequence[Listener]) -> None:
    began, earlier = time.perf_counter(), run.result
    if config.trainer.threads:
        torch.set_num_threads(config.trainer.threads)
    check_tracker(config.logger)
    dataset = open_training_data(config)
    if earlier.data_fingerprint not in ({}, dataset.fingerprints):
        raise UserError(f"The data has changed since {run.path} began, so it cannot be resumed.")
    module = prepare(config, dataset, run)

    result = Result(status="running", data_fingerprint=dataset.fingerprints, versions=versions())
    with run.locked(), _logging_to(run.log_file):
        run.write_config(config.model_dump(mode="json"))
        run.write_result(result)
        with tracked(config, run) as track:
            try:
                fit(module, run, result, [track, *listeners])
                result.status = "finished"
            except (KeyboardInterrupt, SystemExit):
                result.status = "interrupted"
                raise
            except Exception as error:
                result.status, result.error = "failed", str(error)
                raise
            finally:
                result.seconds = earlier.seconds + time.perf_counter() - began
                run.write_result(result)


@contextmanager
def _logging_to(file: Path) -> Iterator[None]:
    handler, logger = logging.FileHandler(file, encoding="utf-8"), logging.getLogger("yolofw")
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        handler.close()
