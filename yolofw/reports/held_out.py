"""What a run keeps of a held-out split, so that it can be compared once the dataset is gone."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from PIL import Image
from pydantic import BaseModel, Field
from pydantic_core import to_json
from safetensors import SafetensorError, safe_open

from yolofw.data.images import read_image
from yolofw.drawing import contact_sheet, draw_boxes, to_jpeg
from yolofw.errors import UserError
from yolofw.files import atomic_file, write_atomically
from yolofw.manifest import MAX_CLASSES
from yolofw.metrics.coco_results import category_ids_of, coco_results
from yolofw.ops.boxes import to_xywh
from yolofw.runs import Run
from yolofw.schemas import parse_record
from yolofw.structures import Detections, Objects, Split

HELD_OUT_FORMAT = 1
SAMPLE_COUNT = 6
SAMPLE_SIDE = 480
DRAWN_SCORE = 0.25
_WAY_OUT = "Copy the run again."


class _Header(BaseModel):
    format: int = HELD_OUT_FORMAT
    class_names: tuple[str, ...] = Field(min_length=1, max_length=MAX_CLASSES)
    file_names: list[str]
    image_ids: list[int] | list[str]


@dataclass(frozen=True)
class HeldOut:
    """A split's labels, and what the run's best weights found in it."""

    split: Split
    """Its files are bare names."""
    detections: Sequence[Detections]
    class_names: tuple[str, ...]

    @property
    def samples(self) -> list[int]:
        """A few images from all over the split, labelled ones if there are any."""
        images = np.unique(self.split.owners) if len(self.split.objects) else range(len(self.split))
        count = min(SAMPLE_COUNT, len(images))
        return [int(images[len(images) * place // count]) for place in range(count)]

    def draw_labels(self, image: int, sample: np.ndarray) -> Image.Image:
        objects = self.split.objects_of(image)
        boxes = self._fit(objects.boxes, image, sample)
        return draw_boxes(sample, boxes, objects.labels, self.class_names)

    def draw_detections(self, image: int, sample: np.ndarray) -> Image.Image:
        found = self.detections[image]
        found = found[found.scores >= DRAWN_SCORE]
        boxes = self._fit(found.boxes, image, sample)
        return draw_boxes(sample, boxes, found.labels, self.class_names, found.scores)

    def _fit(self, boxes: np.ndarray, image: int, sample: np.ndarray) -> np.ndarray:
        return boxes * np.tile(sample.shape[1::-1] / self.split.sizes[image], 2)


def held_out_folder(run: Run, name: str) -> Path:
    return run.path / "held_out" / name


def write_held_out(
    run: Run,
    name: str,
    split: Split,
    detections: Sequence[Detections],
    class_names: Sequence[str],
    category_ids: Sequence[int] | None,
) -> None:
    """Fill `held_out/NAME/`, and for the validation split draw `predictions.jpg`."""
    folder = held_out_folder(run, name)
    folder.mkdir(parents=True, exist_ok=True)
    held_out = HeldOut(split, detections, tuple(class_names))
    pictures = []
    for image in held_out.samples:
        sample = Image.fromarray(read_image(split.files[image], (SAMPLE_SIDE, SAMPLE_SIDE)))
        sample.thumbnail((SAMPLE_SIDE, SAMPLE_SIDE), Image.Resampling.BILINEAR)
        write_atomically(folder / f"sample_{image}.jpg", to_jpeg(sample))
        if name == "val":
            pictures.append(held_out.draw_detections(image, np.asarray(sample)))
    if pictures:
        write_atomically(run.path / "predictions.jpg", to_jpeg(contact_sheet(pictures, columns=3)))

    header = _Header(
        class_names=held_out.class_names,
        file_names=[Path(file).name for file in split.files],
        image_ids=split.image_ids.tolist(),
    )
    write_atomically(folder / "labels.json", to_json(_coco_labels(split, header, category_ids)))
    _write_results(folder / "predictions.json", held_out, category_ids)
    # The same again as arrays, which are exact and many times quicker to read.
    arrays = {key: np.ascontiguousarray(value) for key, value in _to_arrays(held_out).items()}
    content = safetensors.numpy.save(arrays, {"yolofw": header.model_dump_json()})
    write_atomically(folder / "arrays.safetensors", content)


def has_held_out(run: Run, name: str) -> bool:
    return (held_out_folder(run, name) / "arrays.safetensors").is_file()


def read_held_out(run: Run, name: str) -> HeldOut:
    path = held_out_folder(run, name) / "arrays.safetensors"
    try:
        with safe_open(path, "numpy") as file:
            header = parse_record(_Header, (file.metadata() or {})["yolofw"], path, _WAY_OUT)
            arrays = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
        return _from_arrays(arrays, header)
    except (SafetensorError, KeyError, ValueError) as error:
        raise UserError(f"{path} is damaged ({error}). {_WAY_OUT}") from None


def read_sample(run: Run, name: str, image: int) -> np.ndarray:
    with Image.open(held_out_folder(run, name) / f"sample_{image}.jpg") as sample:
        return np.asarray(sample.convert("RGB"))


def _to_arrays(held_out: HeldOut) -> dict[str, np.ndarray]:
    split, found = held_out.split, held_out.detections
    return {
        "sizes": split.sizes,
        "objects.offsets": split.offsets,
        **{f"objects.{c.name}": getattr(split.objects, c.name) for c in fields(Objects)},
        "found.offsets": np.cumsum([0, *map(len, found)]),
        "found.boxes": np.concatenate([each.boxes for each in found]),
        "found.scores": np.concatenate([each.scores for each in found]),
        "found.labels": np.concatenate([each.labels for each in found], dtype=np.int32),
    }


def _from_arrays(arrays: dict[str, np.ndarray], header: _Header) -> HeldOut:
    objects = Objects(*(arrays[f"objects.{column.name}"] for column in fields(Objects)))
    files, ids = np.array(header.file_names), np.array(header.image_ids)
    split = Split(files, arrays["sizes"], ids, arrays["objects.offsets"], objects)
    found = Detections(arrays["found.boxes"], arrays["found.scores"], arrays["found.labels"])
    detections = [found[start:end] for start, end in pairwise(arrays["found.offsets"])]
    return HeldOut(split, detections, header.class_names)


def _write_results(path: Path, held_out: HeldOut, category_ids: Sequence[int] | None) -> None:
    """An image at a time: as Python objects, COCO's 1.5 million records would take a gigabyte."""
    with atomic_file(path) as file:
        separator = b""
        file.write(b"[")
        for image_id, found in zip(held_out.split.image_ids, held_out.detections, strict=True):
            if len(found):
                file.write(
                    separator + to_json(coco_results([image_id], [found], category_ids))[1:-1]
                )
                separator = b",\n"
        file.write(b"]\n")


def _coco_labels(
    split: Split, header: _Header, category_ids: Sequence[int] | None
) -> dict[str, Any]:
    objects = split.objects

    def records(**columns: Any) -> list[dict[str, Any]]:
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    return {
        "info": {},
        "categories": records(
            id=category_ids_of(np.arange(len(header.class_names)), category_ids),
            name=header.class_names,
        ),
        "images": records(
            id=header.image_ids,
            file_name=header.file_names,
            width=split.sizes[:, 0].tolist(),
            height=split.sizes[:, 1].tolist(),
        ),
        "annotations": records(
            id=range(1, len(objects) + 1),
            image_id=split.image_ids[split.owners].tolist(),
            category_id=category_ids_of(objects.labels, category_ids),
            bbox=to_xywh(objects.boxes.astype(np.float64)).round(3).tolist(),
            area=objects.areas.tolist(),
            iscrowd=objects.crowd.astype(int).tolist(),
        ),
    }
