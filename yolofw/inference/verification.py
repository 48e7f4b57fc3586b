"""Holding an export against the model that it was made from."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from yolofw.data.preprocess import to_canvas
from yolofw.errors import RunFailedError
from yolofw.inference.predictor import Predictor, Thresholds
from yolofw.inference.timing import median_ms

SCORE_TOLERANCE = 1e-3
BOX_TOLERANCE = 1e-3
"""As a share of the input's side, or of the coordinate where that is larger."""


@dataclass(frozen=True)
class Gaps:
    """The largest differences over all slots, in the units of the tolerances."""

    boxes: float
    scores: float


@dataclass(frozen=True)
class Trial:
    map: float
    map50: float
    latency_ms: float


@dataclass(frozen=True)
class Exported:
    """What an export wrote, and what its checks found."""

    files: list[Path]
    operators: dict[str, int]
    gaps: Gaps
    """How far the float graph is from the source model."""
    float32: Trial | None = None
    int8: Trial | None = None


def check_same(source: Predictor, export: Predictor) -> Gaps:
    """Compare every box and score before NMS, at two batch sizes, and fail if they differ."""
    side = source.manifest.task.image_size
    box_gaps, score_gaps = [], []
    for images in (_test_images()[:1], _test_images()):
        (boxes, scores), (their_boxes, their_scores) = (
            each.runtime(np.stack([to_canvas(i, each.manifest.preprocessing) for i in images]))
            for each in (source, export)
        )
        if (boxes.shape, scores.shape) != (their_boxes.shape, their_scores.shape):
            raise RunFailedError("The export's outputs differ in shape from the source model's.")
        box_gaps.append((abs(boxes - their_boxes) / np.maximum(abs(boxes), side)).max())
        score_gaps.append(abs(scores - their_scores).max())
    gaps = Gaps(float(np.max(box_gaps)), float(np.max(score_gaps)))
    if not (gaps.boxes <= BOX_TOLERANCE and gaps.scores <= SCORE_TOLERANCE):  # NaN fails too
        raise RunFailedError(
            f"The export differs from the source model, by {gaps.scores:.2g} in a score and by "
            f"{gaps.boxes:.2g} of the image in a box, so it was not kept. A part may branch on its "
            "input's values or hold NaN, or the runtime may be at fault: try another opset."
        )
    return gaps


def array_to_boxes_ms(predictor: Predictor) -> float:
    images = _test_images()[:1]
    return median_ms(lambda: predictor.detect(images, Thresholds()), repeats=30)


def _test_images() -> list[np.ndarray]:
    """A wide, a tall and a square picture: coloured blobs, from coarse to fine."""
    random = np.random.default_rng(0)
    return [
        cv2.resize(random.integers(0, 256, (cells, cells, 3), np.uint8), size)
        for cells, size in ((8, (640, 360)), (24, (300, 500)), (96, (400, 400)))
    ]
