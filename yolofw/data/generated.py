"""Pictures of coloured shapes, so that there is something to train on without a download."""

import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from yolofw.data.cache import cache_folder
from yolofw.ops import boxes as box_ops

CLASS_NAMES = ("circle", "square", "triangle")


def demo_folder() -> Path:
    """The demo's dataset in the user's cache, drawn at first use."""
    folder = cache_folder() / "shapes-1"
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            drawn = write_shapes(Path(scratch) / folder.name, train=320, val=64)
            with suppress(OSError):  # another process was quicker, with the same pictures
                drawn.rename(folder)
    return folder


def write_shapes(
    folder: Path, size: tuple[int, int] = (160, 160), seed: int = 0, **counts: int
) -> Path:
    """Write a YOLO dataset with as many pictures in each split as `counts` says."""
    rng = np.random.default_rng(seed)
    for split, count in counts.items():
        images, labels = folder / "images" / split, folder / "labels" / split
        images.mkdir(parents=True)
        labels.mkdir(parents=True)
        for index in range(count):
            picture, objects = _draw(size, rng)
            picture.save(images / f"{split}_{index:04}.jpg", quality=92)
            rows = (f"{label} {' '.join(f'{n:.6f}' for n in box)}\n" for label, box in objects)
            (labels / f"{split}_{index:04}.txt").write_text("".join(rows))
    splits = "".join(f"{split}: images/{split}\n" for split in counts)
    (folder / "data.yaml").write_text(f"{splits}names: [{', '.join(CLASS_NAMES)}]\n")
    return folder


def _draw(
    size: tuple[int, int], rng: np.random.Generator
) -> tuple[Image.Image, list[tuple[int, np.ndarray]]]:
    clouds = rng.integers(0, 110, (4, 4, 3), np.uint8)
    picture = Image.fromarray(clouds).resize(size, Image.Resampling.BICUBIC)
    pen = ImageDraw.Draw(picture)
    placed: list[tuple[int, np.ndarray]] = []
    for _ in range(rng.integers(2, 7)):
        side = round(min(size) * rng.uniform(0.14, 0.4))
        left, top = (int(rng.integers(length - side)) for length in size)
        box = np.array([left, top, left + side, top + side]) / (size * 2)
        if any(box_ops.intersection(box, other) > 0 for _, other in placed):
            continue
        label, colour = int(rng.integers(3)), tuple(rng.integers(120, 256, 3).tolist())
        right, bottom = left + side - 1, top + side - 1  # Pillow's corners are inside the shape
        if CLASS_NAMES[label] == "triangle":
            pen.polygon([(left, bottom), (right, bottom), ((left + right) / 2, top)], colour)
        else:
            shape = pen.ellipse if CLASS_NAMES[label] == "circle" else pen.rectangle
            shape((left, top, right, bottom), colour)
        placed.append((label, box))
    return picture, [(label, box_ops.to_centred(box)) for label, box in placed]
