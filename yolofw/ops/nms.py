"""From a network's boxes and scores to detections, without torch. Capped by count, not time."""

import cv2
import numpy as np

from yolofw.ops import boxes as box_ops

MAX_DETECTIONS = 300
MAX_CANDIDATES = 30_000


def select(
    boxes: np.ndarray, scores: np.ndarray, *, score: float, iou: float, limit: int = MAX_DETECTIONS
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Greedy per-class NMS on boxes [N, 4] with scores [N, C]; gives boxes, scores and labels.

    Every class of a box that scores above `score` is a candidate. The best come first.
    """
    flat = scores.reshape(-1)
    candidates = np.flatnonzero(flat > score)
    if len(candidates) > MAX_CANDIDATES:
        best = np.argpartition(-flat[candidates], MAX_CANDIDATES)[:MAX_CANDIDATES]
        candidates = np.sort(candidates[best])
    candidates = candidates[np.argsort(-flat[candidates], kind="stable")]

    # No box affects a better one, so the worse ones matter only if too few of the best survive.
    count = 4 * limit
    while True:
        slots, labels = np.divmod(candidates[:count], scores.shape[1])
        kept = _survivors(boxes[slots], labels, iou)[:limit]
        if len(kept) == limit or count >= len(candidates):
            return boxes[slots[kept]], flat[candidates[kept]], labels[kept]
        count *= 3


def _survivors(boxes: np.ndarray, labels: np.ndarray, iou: float) -> np.ndarray:
    """The positions that greedy NMS keeps among boxes that are sorted best first."""
    rectangles = box_ops.to_xywh(boxes.astype(np.float64))
    kept = np.zeros(len(boxes), bool)
    for label in np.unique(labels):
        (members,) = np.nonzero(labels == label)
        ranks = list(range(len(members), 0, -1))
        kept[members[list(cv2.dnn.NMSBoxes(rectangles[members].tolist(), ranks, 0, iou))]] = True
    return np.flatnonzero(kept)
