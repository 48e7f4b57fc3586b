"""Detections in the form that COCO's tools read."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from yolofw.ops.boxes import to_xywh
from yolofw.structures import Detections


def coco_results(
    image_ids: Sequence[Any] | np.ndarray,
    detections: Sequence[Detections],
    category_ids: Sequence[int] | None = None,
) -> list[dict[str, Any]]:
    """A record for each detection. `detections[i]` were found in the image `image_ids[i]`."""
    return [
        {"image_id": image_id, "category_id": category_id, "bbox": box, "score": score}
        for image_id, found in zip(np.asarray(image_ids).tolist(), detections, strict=True)
        for category_id, box, score in zip(
            category_ids_of(found.labels, category_ids),
            to_xywh(found.boxes.astype(np.float64)).round(3).tolist(),
            found.scores.astype(np.float64).round(7).tolist(),
            strict=True,
        )
    ]


def category_ids_of(labels: np.ndarray, category_ids: Sequence[int] | None) -> list[int]:
    """The dataset's own id for each label. Where it has none, classes count from 1."""
    if category_ids is None:
        return (labels + 1).tolist()
    return [category_ids[label] for label in labels.tolist()]
