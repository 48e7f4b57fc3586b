"""The model as training finds it: anchors chosen, and weights fresh, pretrained or loaded."""

import logging
from collections import Counter
from pathlib import Path

import numpy as np
import torch
from torch import nn

from yolofw.data.anchors import fit_anchors, trained_sizes
from yolofw.data.dataset import Dataset
from yolofw.errors import UserError, abridged
from yolofw.manifest import Architecture, Manifest
from yolofw.model.blocks import Conv
from yolofw.model.builder import build_detector, completed, outline_detector
from yolofw.model.detector import Detector
from yolofw.model.weights import read_weights
from yolofw.runs import Run
from yolofw.structures import Task
from yolofw.training.config import Config

logger = logging.getLogger(__name__)


def own_weights(init: str | None) -> Path | None:
    """The safetensors file that `init` names, directly or as a run folder; None for Darknet's."""
    if init is None:
        return None
    path = Run(Path(init)).weights if Path(init).is_dir() else Path(init)
    if not path.is_file():
        raise UserError(f"init: there is no weights file at {path}.")
    return path if path.suffix == ".safetensors" else None


def describe_model(config: Config, dataset: Dataset) -> Manifest:
    """The manifest of the model that a config trains on a dataset."""
    architecture = completed(config.architecture)
    if architecture.head.options.get("anchors", "has no such option") is None:
        anchors = _fitted_anchors(config, architecture, dataset)
        architecture = architecture.with_options("head", anchors=anchors)
    return Manifest(
        class_names=dataset.class_names,
        category_ids=dataset.category_ids,
        preprocessing=config.preprocessing,
        model=architecture,
    )


def starting_detector(config: Config, manifest: Manifest, *, resuming: bool) -> Detector:
    """With `resuming`, a checkpoint is about to supply the weights, and none are fetched."""
    torch.manual_seed(config.seed)
    detector = build_detector(manifest.model, manifest.task)
    for module in detector.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = config.recipe.batch_norm_momentum
        elif isinstance(module, Conv) and config.recipe.darknet_init:
            module.draw_like_darknet()

    if not resuming:
        _load_first_weights(detector, manifest, config.init)
    if config.freeze_backbone:
        detector.backbone.requires_grad_(False)
    return detector.to(memory_format=torch.channels_last)


def _fitted_anchors(config: Config, architecture: Architecture, dataset: Dataset) -> list | None:
    spec = outline_detector(architecture, Task(dataset.class_names, config.image_size)).spec
    sizes = trained_sizes(dataset.splits["train"], config.preprocessing)
    if not len(sizes):
        return None
    anchors = fit_anchors(sizes, len(spec.levels) * spec.per_cell).astype(np.float64)
    return anchors.round(2).clip(min=0.01).reshape(len(spec.levels), -1, 2).tolist()


def _load_first_weights(detector: Detector, manifest: Manifest, init: str | None) -> None:
    """The backbone's pretrained weights, unless `init` brings that backbone; then `init`'s."""
    file = own_weights(init)
    tensors, origin = read_weights(file) if file else ({}, None)
    if origin is None or origin.model.backbone != manifest.model.backbone:
        getattr(detector.backbone, "load_pretrained", lambda: None)()

    if origin is not None:
        own = detector.state_dict()
        fitting = [key for key in own if key in tensors and tensors[key].shape == own[key].shape]
        detector.load_state_dict({key: tensors[key] for key in fitting}, strict=False)
        if origin.class_names != manifest.class_names:
            logger.info("%s was trained on other classes; the outputs learn the new ones.", file)
        _account_for(detector, set(fitting), init)
    elif init is not None:
        from yolofw.darknet.initialise import load_darknet_weights

        _account_for(detector, set(load_darknet_weights(detector, Path(init))), init)


def _account_for(detector: Detector, loaded: set[str], source: object) -> None:
    """Say what was loaded and what was not, and refuse a source that gave no layer."""
    weights = dict(detector.named_parameters())
    if not any(weights[name].ndim > 1 for name in loaded & weights.keys()):
        raise UserError(
            f"No layer of {source} fits this model. Leave out model=... to train the file's own."
        )
    fresh = [name for name in weights if name not in loaded]
    totals = Counter(name.partition(".")[0] for name in weights)
    missing = Counter(name.partition(".")[0] for name in fresh)
    shares = (f"{part} {total - missing[part]} of {total}" for part, total in totals.items())
    logger.info("Loaded from %s: %s tensors.", source, ", ".join(shares))
    if fresh:
        logger.info("Not loaded, so fresh: %s.", abridged(fresh, 6))
