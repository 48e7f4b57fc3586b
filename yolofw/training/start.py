"""The model as training finds it: anchors chosen, and weights fresh, pretrained or loaded."""

import logging
from collections import Counter
from pathlib import Path

import numpy as np
import torch
from torch import nn

from yolofw.data.anchors import fit_anchors
from yolofw.data.augment import trainable
from yolofw.data.dataset import Dataset
from yolofw.data.preprocess import fitted_size
from yolofw.errors import UserError
from yolofw.manifest import Architecture, Manifest
from yolofw.model.blocks import Conv
from yolofw.model.builder import build_detector, completed, outline_detector
from yolofw.model.detector import Detector
from yolofw.model.weights import read_weights
from yolofw.ops import boxes as box_ops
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
        source = own_weights(config.init)
        if source is None or read_weights(source)[1].model.backbone != manifest.model.backbone:
            getattr(detector.backbone, "load_pretrained", lambda: None)()
        if config.init:
            _load_init(detector, manifest, config.init)
    if config.freeze_backbone:
        detector.backbone.requires_grad_(False)
    return detector.to(memory_format=torch.channels_last)


def _fitted_anchors(config: Config, architecture: Architecture, dataset: Dataset) -> list | None:
    spec = outline_detector(architecture, Task(dataset.class_names, config.image_size)).spec
    split, preprocessing = dataset.splits["train"], config.preprocessing
    scales = [fitted_size(w, h, preprocessing) for w, h in split.sizes.tolist()] / split.sizes
    sizes = (box_ops.sizes(split.objects.boxes) * scales[split.owners])[trainable(split)]
    if not len(sizes):
        return None
    anchors = fit_anchors(sizes, len(spec.levels) * spec.per_cell).astype(np.float64)
    return anchors.round(2).clip(min=0.01).reshape(len(spec.levels), -1, 2).tolist()


def _load_init(detector: Detector, manifest: Manifest, init: str) -> None:
    own = detector.state_dict()
    if source := own_weights(init):
        tensors, origin = read_weights(source)
        loaded = [key for key in own if key in tensors and tensors[key].shape == own[key].shape]
        detector.load_state_dict({key: tensors[key] for key in loaded}, strict=False)
        if origin.class_names != manifest.class_names:
            logger.info("%s was trained on other classes; the outputs learn the new ones.", source)
    else:
        from yolofw.darknet.initialise import load_darknet_weights

        loaded = load_darknet_weights(detector, Path(init))

    weights = [name for name, _ in detector.named_parameters()]
    fresh = sorted(set(weights) - set(loaded), key=weights.index)
    if not any(own[name].ndim > 1 for name in set(weights) - set(fresh)):
        raise UserError(
            f"No layer of {init} fits this model. Leave out model=... to train the file's own."
        )
    totals = Counter(name.partition(".")[0] for name in weights)
    missing = Counter(name.partition(".")[0] for name in fresh)
    shares = (f"{part} {total - missing[part]} of {total}" for part, total in totals.items())
    logger.info("Loaded from %s: %s tensors.", init, ", ".join(shares))
    if fresh:
        more = f" and {len(fresh) - 6} more" if len(fresh) > 6 else ""
        logger.info("Not loaded, so fresh: %s%s.", ", ".join(fresh[:6]), more)
