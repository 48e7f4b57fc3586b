"""COCO's twelve figures and VOC's two, overall and for each class."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from yolofw.metrics.matching import (
    ANY_SIZE,
    COCO_IOUS,
    COCO_MAX_DETECTIONS,
    match_coco,
    match_voc,
)
from yolofw.metrics.precision import (
    COCO_RECALLS,
    VOC07_RECALLS,
    class_curves,
    mean_of_defined,
    plain,
    share,
)
from yolofw.metrics.scene import Scene, place_in_group
from yolofw.structures import Detections, Split

MAIN_SCORES = {"map": "AP", "map50": "AP50", "map75": "AP75", "voc07": "VOC07", "voc10": "VOC10"}
"""The scores that are also given for each class, and what people call them."""
OBJECT_SIZES = {"small": (0.0, 32.0**2), "medium": (32.0**2, 96.0**2), "large": (96.0**2, 1e10)}


def score(
    split: Split,
    detections: Sequence[Detections],
    class_names: Sequence[str],
    *,
    max_detections: int = COCO_MAX_DETECTIONS,
    voc_iou: float = 0.5,
) -> dict[str, Any]:
    """Scores in 0..1, and None where there is no object to find. `detections[i]` is image i's.

    COCO's protocol knows no difficult objects and scores them like any other. VOC's ignores them,
    and crowds too. A mean is taken over the classes that have objects.
    """
    scene = Scene(split, detections, len(class_names))
    by_class = _coco_scores(scene, max_detections) | _voc_scores(scene, voc_iou)
    objects = scene.count_objects(~split.objects.crowd).tolist()
    per_class = {
        name: {key: plain(by_class[key][label]) for key in MAIN_SCORES} | {"objects": count}
        for label, (name, count) in enumerate(zip(class_names, objects, strict=True))
    }
    means = {key: plain(mean_of_defined(by_class[key])) for key in (*MAIN_SCORES, *by_class)}
    return means | {"per_class": per_class}


def _coco_scores(scene: Scene, max_detections: int) -> dict[str, np.ndarray]:
    matches = match_coco(scene, (ANY_SIZE, *OBJECT_SIZES.values()), max_detections)
    shape = scene.num_classes, -1, len(COCO_IOUS)  # class, object size, IoU
    curves = list(class_curves(scene, matches))
    ap = np.reshape([each.sampled_area(COCO_RECALLS) for each in curves], shape)
    recall = np.reshape([share(c.hits.max(axis=1, initial=0), c.objects) for c in curves], shape)

    scores = {"map": ap[:, 0].mean(axis=1), "map50": ap[:, 0, 0], "map75": ap[:, 0, 5]}
    for size, name in enumerate(OBJECT_SIZES, 1):
        scores[f"map_{name}"] = ap[:, size].mean(axis=1)
    places = place_in_group(scene.contests)
    hits = matches.hit[: len(COCO_IOUS)].mean(axis=0)
    for cap in (1, 10, 100):
        found = np.bincount(scene.labels, hits * (places < cap), scene.num_classes)
        scores[f"mar{cap}"] = share(found, scene.count_objects(matches.wanted[0]))
    for size, name in enumerate(OBJECT_SIZES, 1):
        scores[f"mar_{name}"] = recall[:, size].mean(axis=1)
    return scores


def _voc_scores(scene: Scene, iou: float) -> dict[str, np.ndarray]:
    curves = list(class_curves(scene, match_voc(scene, iou)))
    return {
        "voc07": np.concatenate([each.sampled_area(VOC07_RECALLS) for each in curves]),
        "voc10": np.concatenate([each.exact_area() for each in curves]),
    }
