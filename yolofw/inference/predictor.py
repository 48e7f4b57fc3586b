"""One preprocessing and one postprocessing around any runtime. This module needs no torch."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import overload

import numpy as np
from PIL import Image

from yolofw.data.images import from_pil, read_image
from yolofw.data.preprocess import from_canvas, to_canvas
from yolofw.errors import UserError
from yolofw.inference.streams import batched
from yolofw.manifest import Manifest
from yolofw.ops import boxes as box_ops
from yolofw.ops import nms
from yolofw.structures import Detections

Runtime = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From uint8 RGB canvases [B, H, W, 3] to boxes [B, N, 4] and scores [B, N, C]."""
Picture = str | os.PathLike[str] | np.ndarray | Image.Image

BATCH_SIZE = 8


@dataclass(frozen=True)
class Thresholds:
    score: float = 0.25
    iou: float = 0.45
    max_detections: int = nms.MAX_DETECTIONS

    def __post_init__(self) -> None:
        for name, value in (("score", self.score), ("iou", self.iou)):
            if not 0 <= value <= 1:
                raise UserError(f"The {name} threshold must lie between 0 and 1, not at {value}.")
        if self.max_detections < 1:
            raise UserError(f"max_detections must be at least 1, not {self.max_detections}.")


EVALUATION = Thresholds(score=0.001, iou=0.6)


@dataclass(frozen=True, repr=False)
class Predictor:
    """A model that is ready for use. Call it on an image, or on a list of them."""

    runtime: Runtime
    manifest: Manifest

    @property
    def class_names(self) -> tuple[str, ...]:
        return self.manifest.class_names

    @overload
    def __call__(  # type: ignore[overload-overlap]
        self, images: Picture, *, score: float = ..., iou: float = ..., max_detections: int = ...
    ) -> Detections: ...

    @overload
    def __call__(
        self,
        images: Iterable[Picture],
        *,
        score: float = ...,
        iou: float = ...,
        max_detections: int = ...,
    ) -> list[Detections]: ...

    def __call__(
        self,
        images: Picture | Iterable[Picture],
        *,
        score: float = Thresholds.score,
        iou: float = Thresholds.iou,
        max_detections: int = Thresholds.max_detections,
    ) -> Detections | list[Detections]:
        """Find objects in a file, a uint8 RGB array or a PIL image, or in each of several."""
        thresholds = Thresholds(score, iou, max_detections)
        single = isinstance(images, str | os.PathLike | np.ndarray) or not isinstance(
            images, Iterable
        )
        results = [
            replace(found, image=image)
            for batch in batched(map(_as_rgb, [images] if single else images), BATCH_SIZE)  # type: ignore[arg-type]
            for image, found in zip(batch, self.detect(batch, thresholds), strict=True)
        ]
        return results[0] if single else results

    def detect(
        self,
        images: Sequence[np.ndarray],
        thresholds: Thresholds,
        sizes: Sequence[tuple[int, int]] | np.ndarray | None = None,
    ) -> list[Detections]:
        """One batch of RGB images. `sizes` are the originals', if these are resized copies."""
        preprocessing = self.manifest.preprocessing
        if sizes is None:
            sizes = [(image.shape[1], image.shape[0]) for image in images]
        sizes = [(int(width), int(height)) for width, height in sizes]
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
            visible = box_ops.area(boxes) > 0  # not wholly in the padding
            found.append(Detections(boxes, scores, labels, self.class_names)[visible])
        return found

    def __repr__(self) -> str:
        size = f"{self.manifest.preprocessing.width}×{self.manifest.preprocessing.height}"
        return f"<Predictor: {len(self.class_names)} classes, {size}>"


def _as_rgb(image: object) -> np.ndarray:
    if isinstance(image, str | os.PathLike):
        return read_image(image)
    if isinstance(image, Image.Image):
        return from_pil(image)
    if not isinstance(image, np.ndarray):
        raise UserError(f"An image is a path, an array or a PIL image, not {type(image).__name__}.")
    if image.dtype == np.uint8 and image.size:
        if image.shape[2:] == (3,):
            return image
        if image.ndim == 2 or image.shape[2:] in ((1,), (4,)):  # grey, or with alpha
            return from_pil(Image.fromarray(image[..., 0] if image.shape[2:] == (1,) else image))
    raise UserError(
        f"An array must be one RGB image, uint8 [height, width, 3], and this is {image.dtype} "
        f"{list(image.shape)}. Give several images as a list."
    )
