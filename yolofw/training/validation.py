"""Scoring a detector on a split, through the very predictor that `eval` and `predict` use."""

import numpy as np

from yolofw.data.image_cache import ResizedImages
from yolofw.inference.predictor import EVALUATION, Predictor
from yolofw.inference.timing import median_ms
from yolofw.inference.torch_runtime import TorchRuntime
from yolofw.manifest import Manifest
from yolofw.metrics.torchmetric import DetectionScores
from yolofw.model.detector import Detector
from yolofw.structures import Split

_BATCH_SIZE = 8


def validate(
    detector: Detector,
    manifest: Manifest,
    split: Split,
    images: ResizedImages,
    rank: int = 0,
    devices: int = 1,
) -> DetectionScores:
    """Ranks take whole batches in turn, so each image counts once and sees the same arithmetic."""
    predictor = Predictor(TorchRuntime(detector), manifest)
    scores = DetectionScores(split, manifest.class_names)
    for start in range(rank * _BATCH_SIZE, len(split), devices * _BATCH_SIZE):
        indices = range(len(split))[start : start + _BATCH_SIZE]
        sizes = [(width, height) for width, height in split.sizes[indices].tolist()]
        scores.update(indices, predictor.detect([images[i] for i in indices], EVALUATION, sizes))
    return scores


def network_ms(detector: Detector, manifest: Manifest) -> float:
    """The time of the network and its decoding on one image."""
    runtime, size = TorchRuntime(detector), manifest.preprocessing
    canvas = np.full((1, size.height, size.width, 3), size.fill, np.uint8)
    return median_ms(lambda: runtime(canvas), repeats=5)
