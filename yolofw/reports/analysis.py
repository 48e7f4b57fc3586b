"""All that a comparison takes from one run's held-out predictions."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from yolofw.metrics.bootstrap import resampled_ap
from yolofw.metrics.breakdown import confusion, shares, tide_gains
from yolofw.metrics.matching import match_coco, match_voc
from yolofw.metrics.precision import COCO_RECALLS, VOC07_RECALLS, class_curves, mean_of_defined
from yolofw.metrics.scene import Scene
from yolofw.reports.held_out import HeldOut

COMPARED_SCORES = ("map", "map50", "voc07")
CONFUSED_CLASSES = 20
"""Confusion is kept for this many of the commonest classes. The rest share a row and a column."""


@dataclass(frozen=True)
class Analysis:
    """Small enough that a thousand runs' fit in memory, which their predictions would not."""

    scores: dict[str, np.ndarray]
    """For each of `COMPARED_SCORES` [1 + resamples]: the score, and then its bootstrap."""
    class_ap: np.ndarray
    precision: np.ndarray
    """At each of `COCO_RECALLS` and IoU 0.5, averaged over classes."""
    shares: np.ndarray
    tide: np.ndarray
    confusion: np.ndarray
    """Between the `commonest_classes`, then the other classes, then nothing."""

    @classmethod
    def of(cls, held_out: HeldOut) -> Self:
        scene = Scene(held_out.split, held_out.detections, len(held_out.class_names))
        matches = match_coco(scene)
        ap = resampled_ap(scene, matches, COCO_RECALLS)
        voc07 = resampled_ap(scene, match_voc(scene), VOC07_RECALLS)
        precision = np.array([c.precision_at(COCO_RECALLS) for c in class_curves(scene, matches)])
        return cls(
            scores={"map": ap.mean(axis=0), "map50": ap[0], "voc07": voc07[0]},
            class_ap=precision.mean(axis=(1, 2)),
            precision=mean_of_defined(precision[:, 0], axis=0),
            shares=shares(scene, matches, held_out.class_names),
            tide=tide_gains(scene, matches),
            confusion=confusion(scene, commonest_classes(held_out)),
        )


def commonest_classes(held_out: HeldOut) -> np.ndarray:
    counts = np.bincount(held_out.split.objects.labels, minlength=len(held_out.class_names))
    return np.sort(np.argsort(-counts, kind="stable")[:CONFUSED_CLASSES])
