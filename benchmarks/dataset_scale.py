"""How long a dataset of COCO's size takes to become ready for training, and in how much memory.

Each opening is a fresh process, and its time includes the imports. "Cold" is with yolofw's cache
empty; the files themselves are as fresh in the operating system's cache as writing left them.

    python benchmarks/dataset_scale.py --images 12000 120000
"""

import argparse
import io
import json
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import measure
from PIL import Image

SIDE, CLASSES = 64, 80
BOXES_PER_IMAGE = 860_000 / 120_000

OPENING = """
import sys
from yolofw.data.opening import open_dataset
from yolofw.data.options import DataOptions

dataset = open_dataset(DataOptions(path=sys.argv[1]), for_training=True)
assert dataset.fingerprints
print(sum(len(split.objects) for split in dataset.splits.values()))
"""


def generate(folder: Path, layout: str, images: int) -> int:
    """Write a dataset with one image in 24 for validation, as COCO has. Returns its boxes."""
    random = np.random.default_rng(0)
    picture = io.BytesIO()
    Image.radial_gradient("L").resize((SIDE, SIDE)).convert("RGB").save(picture, "JPEG")
    total = round(images * BOXES_PER_IMAGE)
    counts = np.bincount(random.integers(images, size=total), minlength=images)
    for split, numbers in (("val", range(images // 24)), ("train", range(images // 24, images))):
        for kind in ("images", "labels"):
            (folder / kind / split).mkdir(parents=True)
        entries, annotations = [], []
        for number in numbers:
            name = f"{number:012}"
            content = picture.getvalue() + name.encode()  # no two files alike
            (folder / "images" / split / f"{name}.jpg").write_bytes(content)
            boxes = random.uniform(2, SIDE / 2, (counts[number], 4)).round(2).tolist()
            rows = list(zip(random.integers(CLASSES, size=len(boxes)).tolist(), boxes, strict=True))
            if layout == "coco":
                entries.append({"id": number, "file_name": f"{name}.jpg"})
                annotations += [coco_annotation(number, *row) for row in rows]
            elif layout == "voc":
                text = f"<annotation>\n{''.join(voc_object(*row) for row in rows)}</annotation>"
                (folder / "labels" / split / f"{name}.xml").write_text(text)
            else:
                text = "".join(yolo_row(*row) for row in rows)
                (folder / "labels" / split / f"{name}.txt").write_text(text)
        if layout == "coco":
            categories = [{"id": label, "name": f"c{label}"} for label in range(CLASSES)]
            (folder / "labels" / f"{split}.json").write_text(
                f'{{"images": {json.dumps(entries)}, "categories": {json.dumps(categories)}, '
                f'"annotations": [{", ".join(annotations)}]}}'
            )
    if layout == "yolo":
        names = [f"c{label}" for label in range(CLASSES)]
        (folder / "data.yaml").write_text(f"train: images/train\nval: images/val\nnames: {names}\n")
    return total


def yolo_row(label: int, box: list[float]) -> str:
    x, y, width, height = (value / SIDE for value in box)
    return f"{label} {x + width / 2:.6f} {y + height / 2:.6f} {width:.6f} {height:.6f}\n"


def voc_object(label: int, box: list[float]) -> str:
    x, y, width, height = map(int, box)
    return (
        f"<object>\n<name>c{label}</name><pose>Unspecified</pose><truncated>0</truncated>"
        f"<difficult>0</difficult>\n<bndbox><xmin>{x}</xmin><ymin>{y}</ymin>"
        f"<xmax>{x + width}</xmax><ymax>{y + height}</ymax></bndbox>\n</object>\n"
    )


def coco_annotation(image: int, label: int, box: list[float]) -> str:
    entry = {"image_id": image, "category_id": label, "bbox": box, "area": box[2] * box[3]}
    return json.dumps(entry | {"iscrowd": 0})


def opening(folder: Path, cache: Path, boxes: int) -> str:
    environment = os.environ | {"YOLOFW_CACHE": str(cache)}
    cost = measure(sys.executable, "-c", OPENING, folder, environment=environment)
    if int(cost.output) != boxes:
        raise SystemExit(f"{folder} did not open with its {boxes} boxes.")
    return f"{cost.seconds:5.1f} s, {cost.peak_mb:5.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, nargs="+", default=[12_000, 120_000])
    parser.add_argument("--formats", nargs="+", default=["yolo", "coco", "voc"])
    arguments = parser.parse_args()
    for layout in arguments.formats:
        for images in arguments.images:
            with tempfile.TemporaryDirectory() as temporary:
                folder, cache = Path(temporary, "data"), Path(temporary, "cache")
                boxes = generate(folder, layout, images)
                time.sleep(2)  # a file that changed within the last two seconds is never cached
                cold, warm = opening(folder, cache, boxes), opening(folder, cache, boxes)
            print(f"{layout:4} {images:7,} images {boxes:7,} boxes | cold {cold} | warm {warm}")


if __name__ == "__main__":
    main()
