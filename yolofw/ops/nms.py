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

    Every class of a finite box that scores above `score` is a candidate. The best come first,
    and of equals the earlier.
    """
    candidates = np.flatnonzero(scores > score)
    values = scores.reshape(-1)[candidates]

    # No box affects a better one, so the worse ones matter only if too few of the best survive.
    count = min(2 * limit, MAX_CANDIDATES)
    while True:
        best = _best(values, count)
        slots, labels = np.divmod(candidates[best], scores.shape[1])
        kept = _survivors(boxes[slots], labels, iou)[:limit]
        if len(kept) == limit or count >= min(len(candidates), MAX_CANDIDATES):
            return boxes[slots[kept]], values[best[kept]], labels[kept]
        count = min(MAX_CANDIDATES, count * max(2, min(8, 1 + limit // max(1, len(kept)))))


def _best(values: np.ndarray, count: int) -> np.ndarray:
    """The first `count` positions of a stable descending sort, without sorting the rest."""
    if count >= len(values):
        return np.argsort(-values, kind="stable")
    last = np.partition(values, -count)[-count]
    above = np.flatnonzero(values > last)
    tied = np.flatnonzero(values == last)[: count - len(above)]
    return np.concatenate([above[np.argsort(-values[above], kind="stable")], tied])


def _survivors(boxes: np.ndarray, labels: np.ndarray, iou: float) -> np.ndarray:
    """The positions that greedy NMS keeps among boxes that are sorted best first."""
    finite = np.isfinite(boxes).all(axis=1)
    kept = np.zeros(len(boxes), bool)
    with np.errstate(invalid="ignore"):
        rectangles = box_ops.to_xywh(boxes.astype(np.float64))
    ranks = np.arange(len(boxes), 0, -1, dtype=np.float32)
    for label in set(labels.tolist()):
        (members,) = np.nonzero((labels == label) & finite)
        if len(members) > 1:
            members = members[cv2.dnn.NMSBoxes(rectangles[members], ranks[members], 0, iou)]  # type: ignore[arg-type]
        kept[members] = True
    return np.flatnonzero(kept)
