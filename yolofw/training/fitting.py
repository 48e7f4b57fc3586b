"""Training in a run folder, from wherever it stands to its end."""

import logging
import math
import warnings
from collections.abc import Sequence

import torch
from pytorch_lightning import Trainer
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.utilities.warnings import PossibleUserWarning

from yolofw.data.dataset import Dataset
from yolofw.errors import UserError
from yolofw.manifest import Manifest
from yolofw.model.detector import Detector
from yolofw.model.summary import summarise
from yolofw.model.weights import read_weights
from yolofw.reports.curves import write_curves
from yolofw.reports.held_out import write_held_out
from yolofw.runs import Result, Run
from yolofw.training.checkpoints import AtomicCheckpoints, read_checkpoint
from yolofw.training.config import Config
from yolofw.training.devices import choose_device, choose_precision
from yolofw.training.feed import Feed, accumulation
from yolofw.training.module import DetectionModule
from yolofw.training.provenance import hardware
from yolofw.training.recorder import Listener, ProgressDisplay, Recorder, best_epoch
from yolofw.training.start import describe_model, starting_detector
from yolofw.training.validation import latency_ms

logger = logging.getLogger(__name__)


def prepare(config: Config, dataset: Dataset, run: Run) -> DetectionModule:
    """Everything short of training. It writes nothing, so a mistake found here leaves no trace."""
    resuming = run.checkpoint.exists()
    if resuming:
        manifest = Manifest.parse(read_checkpoint(run.checkpoint)["manifest"], run.checkpoint)
    else:
        manifest = describe_model(config, dataset)
    detector = starting_detector(config, manifest, resuming=resuming)
    size_step = _size_step(detector)
    if size_step is None and config.augment.multi_scale:
        raise UserError("This model takes one input size only. Set augment.multi_scale=null.")
    return DetectionModule(config, manifest, detector, Feed(config, dataset, size_step))


def fit(module: DetectionModule, run: Run, result: Result, listeners: Sequence[Listener]) -> None:
    """Train, score the best weights on the held-out splits, and fill in `result`."""
    config, device = module.config, choose_device(module.config.trainer)
    size = summarise(module.detector, config.image_size, config.image_size)
    precision = choose_precision(config.trainer, device)
    result.parameters, result.gflops = size["parameters"], size["gflops"]
    result.hardware = hardware(device) | {"precision": precision}
    logger.info(
        f"Training {config.model.preset} ({result.parameters:,} parameters) at {config.image_size} "
        f"px on {module.feed.plan.images:,} images, {device.type} {precision}, in {run.path}"
    )

    logging.getLogger("pytorch_lightning").setLevel(logging.WARNING)
    logging.getLogger("lightning_fabric").setLevel(logging.WARNING)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", PossibleUserWarning)  # advice that does not apply here
        warnings.filterwarnings("ignore", ".*LeafSpec.*")
        trainer = Trainer(
            accelerator=device.type,
            devices=1,
            precision=precision,
            max_epochs=config.epochs,
            accumulate_grad_batches=accumulation(config, 1),
            callbacks=[ProgressDisplay(module), Recorder(run, module, listeners)],
            plugins=[AtomicCheckpoints(), LightningEnvironment()],
            benchmark=not config.augment.multi_scale,
            use_distributed_sampler=False,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        checkpoint = run.checkpoint if run.checkpoint.exists() else None
        trainer.fit(module, ckpt_path=checkpoint, weights_only=True)
    _conclude(module, run, result, trainer.strategy.root_device)


def _conclude(module: DetectionModule, run: Run, result: Result, device: torch.device) -> None:
    dataset, best = module.feed.dataset, module.average.detector.to(device)
    best.load_state_dict(read_weights(run.weights)[0])
    scores = {}
    for name in ("val", "test"):
        if split := dataset.splits.get(name):
            found = module.evaluate(best, name)
            scores[name] = found.compute()
            write_held_out(
                run, name, split, found.detections(), dataset.class_names, dataset.category_ids
            )
    result.metrics, result.test_metrics = scores["val"], scores.get("test")
    result.best_epoch = best_epoch(module.history)
    result.latency_ms = latency_ms(best, module.manifest)
    run.write_history(module.history)
    write_curves(run)


@torch.no_grad()
def _size_step(detector: Detector) -> int | None:
    """What the sides of other inputs must be multiples of, if the model takes any others."""
    if detector.spec.fixed_grid:
        return None
    step = math.lcm(32, *(level.stride for level in detector.spec.levels))
    modes = {module: module.training for module in detector.modules()}
    try:
        detector.eval().maps(torch.zeros(1, 3, 2 * step, 3 * step))
    except (AssertionError, RuntimeError, ValueError):  # as a transformer's position table does
        return None
    finally:
        for module, training in modes.items():
            module.training = training
    return step
