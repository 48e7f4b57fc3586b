"""Putting an image and its boxes on a canvas through one affine map.

Matrices are 3×3 and act on continuous coordinates, in which pixel (0, 0) spans 0..1.
"""

import math

import cv2
import numpy as np

from yolofw.ops import boxes as box_ops

_CORNERS = [0, 1, 2, 1, 2, 3, 0, 3]


def translation(x: float, y: float) -> np.ndarray:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], float)


def linear(scale_x: float, scale_y: float, degrees: float = 0, shear: float = 0) -> np.ndarray:
    """Scale, shear by an angle in degrees, and turn, all about the origin."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    slant = math.tan(math.radians(shear))
    turn = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
    return turn @ np.array([[scale_x, slant * scale_y, 0], [0, scale_y, 0], [0, 0, 1]])


def move_boxes(boxes: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """The upright boxes around the moved ones."""
    points = boxes[:, _CORNERS].reshape(-1, 4, 2) @ matrix[:2, :2].T + matrix[:2, 2]
    return np.concatenate([points.min(axis=1), points.max(axis=1)], axis=1)


def landing(size: np.ndarray, matrix: np.ndarray, canvas: np.ndarray) -> tuple[slice, slice] | None:
    """The rows and columns that an image of `size` covers, if any."""
    height, width = canvas.shape[:2]
    outline = box_ops.clip(move_boxes(np.array([[0, 0, *size]]), matrix), width, height)
    left, top, right, bottom = (round(edge) for edge in outline[0].tolist())
    return (slice(top, bottom), slice(left, right)) if left < right and top < bottom else None


def paste(
    image: np.ndarray, matrix: np.ndarray, canvas: np.ndarray, area: tuple[slice, slice]
) -> None:
    """Draw the image into `area`, its landing. Only pixels that show are computed."""
    rows, columns = area
    # OpenCV puts whole coordinates at pixel centres.
    matrix = translation(-columns.start - 0.5, -rows.start - 0.5) @ matrix @ translation(0.5, 0.5)
    upright = matrix[0, 1] == matrix[1, 0] == 0
    border = cv2.BORDER_REPLICATE if upright else cv2.BORDER_TRANSPARENT
    window = canvas[area]
    cv2.warpAffine(image, matrix[:2], window.shape[1::-1], window, cv2.INTER_LINEAR, border)
