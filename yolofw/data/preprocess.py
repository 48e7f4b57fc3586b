"""An image's way into a network and its boxes' way back, for validation and every runtime."""

import cv2
import numpy as np

from yolofw.manifest import Preprocessing
from yolofw.ops import boxes as box_ops
from yolofw.structures import Split


def fitted_size(width: int, height: int, preprocessing: Preprocessing) -> tuple[int, int]:
    """The size to which an image is resized."""
    if preprocessing.fit == "stretch":
        return preprocessing.width, preprocessing.height
    scale = min(preprocessing.width / width, preprocessing.height / height)
    return max(1, round(width * scale)), max(1, round(height * scale))


def fitted_sizes(split: Split, preprocessing: Preprocessing) -> np.ndarray:
    """[I, 2] the same for each image of a split."""
    sizes = [fitted_size(width, height, preprocessing) for width, height in split.sizes.tolist()]
    return np.array(sizes).reshape(-1, 2)


def resize(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """Bilinear, after halving as often as it takes for that not to skip pixels."""
    while image.shape[1] > 2 * width and image.shape[0] > 2 * height:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))
    return image if image.shape[:2] == (height, width) else cv2.resize(image, (width, height))


def to_canvas(
    image: np.ndarray, preprocessing: Preprocessing, size: tuple[int, int] | None = None
) -> np.ndarray:
    """An RGB image as uint8 [height, width, 3], centred where it does not fill the input.

    `size` is the original's width and height, if `image` is already a resized copy.
    """
    size = (image.shape[1], image.shape[0]) if size is None else size
    left, top, width, height = _frame(*size, preprocessing)
    canvas = np.full((preprocessing.height, preprocessing.width, 3), preprocessing.fill, np.uint8)
    canvas[top : top + height, left : left + width] = resize(image, width, height)
    return canvas


def from_canvas(
    boxes: np.ndarray, preprocessing: Preprocessing, size: tuple[int, int]
) -> np.ndarray:
    """Boxes on the canvas, in the pixels of the original of `size`, and clipped to it."""
    left, top, width, height = _frame(*size, preprocessing)
    origin = np.array([left, top] * 2, np.float32)
    scale = np.array([size[0] / width, size[1] / height] * 2, np.float32)
    return box_ops.clip((boxes - origin) * scale, *size)


def _frame(width: int, height: int, preprocessing: Preprocessing) -> tuple[int, int, int, int]:
    """Left, top, width and height of an image on the canvas."""
    width, height = fitted_size(int(width), int(height), preprocessing)
    return (preprocessing.width - width) // 2, (preprocessing.height - height) // 2, width, height
