"""Boxes drawn on pictures."""

import colorsys
import io
import logging
import math
import os
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from yolofw.errors import UserError

logger = logging.getLogger(__name__)

FONT_VARIABLE = "YOLOFW_FONT"
# Pillow looks for these in the system's font folders. Each is a file, and a face in that file.
_SYSTEM_FONTS = (
    ("DejaVuSans.ttf", 0),
    ("NotoSansCJK-Regular.ttc", 2),  # Linux; the face with Simplified Chinese forms
    ("NotoSansCJK-VF.ttc", 2),
    ("wqy-microhei.ttc", 0),
    ("wqy-zenhei.ttc", 0),
    ("Hiragino Sans GB.ttc", 0),  # macOS
    ("Arial Unicode.ttf", 0),
    ("msyh.ttc", 0),  # Windows
    ("malgun.ttf", 0),
    ("arial.ttf", 0),
)
_LONGEST_CAPTION = 60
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
    size = max(10, max(picture.size) // 50)
    for index in reversed(range(len(boxes))):
        left, top, right, bottom = boxes[index].tolist()
        label = int(labels[index])
        colour = class_colour(label)
        name, face = _legible(class_names[label], os.environ.get(FONT_VARIABLE, ""))
        caption = (name or str(label)) + ("" if scores is None else f" {scores[index]:.2f}")
        font = _font(face, size)
        pen.rectangle(
            (left, top, right, bottom), outline=colour, width=1 + max(picture.size) // 500
        )
        _, gap, width, height = pen.textbbox((0, 0), caption, font)
        gap = max(0, gap - 2)  # Chinese fonts leave much room above their letters
        height -= gap
        x, y = max(0, min(left, picture.width - width - 2)), max(0, top - height - 1)
        pen.rectangle((x, y, x + width + 2, y + height + 1), fill=colour)
        pen.text((x + 1, y - gap), caption, "black", font)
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


def to_jpeg(picture: Image.Image) -> bytes:
    content = io.BytesIO()
    picture.save(content, "JPEG", quality=85, subsampling=0)  # or thin boxes lose their colour
    return content.getvalue()


@lru_cache(maxsize=4096)
def _legible(name: str, chosen_font: str) -> tuple[str, tuple[str, int] | None]:
    """A class name on one line, and the first font that has its letters; no name if none has."""
    name = " ".join(name.split())[:_LONGEST_CAPTION]
    for face in [(chosen_font, 0)] if chosen_font else [None, *_SYSTEM_FONTS]:
        try:
            font = _font(face, 16)
        except OSError:
            if chosen_font:
                raise UserError(f"{FONT_VARIABLE} names {chosen_font}, which is no font.") from None
            continue
        unknown = bytes(font.getmask("\uffff"))  # the box that stands for a missing letter
        if all(bytes(font.getmask(letter)) != unknown for letter in name.replace(" ", "")):
            return name, face
    logger.warning(
        "No font can show '%s', so pictures show its number. Install one (on Debian, "
        "fonts-noto-cjk), or name its file in %s.",
        name,
        FONT_VARIABLE,
    )
    return "", None


@lru_cache(maxsize=32)
def _font(face: tuple[str, int] | None, size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """None is the font that comes with Pillow."""
    return ImageFont.truetype(face[0], size, face[1]) if face else ImageFont.load_default(size)
