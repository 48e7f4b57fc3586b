"""Training in a run folder, from wherever it stands to its end."""

import logging
from typing import Any

import torch

from yolofw.errors import UserError
from yolofw.model.summary import summarise
from yolofw.model.weights import read_weights
from yolofw.reports.curves import write_curves
from yolofw.reports.held_out import write_held_out
from yolofw.runs import Result, Run
from yolofw.training.admission import check_same_data
from yolofw.training.checkpoints import read_checkpoint
from yolofw.training.config import Config
from yolofw.training.devices import choose_device, choose_precision
from yolofw.training.distributed import copy_from_first_rank, gather, share_batch_norm
from yolofw.training.feed import Feed, open_training_data
from yolofw.training.input_sizes import InputSizes
from yolofw.training.lightning import run_epochs
from yolofw.training.module import DetectionModule
from yolofw.training.progress import ProgressDisplay
from yolofw.training.provenance import hardware, versions
from yolofw.training.recorder import Listener, Recorder, best_epoch
from yolofw.training.start import describe_model, starting_detector
from yolofw.training.validation import network_ms
from yolofw.training.world import World

logger = logging.getLogger(__name__)


def prepare(config: Config, run: Run | None, world: World) -> DetectionModule:
    """Everything short of training. It writes nothing, so a mistake found here leaves no trace."""
    checkpoint = read_checkpoint(run.checkpoint) if run and run.checkpoint.exists() else None
    dataset = open_training_data(config)
    if run:
        earlier = checkpoint.header if checkpoint else run.result
        check_same_data(run, earlier.data_fingerprint, config, dataset)
    manifest = checkpoint.header.manifest if checkpoint else describe_model(config, dataset)
    if (manifest.preprocessing, manifest.class_names) != (
        config.preprocessing,
        dataset.class_names,
    ):
        raise UserError("The checkpoint was made with another image_size, fit or class list.")
    detector = starting_detector(config, manifest, resuming=checkpoint is not None)
    feed = Feed(config, dataset, InputSizes.of(detector))
    module = DetectionModule(config, manifest, detector, feed, world)
    if checkpoint:
        module.restore(checkpoint)
    return module


def introduce(module: DetectionModule, run: Run, result: Result) -> None:
    """Say what is about to be trained, to the user and in `result`."""
    config, device = module.config, choose_device(module.config.trainer)
    size = summarise(module.detector, config.image_size, config.image_size)
    devices, precision = config.trainer.devices, choose_precision(config.trainer, device)
    result.parameters, result.gflops = size["parameters"], size["gflops"]
    result.data_fingerprint, result.versions = module.feed.dataset.fingerprints, versions()
    result.hardware = hardware(device) | {"devices": devices, "precision": precision}
    where = f"{devices} x {device.type}" if devices > 1 else device.type
    logger.info(
        f"Training {config.model.preset} ({result.parameters:,} parameters) at {config.image_size} "
        f"px on {module.feed.plan.images:,} images, {where} {precision}, in {run.path}"
    )
    if module.history:
        logger.info(f"Going on after epoch {len(module.history)}.")


def fit_as_rank(config: Config, run: Run, world: World, listener: Listener) -> dict[str, Any]:
    """`fit`, as one of several ranks that have joined."""
    level = logging.root.manager.disable
    logging.disable(logging.WARNING)  # the process that has the job has said it all
    try:
        module = prepare(config, run, world)
    finally:
        logging.disable(level)
    standings = gather((len(module.history), module.feed.dataset.fingerprints))
    if any(each != standings[0] for each in standings):
        raise UserError("The ranks see different data or checkpoints. They need one file system.")
    if config.trainer.sync_batch_norm:
        share_batch_norm(module.detector, choose_device(config.trainer))
    return fit(module, run, listener)


def fit(module: DetectionModule, run: Run, listener: Listener) -> dict[str, Any]:
    """Train, and score the best weights on the held-out splits. Gives the fields of `Result`."""
    device = choose_device(module.config.trainer, module.world.local_rank)
    recorder = Recorder(run, module, listener)
    if module.history:  # a crash may have come between the checkpoint and what follows from it
        recorder.publish()
    if len(module.history) < module.config.epochs:
        run_epochs(module, device, [ProgressDisplay(module), recorder])
    return _conclude(module, run, device)


def _conclude(module: DetectionModule, run: Run, device: torch.device) -> dict[str, Any]:
    dataset, best = module.feed.dataset, module.average.detector.to(device)
    is_first = module.world.rank == 0
    if is_first:
        best.load_state_dict(read_weights(run.weights)[0])
    copy_from_first_rank(best.state_dict().values())
    scores = {}
    for name in ("val", "test"):
        if split := dataset.splits.get(name):
            found = module.evaluate(best, name)
            scores[name], detections = found.compute(), found.detections()
            if is_first:
                names, ids = dataset.class_names, dataset.category_ids
                write_held_out(run, name, split, detections, names, ids)
    if not is_first:
        return {}
    write_curves(run)
    return {
        "metrics": scores["val"],
        "test_metrics": scores.get("test"),
        "best_epoch": best_epoch(module.history),
        "latency_ms": network_ms(best, module.manifest),
    }
