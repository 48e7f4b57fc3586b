"""COCO's JSON: the official layout, Roboflow's, and any other whose names tell the splits."""

import json
import re
from pathlib import Path
from typing import Any

from yolofw.data.dataset import Dataset
from yolofw.data.documents import flag, number, read_json
from yolofw.data.exporting import ImageCopier, notes_on_lost
from yolofw.data.layout import ImageFinder, folder_of, name_of, samples, split_named
from yolofw.data.reading import Reading, bounds
from yolofw.data.source import LabelError, Source
from yolofw.ops.boxes import to_xywh
from yolofw.registry import converters
from yolofw.structures import Split

_SECTION = re.compile(r'"(images|annotations|categories|licenses|info)"\s*:\s*[{\[]')
_OTHER_TASKS = ("captions", "person_keypoints", "panoptic", "stuff", "image_info")


@converters.register("coco")
class Coco:
    """COCO: a JSON file a split."""

    def recognises(self, source: Source) -> bool:
        return bool(_label_files(source))

    def read(self, source: Source, reading: Reading) -> None:
        reading.row_name = "annotation"
        splits = {file: split_named(file, source.root) for file in _label_files(source)}
        find = ImageFinder(source)
        # The training file goes first, because the first file settles the order of the classes.
        for file in sorted(splits, key=lambda file: splits[file] != "train"):
            if not splits[file] and "train" in splits.values():
                message = "its name tells no split, as other files' names do, so it is left out"
                reading.report("unused_labels", file, message)
                continue
            with reading.blaming(file):
                document = read_json(source, file, _shrink)
                images, annotations, categories = _sections(document)
                labels = _read_categories(categories, annotations, file, reading)
                numbers = _read_images(images, file, splits[file], find, reading)
                _read_annotations(annotations, numbers, labels, file, reading)

    def write(self, dataset: Dataset, folder: Path) -> list[str]:
        copy = ImageCopier()
        ids = dataset.category_ids or tuple(range(1, len(dataset.class_names) + 1))
        categories = [{"id": i, "name": n} for i, n in zip(ids, dataset.class_names, strict=True)]
        (folder / "annotations").mkdir()
        for name, split in dataset.splits.items():
            columns = split.image_ids.tolist(), split.files.tolist(), split.sizes.tolist()
            images = [
                {"id": i, "file_name": copy(file, folder / name).name, "width": w, "height": h}
                for i, file, (w, h) in zip(*columns, strict=True)
            ]
            document = {
                "info": {},
                "licenses": [],
                "categories": categories,
                "images": images,
                "annotations": _annotations(split, ids),
            }
            (folder / "annotations" / f"instances_{name}.json").write_text(json.dumps(document))
        fate = 'carry "difficult": 1, which other tools ignore'
        return notes_on_lost(dataset, difficult=fate) + copy.notes()


def _label_files(source: Source) -> list[str]:
    files = [f for f in samples(source.files(".json"), 100) if _is_coco(source.head(f))]
    return [file for file in files if not name_of(file).startswith(_OTHER_TASKS)] or files


def _is_coco(head: str) -> bool:
    """A long file may show only one section. A short one, such as a list of classes, shows all."""
    sections = set(_SECTION.findall(head))
    return bool(sections) if len(head) > 10_000 else "images" in sections and len(sections) > 1


def _shrink(entry: dict) -> dict | tuple:
    """An annotation as a tuple, without its mask, which is nine tenths of COCO's files."""
    if "image_id" not in entry or ("file_name" in entry and "category_id" not in entry):
        return entry
    get = entry.get
    box = get("bbox")
    outline = None if box else get("segmentation")
    flags = get("iscrowd"), get("difficult")
    return get("id"), get("image_id"), get("category_id"), box, outline, get("area"), *flags


def _sections(document: Any) -> tuple[list, list, list]:
    keys = "images", "annotations", "categories"
    if not (isinstance(document, dict) and "images" in document):
        raise LabelError('it has no list of "images"')
    images, annotations, categories = sections = [document.get(key) or [] for key in keys]
    for key, section in zip(keys, sections, strict=True):
        if not isinstance(section, list):
            raise LabelError(f'its "{key}" is not a list')
    return images, annotations, categories


def _key(value: Any) -> int | str:
    """An id, such that 7, 7.0 and "7" are the same."""
    if type(value) is int:
        return value
    text = str(value)
    return int(text.partition(".")[0]) if re.fullmatch(r"-?[0-9]{1,18}(\.0)?", text) else text


def _read_categories(
    categories: list, annotations: list, file: str, reading: Reading
) -> dict[int | str, int]:
    names: dict[int | str, str] = {}
    for category in categories:
        if not (isinstance(category, dict) and "id" in category and "name" in category):
            raise LabelError('a category has no "id" or no "name"')
        name = str(category["name"])
        if names.setdefault(_key(category["id"]), name) != name:
            raise LabelError(f"two categories have the id {category['id']}")
    # Roboflow lists the project itself as category 0, the parent of all the real ones.
    parents = {str(each.get("supercategory")) for each in categories if _key(each["id"]) != 0}
    if 0 in names and parents == {names[0]} and not any(map(_is_category_zero, annotations)):
        del names[0]
    ordered = sorted(names, key=lambda key: (isinstance(key, str), key))
    labels = reading.declare({key: names[key] for key in ordered}, file)
    known = list(reading.labels)
    for key, label in labels.items():
        if isinstance(key, int) and reading.category_ids.setdefault(known[label], key) != key:
            message = f"'{known[label]}' has another id here than elsewhere; names are trusted"
            reading.report("category_ids_differ", file, message)
    return labels


def _is_category_zero(annotation: Any) -> bool:
    return isinstance(annotation, tuple) and _key(annotation[2]) == 0


def _read_images(
    images: list, file: str, split: str | None, find: ImageFinder, reading: Reading
) -> dict[int | str, int | None]:
    """For each image id, the image's number in `reading`, or None if it was not found."""
    numbers: dict[int | str, int | None] = {}
    # `annotations/instances_val2017.json` is nearest to `val2017/`.
    near = f"{folder_of(file)}/{name_of(file).rpartition('.')[0]}/"
    for entry in images:
        if not (isinstance(entry, dict) and "id" in entry):
            raise LabelError('an image has no "id"')
        if (key := _key(entry["id"])) in numbers:
            raise LabelError(f"two images have the id {key}")
        numbers[key] = None
    for entry, key in zip(images, numbers, strict=True):
        with reading.blaming(file, "missing_image"):
            picture = find(str(entry.get("file_name") or entry.get("coco_url")), near)
            size = entry.get("width"), entry.get("height")
            numbers[key] = reading.add_image(
                picture,
                file,
                split,
                size=size,
                image_id=key if isinstance(key, int) else None,
            )
    return numbers


def _read_annotations(
    annotations: list,
    numbers: dict[int | str, int | None],
    labels: dict[int | str, int],
    file: str,
    reading: Reading,
) -> None:
    for position, annotation in enumerate(annotations, 1):
        if not isinstance(annotation, tuple):
            message = f'annotation {position} in the list has no "image_id"'
            reading.report("bad_row", file, message, fatal=True)
            continue
        row, image_id, category, bbox, outline, area, crowd, difficult = annotation
        row = row if type(row) is int and 0 <= row < 2**53 else position
        image = numbers.get(_key(image_id), -1)
        if image == -1:
            message = f"annotation {row}: no image has the id {image_id!r:.40}"
            reading.report("bad_row", file, message, fatal=True)
        elif image is None:
            pass  # the missing image has been reported
        elif (label := labels.get(_key(category))) is None:
            reading.reject(image, f"no category has the id {category!r:.40}", row, "unknown_class")
        else:
            try:
                reading.add_object(
                    image,
                    label,
                    _box(bbox, outline),
                    row,
                    crowd=bool(crowd) and flag(crowd),
                    difficult=bool(difficult) and flag(difficult),
                    area=number(area, "its area") if area else None,
                )
            except LabelError as error:
                reading.reject(image, error, row)


def _box(bbox: Any, outline: Any) -> tuple[float, float, float, float]:
    if isinstance(bbox, list) and len(bbox) == 4:
        x, y, width, height = [number(value, "a value of its bbox") for value in bbox]
        return x, y, x + width, y + height
    if outline and isinstance(outline, list) and all(isinstance(part, list) for part in outline):
        return bounds([number(value, "a point") for part in outline for value in part])
    raise LabelError('its "bbox" is not the four numbers left, top, width and height')


def _annotations(split: Split, ids: tuple[int, ...]) -> list[dict]:
    objects = split.objects
    columns = (
        split.image_ids[split.owners],
        objects.labels,
        to_xywh(objects.boxes.astype(float)).round(3),
        objects.areas.round(3),
        objects.crowd,
        objects.difficult,
    )
    rows = zip(*(column.tolist() for column in columns), strict=True)
    return [
        # From 1: pycocotools takes an id of 0 for "no match".
        {"id": row, "image_id": image, "category_id": ids[label], "bbox": box, "area": area}
        | {"iscrowd": int(crowd)}
        | ({"difficult": 1} if difficult else {})
        for row, (image, label, box, area, crowd, difficult) in enumerate(rows, 1)
    ]
