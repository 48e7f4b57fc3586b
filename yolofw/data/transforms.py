"""albumentations transforms, by name from the config."""

import inspect
import random
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from yolofw.errors import UserError, suggest
from yolofw.manifest import PartChoice


class Transforms:
    """A pipeline that keeps an image's size, and takes its chance from the caller's generator."""

    def __init__(self, choices: Sequence[PartChoice]) -> None:
        self._pipeline = None
        if not choices:
            return
        import albumentations  # slow to import, and most runs use none

        steps = [_build(choice) for choice in choices]
        # Handling boxes costs more than most transforms do, so only if one moves them.
        self._spatial = any(isinstance(step, albumentations.DualTransform) for step in steps)
        boxes = albumentations.BboxParams(
            "pascal_voc", ["labels"], min_visibility=0.1, clip=True, filter_invalid_bboxes=True
        )
        self._pipeline = albumentations.Compose(
            steps, boxes if self._spatial else None, strict=True
        )

    def __call__(
        self, image: np.ndarray, boxes: np.ndarray, labels: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        if self._pipeline is None:
            return image, boxes, labels
        # Not `set_random_seed`, under which all transforms toss the same coin.
        self._pipeline.set_random_state(rng, random.Random(int(rng.integers(2**63))))
        try:
            objects = {"bboxes": boxes, "labels": labels} if self._spatial else {}
            result = self._pipeline(image=image, **objects)
        except Exception as error:  # each transform has demands of its own
            raise UserError(f"augment.transforms failed on a sample: {error}") from error
        changed = result["image"]
        if changed.dtype != np.uint8 or changed.shape[2:] != (3,):
            raise UserError(
                "augment.transforms must keep images as 8-bit RGB. Leave out Normalize, ToFloat "
                "and the like: the model scales its own input."
            )
        boxes = np.reshape(result.get("bboxes", boxes), (-1, 4))
        labels = np.asarray(result.get("labels", labels), np.int64)
        if changed.shape != image.shape:
            boxes = boxes * np.tile(np.divide(image.shape[1::-1], changed.shape[1::-1]), 2)
            changed = cv2.resize(changed, image.shape[1::-1])
        return changed, boxes, labels


def _build(choice: PartChoice) -> Any:
    import albumentations

    known = {
        name: value
        for name, value in vars(albumentations).items()
        if inspect.isclass(value) and issubclass(value, albumentations.BasicTransform)
    }
    if choice.name not in known:
        raise UserError(f"albumentations has no '{choice.name}'. {suggest(choice.name, known)}")
    arguments = inspect.signature(known[choice.name]).parameters
    for option in choice.options:
        if option not in arguments:  # which albumentations would only warn of
            hint = suggest(option, arguments)
            raise UserError(f"The transform {choice.name} has no argument '{option}'. {hint}")
    try:
        return known[choice.name](**choice.options)
    except (TypeError, ValueError) as error:
        raise UserError(f"Bad arguments for the transform {choice.name}: {error}") from None
