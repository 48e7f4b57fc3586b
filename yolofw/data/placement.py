"""Putting images and their boxes on a canvas: a point p goes to `shape @ p + offset`.

Coordinates are continuous, so that pixel (0, 0) spans 0..1.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np


def linear(scale_x: float, scale_y: float, degrees: float = 0, shear: float = 0) -> np.ndarray:
    """A `shape` [2, 2]: scale, shear by an angle in degrees, and turn."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    slant = math.tan(math.radians(shear))
    turn = np.array([[cos, -sin], [sin, cos]])
    return turn @ np.array([[scale_x, slant * scale_y], [0, scale_y]])


def move_boxes(boxes: np.ndarray, shape: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The upright boxes around the moved ones. `offsets` is [N, 2], one for each box."""
    centres = (boxes[:, :2] + boxes[:, 2:]) @ shape.T / 2 + offsets
    halves = (boxes[:, 2:] - boxes[:, :2]) @ abs(shape.T) / 2
    return np.concatenate([centres - halves, centres + halves], axis=1)


def paste(
    image: np.ndarray,
    shape: np.ndarray,
    offset: np.ndarray,
    canvas: np.ndarray,
    window: Sequence[int],
) -> None:
    """Draw the image within `window`, a box on the canvas. Only those pixels are computed."""
    left, top, right, bottom = window
    (a, b), (c, d) = shape.tolist()
    x, y = offset.tolist()
    # OpenCV puts whole coordinates at pixel centres.
    matrix = np.array([[a, b, x - left + (a + b - 1) / 2], [c, d, y - top + (c + d - 1) / 2]])
    border = cv2.BORDER_REPLICATE if b == c == 0 else cv2.BORDER_TRANSPARENT
    size, pixels = (right - left, bottom - top), canvas[top:bottom, left:right]
    cv2.warpAffine(image, matrix, size, pixels, cv2.INTER_LINEAR, border)
