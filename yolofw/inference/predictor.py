"""One preprocessing and one postprocessing around any runtime. This module needs no torch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from yolofw.data.preprocess import from_canvas, to_canvas
from yolofw.manifest import Manifest
from yolofw.ops import nms
from yolofw.structures import Detections

Runtime = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From uint8 RGB canvases [B, H, W, 3] to boxes [B, N, 4] and scores [B, N, C]."""


@dataclass(frozen=True)
class Thresholds:
    score: float = 0.25
    iou: float = 0.45
    max_detections: int = nms.MAX_DETECTIONS


EVALUATION = Thresholds(score=0.001, iou=0.6)


@dataclass(frozen=True)
class Predictor:
    runtime: Runtime
    manifest: Manifest

    @property
    def class_names(self) -> tuple[str, ...]:
        return self.manifest.class_names

    def detect(
        self,
        images: Sequence[np.ndarray],
        thresholds: Thresholds,
        sizes: Sequence[tuple[int, int]] | None = None,
    ) -> list[Detections]:
        """One batch of RGB images. `sizes` are the originals', if these are resized copies."""
        preprocessing = self.manifest.preprocessing
        sizes = sizes or [(image.shape[1], image.shape[0]) for image in images]
        canvases = [to_canvas(i, preprocessing, s) for i, s in zip(images, sizes, strict=True)]
        found = []
        for size, boxes, scores in zip(sizes, *self.runtime(np.stack(canvases)), strict=True):
            boxes, scores, labels = nms.select(
                boxes,
                scores,
                score=thresholds.score,
                iou=thresholds.iou,
                limit=thresholds.max_detections,
            )
            boxes = from_canvas(boxes, preprocessing, size)
            found.append(Detections(boxes, scores, labels, self.class_names))
        return found
