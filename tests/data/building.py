"""Small datasets, written as other tools write them and not by our own converters."""

import io
import json
import zlib
from functools import cache

from PIL import Image

from yolofw.data.opening import read_dataset
from yolofw.data.options import DataOptions

IMAGE = object()
"""Stands for a 200x100 JPEG whose bytes differ from every other's."""

NAMES = "names: [cat, dog]\n"
ROW = "1 0.25 0.5 0.3 0.6\n"
DOG = ("dog", 20, 20, 80, 80)
"""What `ROW`, and the defaults of `voc` and `coco`, mean in such an image."""


@cache
def jpeg(size=(200, 100)):
    content = io.BytesIO()
    Image.linear_gradient("L").resize(size).convert("RGB").save(content, "JPEG")
    return content.getvalue()


def write(folder, files):
    for name, content in files.items():
        if content is IMAGE:
            content = jpeg() + b"%d" % zlib.crc32(name.encode(errors="replace"))
        elif isinstance(content, dict):
            content = json.dumps(content, ensure_ascii=False, indent=1)
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def voc(*objects, size="<size><width>200</width><height>100</height></size>", extra=""):
    text = f"<annotation>\n{extra}{size}\n"
    for name, *corners in objects or [("dog", 21, 21, 80, 80)]:
        tags = zip(("xmin", "ymin", "xmax", "ymax"), corners, strict=True)
        box = "".join(f"<{tag}>{value}</{tag}>" for tag, value in tags)
        text += f"<object><name>{name}</name><bndbox>{box}</bndbox></object>\n"
    return text + "</annotation>\n"


def coco(*files, categories=((1, "cat"), (2, "dog")), **annotation):
    default = {"category_id": 2, "bbox": [20, 20, 60, 60]}
    return {
        "images": [{"id": n, "file_name": file} for n, file in enumerate(files, 1)],
        "categories": [{"id": key, "name": name} for key, name in categories],
        "annotations": [
            {"id": 100 + n, "image_id": n} | default | annotation for n in range(1, len(files) + 1)
        ],
    }


def yolo(train=ROW, val=ROW):
    return {
        "data.yaml": f"train: images/train\nval: images/val\n{NAMES}",
        "images/train/a.jpg": IMAGE,
        "images/val/b.jpg": IMAGE,
        "labels/train/a.txt": train,
        "labels/val/b.txt": val,
    }


def read(path, **options):
    return read_dataset(DataOptions(path=str(path), **options))


def contents(dataset):
    """{split: {image's name: [(class, x1, y1, x2, y2)]}}"""
    return {
        name: {
            file.rpartition("/")[2]: [
                (dataset.class_names[label], *(round(corner, 2) for corner in box))
                for label, box in zip(objects.labels, objects.boxes.tolist(), strict=True)
            ]
            for file, objects in zip(
                split.files.tolist(), map(split.objects_of, range(len(split))), strict=True
            )
        }
        for name, split in dataset.splits.items()
    }


def only_image(dataset):
    [split] = contents(dataset).values()
    [objects] = split.values()
    return objects


def problems(dataset):
    return [(p.kind, p.file.rpartition("/")[2], p.line) for p in dataset.problems]


TWO_DOGS = {"train": {"a.jpg": [DOG]}, "val": {"b.jpg": [DOG]}}
