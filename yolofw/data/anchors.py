"""Anchors by k-means with 1 - IoU as the distance, as in the YOLOv2 paper."""

import numpy as np

from yolofw.data.preprocess import fitted_sizes
from yolofw.errors import UserError
from yolofw.manifest import Preprocessing
from yolofw.ops import boxes as box_ops
from yolofw.structures import Split

_MAX_BOXES = 20_000  # a sample of this size settles a few centres as well as a million boxes do
_MAX_STEPS = 50
_STARTS = 4


def trained_sizes(split: Split, preprocessing: Preprocessing) -> np.ndarray:
    """[N, 2] the widths and heights of the objects that are trained on, in the input's pixels."""
    scales = fitted_sizes(split, preprocessing) / split.sizes
    return (box_ops.sizes(split.objects.boxes) * scales[split.owners])[split.objects.trainable]


def fit_anchors(sizes: np.ndarray, count: int) -> np.ndarray:
    """[N, 2] widths and heights to [count, 2] distinct anchors, smallest area first."""
    sizes = np.asarray(sizes, np.float32).reshape(-1, 2)
    sizes = sizes[(sizes > 0).all(axis=1)]
    if not len(sizes):
        raise UserError("Anchors cannot be fitted: the training split has no box with an area.")
    random = np.random.default_rng(0)
    if len(sizes) > _MAX_BOXES:
        sizes = random.choice(sizes, _MAX_BOXES, replace=False)
    if len(np.unique(sizes, axis=0)) < count:
        # Equal anchors would leave all but one of them untrained, so spread the boxes in scale.
        scales = np.geomspace(0.5, 2, 2 * count + 1, dtype=np.float32)
        sizes = (sizes[:, None] * scales[:, None]).reshape(-1, 2)
    trials = [_refine(sizes, _spread(sizes, count, random)) for _ in range(_STARTS)]
    anchors = max(trials, key=lambda anchors: best_iou(sizes, anchors).mean())
    return anchors[np.argsort(anchors.prod(axis=1), kind="stable")]


def best_iou(sizes: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """[N] each box's IoU with the anchor that fits it best, when their centres coincide."""
    return _shape_iou(sizes, anchors).max(axis=0)


def _shape_iou(sizes: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """[K, N]"""
    (width, height), (anchor_width, anchor_height) = sizes.T, anchors.T[..., None]
    shared = np.minimum(width, anchor_width) * np.minimum(height, anchor_height)
    return shared / (width * height + anchor_width * anchor_height - shared)


def _spread(sizes: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """The start of k-means++: each centre is drawn from the boxes that the others fit badly."""
    anchors = random.choice(sizes, 1)
    while len(anchors) < count:
        weights = (1 - best_iou(sizes, anchors).astype(np.float64)) ** 2 + 1e-18
        anchors = np.concatenate([anchors, random.choice(sizes, 1, p=weights / weights.sum())])
    return anchors


def _refine(sizes: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    for _ in range(_MAX_STEPS):
        nearest = _shape_iou(sizes, anchors).argmax(axis=0)
        members = np.bincount(nearest, minlength=len(anchors))[:, None]
        sums = np.stack([np.bincount(nearest, side, len(anchors)) for side in sizes.T], axis=1)
        moved = np.where(members > 0, sums / members.clip(min=1), anchors).astype(np.float32)
        if np.array_equal(moved, anchors):
            break
        anchors = moved
    return anchors
