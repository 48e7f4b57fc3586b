"""Boxes in NumPy. Arguments broadcast over all axes but the last."""

import numpy as np


def sizes(boxes: np.ndarray) -> np.ndarray:
    """[..., 4] to width and height [..., 2]."""
    return boxes[..., 2:] - boxes[..., :2]


def area(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def intersection(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    width = np.minimum(first[..., 2], second[..., 2]) - np.maximum(first[..., 0], second[..., 0])
    height = np.minimum(first[..., 3], second[..., 3]) - np.maximum(first[..., 1], second[..., 1])
    return width.clip(min=0) * height.clip(min=0)


def iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    shared = intersection(first, second)
    return shared / (area(first) + area(second) - shared).clip(min=1e-12)


def clip(boxes: np.ndarray, width: float, height: float) -> np.ndarray:
    return boxes.clip(0, np.array([width, height, width, height], boxes.dtype))


def to_xywh(boxes: np.ndarray) -> np.ndarray:
    """To COCO's left, top, width, height."""
    return np.concatenate([boxes[..., :2], sizes(boxes)], axis=-1)


def from_xywh(boxes: np.ndarray) -> np.ndarray:
    return np.concatenate([boxes[..., :2], boxes[..., :2] + boxes[..., 2:]], axis=-1)


def to_centred(boxes: np.ndarray) -> np.ndarray:
    """To YOLO's centre x, centre y, width, height."""
    return np.concatenate([(boxes[..., :2] + boxes[..., 2:]) / 2, sizes(boxes)], axis=-1)


def from_centred(boxes: np.ndarray) -> np.ndarray:
    half = boxes[..., 2:] / 2
    return np.concatenate([boxes[..., :2] - half, boxes[..., :2] + half], axis=-1)
