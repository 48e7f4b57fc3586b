"""Boxes drawn on pictures."""

import colorsys
import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

_GOLDEN_TURN = 0.381966  # hues this far apart stay distinct however many classes there are


def class_colour(label: int) -> tuple[int, int, int]:
    red, green, blue = colorsys.hsv_to_rgb((0.14 + label * _GOLDEN_TURN) % 1, 0.7, 1)
    return round(red * 255), round(green * 255), round(blue * 255)


def draw_boxes(
    image: np.ndarray,
    boxes: np.ndarray,
    labels: np.ndarray,
    class_names: Sequence[str],
    scores: np.ndarray | None = None,
) -> Image.Image:
    """A copy of an RGB image with captioned boxes, the first of them on top."""
    picture = Image.fromarray(image)
    pen = ImageDraw.Draw(picture)
    font = ImageFont.load_default(max(10, max(picture.size) // 50))
    for index in reversed(range(len(boxes))):
        left, top, right, bottom = boxes[index].tolist()
        colour = class_colour(int(labels[index]))
        caption = class_names[labels[index]] + ("" if scores is None else f" {scores[index]:.2f}")
        pen.rectangle(
            (left, top, right, bottom), outline=colour, width=1 + max(picture.size) // 500
        )
        _, _, width, height = pen.textbbox((0, 0), caption, font)
        x, y = max(0, min(left, picture.width - width - 2)), max(0, top - height - 1)
        pen.rectangle((x, y, x + width + 2, y + height + 1), fill=colour)
        pen.text((x + 1, y), caption, "black", font)
    return picture


def contact_sheet(pictures: Sequence[Image.Image], columns: int = 4) -> Image.Image:
    """Pictures in rows, each in a cell as large as the largest."""
    columns = min(columns, len(pictures))
    width = max(picture.width for picture in pictures) + 4
    height = max(picture.height for picture in pictures) + 4
    rows = math.ceil(len(pictures) / columns)
    sheet = Image.new("RGB", (columns * width, rows * height), "white")
    for index, picture in enumerate(pictures):
        sheet.paste(picture, (index % columns * width + 2, index // columns * height + 2))
    return sheet
