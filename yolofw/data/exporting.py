"""What the converters share when they write."""

import shutil
from pathlib import Path

import numpy as np
from PIL import Image

from yolofw.data.dataset import Dataset
from yolofw.data.images import image_bytes, open_image, orientation, read_image
from yolofw.data.layout import comparable
from yolofw.ops.boxes import area

_SUFFIXES = {"JPEG": (".jpg", ".jpeg"), "PNG": (".png",), "BMP": (".bmp",), "WEBP": (".webp",)}


class ImageCopier:
    """Copies images so that other tools see them as we do, each under a stem of its own."""

    def __init__(self, *, jpeg_suffix: str | None = None) -> None:
        self._jpeg_suffix = jpeg_suffix
        self._stems: set[str] = set()
        self._renamed = self._rewritten = 0

    def __call__(self, file: str, folder: Path) -> Path:
        original, content = Path(file), image_bytes(file)
        image = open_image(content)
        kind = "JPEG" if image.format == "MPO" else str(image.format)
        # Tools differ on EXIF rotation and on rare formats, so such images go out as plain PNG.
        as_it_is = kind in _SUFFIXES and orientation(image) not in range(2, 9)
        suffixes = _SUFFIXES[kind if as_it_is else "PNG"]
        suffix = original.suffix if original.suffix in suffixes else suffixes[0]
        if as_it_is and kind == "JPEG":
            suffix = self._jpeg_suffix or suffix
        target = folder / f"{self._stem(original.stem)}{suffix}"
        folder.mkdir(parents=True, exist_ok=True)
        if as_it_is:
            shutil.copyfile(original, target)
        else:
            Image.fromarray(read_image(file)).save(target, compress_level=1)
            self._rewritten += 1
        return target

    def notes(self) -> list[str]:
        counts = {
            "images were renamed, so that each name is unique and fits in a list": self._renamed,
            "images with EXIF rotation or in a rare format became upright PNG": self._rewritten,
        }
        return [f"{count:,} {note}." for note, count in counts.items() if count]

    def _stem(self, wanted: str) -> str:
        printable = "".join(letter if letter.isprintable() else "_" for letter in wanted)
        stem = printable.strip().lstrip("#. ") or "image"
        while comparable(stem) in self._stems:
            stem = f"{stem}_{len(self._stems)}"
        self._stems.add(comparable(stem))
        self._renamed += stem != wanted
        return stem


def notes_on_lost(dataset: Dataset, **fates: str) -> list[str]:
    """A sentence for each of `difficult`, `crowd`, `areas` and `ids` that the dataset has."""
    objects = [split.objects for split in dataset.splits.values()]
    counts = {
        "difficult": sum(each.difficult.sum() for each in objects),
        "crowd": sum(each.crowd.sum() for each in objects),
        "areas": sum((~np.isclose(o.areas, area(o.boxes), 1e-3, 0.1)).sum() for o in objects),
        "ids": len(dataset.category_ids or ()),
    }
    nouns = {
        "difficult": "difficult objects",
        "crowd": "crowd regions",
        "areas": "mask areas",
        "ids": "category ids",
    }
    return [f"{counts[key]:,} {nouns[key]} {fate}." for key, fate in fates.items() if counts[key]]


def decimal(value: float, places: int) -> str:
    """Without an exponent or trailing zeros, so that a whole number reads as an integer."""
    return f"{value:z.{places}f}".rstrip("0").rstrip(".")
