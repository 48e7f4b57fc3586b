"""YOLO's text files: a row an object, with its class and its box in shares of the image."""

import posixpath
import re
from pathlib import Path

import numpy as np
import yaml

from yolofw.data.converters._yolo_descriptions import (
    Description,
    describe,
    description_files,
    is_names_file,
)
from yolofw.data.dataset import Dataset
from yolofw.data.documents import number, read_lines
from yolofw.data.exporting import ImageCopier, decimal, notes_on_lost
from yolofw.data.layout import folder_of, name_of, photographs, says_role, split_named, stem_of
from yolofw.data.pairing import in_labelled_folders, match_labels, report_orphans
from yolofw.data.reading import MAX_OBJECTS_PER_IMAGE, Reading, bounds
from yolofw.data.source import MAX_SMALL_FILE_BYTES, LabelError, Source
from yolofw.manifest import MAX_CLASSES
from yolofw.ops.boxes import to_centred
from yolofw.registry import converters

_NOT_LABELS = re.compile(r"(?i)(readme|license|train|val|valid|trainval|test)(\..*)?\.txt")


@converters.register("yolo")
class Yolo:
    """YOLO and Darknet: a text file an image, with data.yaml, .data or classes.txt."""

    def recognises(self, source: Source) -> bool:
        if description_files(source):
            return True
        stems = {stem_of(file) for file in source.files(".txt") if not is_names_file(file)}
        return bool(stems) and not stems.isdisjoint(map(stem_of, source.images))

    def read(self, source: Source, reading: Reading) -> None:
        reading.in_fractions = True
        description = describe(source, reading)
        if description.images is None:
            images = photographs(source.images)
            files = source.files(".txt", under=source.root)
        else:
            images = sorted({image for members in description.images.values() for image in members})
            tops = {_top_folder(folder) for folder in set(map(folder_of, images))}
            tops |= {source.root} if source.image_folder or not source.entry else set()
            files = sorted({file for top in tops for file in source.files(".txt", under=top)})
        matched = match_labels(images, files, reading)
        _report_orphans(source, files, matched, reading)
        for split, picture in _members(source, description, images, matched, reading):
            file, stem = matched.get(picture), stem_of(picture)
            image_id = int(stem) if stem.isdecimal() and len(stem) < 19 else None
            with reading.blaming(file or picture):
                rows = read_lines(source, file, MAX_SMALL_FILE_BYTES) if file else []
                if len(rows) > MAX_OBJECTS_PER_IMAGE:
                    raise LabelError(f"it has over the limit of {MAX_OBJECTS_PER_IMAGE:,} rows")
                image = reading.add_image(picture, file, split, image_id=image_id)
                _read_rows(rows, image, description, reading)
        if description.labels is None and reading.labels:
            message = "no data.yaml or classes.txt names the classes, so their numbers are used"
            reading.report("unnamed_classes", source.root, message)

    def write(self, dataset: Dataset, folder: Path) -> list[str]:
        copy = ImageCopier()
        for name, split in dataset.splits.items():
            (folder / "labels" / name).mkdir(parents=True)
            for index, file in enumerate(split.files.tolist()):
                image = copy(file, folder / "images" / name)
                objects = split.objects_of(index)
                objects = objects[~objects.crowd]
                shares = to_centred(objects.boxes.astype(float)) / np.tile(split.sizes[index], 2)
                rows = (
                    f"{label} {' '.join(decimal(share, 8) for share in box)}\n"
                    for label, box in zip(objects.labels.tolist(), shares.tolist(), strict=True)
                )
                (folder / "labels" / name / f"{image.stem}.txt").write_bytes("".join(rows).encode())
        # No `path`: the splits are then relative to this file, wherever the folder is moved.
        settings = {name: f"images/{name}" for name in dataset.splits}
        names = {"nc": len(dataset.class_names), "names": dict(enumerate(dataset.class_names))}
        text = yaml.safe_dump(settings | names, sort_keys=False, allow_unicode=True)
        (folder / "data.yaml").write_bytes(text.encode())
        lost = "are not written"
        fates = {"difficult": "become ordinary objects", "crowd": lost, "areas": lost, "ids": lost}
        return notes_on_lost(dataset, **fates) + copy.notes()


def _top_folder(folder: str) -> str:
    """The folder that holds both these images and their labels: `X` for `X/images/train`."""
    above, images, _ = f"{folder}/".lower().rpartition("/images/")
    if images:
        return folder[: len(above)] or "/"
    for candidate in (folder, folder_of(folder)):
        if says_role(name_of(candidate)):
            return folder_of(candidate)
    return folder


def _report_orphans(
    source: Source, files: list[str], matched: dict[str, str], reading: Reading
) -> None:
    """Text files among the labels that belong to no image, listed in a split or not."""
    used = set(matched.values())
    folders = set(map(folder_of, used))
    listings = filter(None, map(source.listing, set(map(folder_of, matched))))
    spare = [file for file in files if file not in used and folder_of(file) in folders]
    if spare := [f for f in spare if not (is_names_file(f) or _NOT_LABELS.fullmatch(name_of(f)))]:
        stems = {stem_of(n) for each in listings for n in each.files if not n.endswith(".txt")}
        orphans = [file for file in spare if stem_of(file) not in stems]
        report_orphans(orphans, reading)
        if unlisted := len(spare) - len(orphans):
            message = f"{unlisted:,} label files belong to no image of a split, and are left out"
            reading.report("unused_labels", posixpath.commonpath(spare), message)


def _members(
    source: Source,
    description: Description,
    images: list[str],
    matched: dict[str, str],
    reading: Reading,
) -> list[tuple[str | None, str]]:
    """Each image to read, after its split."""
    if description.images is not None:
        splits = description.images.items()
        return [(split, image) for split, members in splits for image in sorted(set(members))]
    return [
        (
            split_named(folder_of(image), source.root)
            or split_named(folder_of(matched.get(image, image)), source.root),
            image,
        )
        for image in in_labelled_folders(images, matched, reading)
    ]


def _read_rows(
    rows: list[tuple[int, str]], image: int, description: Description, reading: Reading
) -> None:
    for line, row in rows:
        fields = row.partition("#")[0].split()
        try:
            values = _numbers(fields)
            box = _box(values, description.has_keypoints)
        except LabelError as error:
            reading.reject(image, error, line)
            continue
        label = _label(values[0], description, reading)
        if label is None:
            known = f"one of the {len(reading.labels)} classes" if description.labels else "a class"
            reading.reject(image, f"{fields[0]:.20} is not {known}", line, "unknown_class")
        else:
            reading.add_object(image, label, box, line)


def _box(values: list[float], has_keypoints: bool) -> tuple[float, float, float, float]:
    if len(values) == 5 or (has_keypoints and len(values) > 5):
        x, y, width, height = values[1:5]
        return x - width / 2, y - height / 2, x + width / 2, y + height / 2
    if len(values) >= 7 and len(values) % 2:
        return bounds(values[1:])
    raise LabelError(
        f"it has {len(values)} values, where a row is a class and then centre x, centre y, "
        "width and height, or a class and then a polygon's points"
    )


def _label(value: float, description: Description, reading: Reading) -> int | None:
    if description.labels is not None:
        return description.labels.get(value)  # type: ignore[call-overload]  # 1.0 finds 1
    if not (value.is_integer() and 0 <= value < MAX_CLASSES):
        return None
    while len(reading.labels) <= value:
        reading.label(str(len(reading.labels)))
    return int(value)


def _numbers(fields: list[str]) -> list[float]:
    try:
        return list(map(float, fields))
    except ValueError:
        pass
    if len(fields) in (9, 10) and all(re.fullmatch(r"-?[\d.]+", field) for field in fields[:8]):
        raise LabelError("it is an oriented box in DOTA's format, and only upright boxes are read")
    if "," in fields[0] or ";" in fields[0]:
        raise LabelError("its values must be separated by spaces, not by commas or semicolons")
    return [number(field, f"value {position}") for position, field in enumerate(fields, 1)]
