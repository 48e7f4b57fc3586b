"""How many objects a model has no slot for."""

from dataclasses import replace

import numpy as np
import torch

from yolofw.data.dataset import Dataset
from yolofw.data.preprocess import fitted_size
from yolofw.model.builder import build_criterion, outline_detector
from yolofw.model.coders import DistanceCoder
from yolofw.model.contracts import Targets
from yolofw.training.config import Config
from yolofw.training.start import describe_model


@torch.no_grad()
def unmatched_objects(config: Config, dataset: Dataset) -> int:
    """The training objects that the model's own assigner leaves out, before any training."""
    manifest, side = describe_model(config, dataset), config.image_size
    outline = outline_detector(manifest.model, manifest.task).eval()
    shapes = outline.maps(next(outline.parameters()).new_zeros(1, 3, side, side))
    predictions = outline.spec.read([torch.zeros(each.shape) for each in shapes], side, side)
    if isinstance(coder := outline.spec.coder, DistanceCoder):
        # Even odds would mean boxes 15 cells wide, which no small object could claim.
        near = -torch.arange(float(coder.bins)).repeat(4)
        predictions = replace(predictions, raw_box=predictions.raw_box + near)
    assign = build_criterion(manifest.model, outline.spec).assigner

    split, unmatched = dataset.splits["train"], 0
    for index, kept in enumerate(np.split(split.objects.trainable, split.offsets[1:-1])):
        if not kept.any():
            continue
        objects, size = split.objects_of(index)[kept], split.sizes[index]
        fitted = np.array(fitted_size(int(size[0]), int(size[1]), manifest.preprocessing))
        boxes = objects.boxes * np.tile(fitted / size, 2) + np.tile((side - fitted) // 2, 2)
        columns = boxes.astype(np.float32), objects.labels, np.ones(len(objects), bool)
        matches = assign(predictions, Targets(*(torch.from_numpy(c)[None] for c in columns)))
        unmatched += int((~matches.matched).sum())
    return unmatched
