"""The files that describe a YOLO dataset: `data.yaml`, Darknet's `.data`, and lists of names."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from yolofw.data.dataset import Problem
from yolofw.data.documents import read_lines, read_yaml
from yolofw.data.images import IMAGE_SUFFIXES
from yolofw.data.layout import ImageFinder, folder_of, locate, name_of
from yolofw.data.reading import Reading
from yolofw.data.source import LabelError, Source
from yolofw.errors import UserError

_SPLIT_KEYS = {"train": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}
_NOTHING = ("", "~", "null", "Null", "NULL", "None")
_NAMES_FILES = ("classes.txt", "class.txt", "labels.txt", "_classes.txt", "_darknet.labels")


@dataclass
class Description:
    labels: dict[int, int] | None
    """The label for each class number, or None if no file names the classes."""
    images: dict[str, list[str]] | None = None
    """Each split's images, if a file lists them."""
    has_keypoints: bool = False


def description_files(source: Source) -> list[str]:
    """The `data.yaml` and `.data` files that lie highest in the dataset."""
    key = re.compile(r"""(?m)(^|[{,])[ \t]*["']?(names|nc|classes|train)["']?[ \t]*[:=]""")
    files = source.files(".yaml", ".yml", ".data")
    files = [file for file in files if file == source.entry or key.search(source.head(file))]
    top = min((file.count("/") for file in files), default=0)
    files = [file for file in files if file.count("/") == top]
    return [file for file in files if name_of(file).lower() == "data.yaml"] or files


def describe(source: Source, reading: Reading) -> Description:
    files = description_files(source)
    if len(files) > 1:
        raise UserError(f"Several files describe a dataset: {', '.join(files)}. Name one of them.")
    if not files:
        return Description(_names_nearby(source, reading))
    file = files[0]
    with _essential(file):
        settings = _read_settings(source, file)
        bases = _bases(source, file, settings.get("path"))
        names = _names(source, settings, bases)
        labels = reading.declare(names, file) if names else _names_nearby(source, reading)
        images: dict[str, list[str]] = {}
        for key, split in _SPLIT_KEYS.items():
            for reference in _references(settings, key):
                images.setdefault(split, []).extend(
                    _images_at(source, reference, bases, file, split, reading)
                )
        return Description(labels, images or None, "kpt_shape" in settings)


def is_names_file(file: str) -> bool:
    return file.lower().endswith(".names") or name_of(file).lower() in _NAMES_FILES


@contextmanager
def _essential(file: str) -> Iterator[None]:
    """Without this file no label can be read, so there is nothing to skip to."""
    try:
        yield
    except LabelError as error:
        raise UserError(f"{Problem('bad_file', file, str(error), error.line)}.") from None


def _read_settings(source: Source, file: str) -> dict[str, Any]:
    if file.lower().endswith(".data"):
        pairs = (line.partition("=") for _, line in read_lines(source, file))
        settings = {key.strip(): value.strip() for key, _, value in pairs}
        return settings | {"nc": settings.get("classes", "")}
    if not isinstance(document := read_yaml(source, file), dict):
        raise LabelError("it should hold the keys `train`, `val` and `names`")
    return document


def _bases(source: Source, file: str, path: Any) -> list[str]:
    """The folders that the file's paths may start from. Never the working directory."""
    bases = [folder_of(file), *filter(None, [source.image_folder])]
    if isinstance(path, str) and path not in _NOTHING:
        with suppress(LabelError):
            bases.insert(0, locate(source, path, bases))
    return bases


def _references(settings: dict[str, Any], key: str) -> list[str]:
    value = settings.get(key, [])
    references = value if isinstance(value, list) else [value]
    if not all(isinstance(reference, str) for reference in references):
        raise LabelError(f"`{key}` should be a path or a list of paths")
    return [reference for reference in dict.fromkeys(references) if reference not in _NOTHING]


def _names(source: Source, settings: dict[str, Any], bases: list[str]) -> dict[int, str]:
    names, count = settings.get("names", ""), settings.get("nc", "")
    if not isinstance(count, str):
        raise LabelError("`nc` should be the number of classes")
    if isinstance(names, str):
        names = _read_names(source, locate(source, names, bases)) if names not in _NOTHING else {}
    elif isinstance(names, list):
        names = dict(enumerate(names))
    elif all(re.fullmatch(r"[0-9]{1,9}", key) for key in names):
        names = {int(key): names[key] for key in sorted(names, key=int)}
    else:
        raise LabelError("`names` should be a list, or give each class's name under its number")
    if not all(isinstance(name, str) for name in names.values()):
        raise LabelError("each of `names` should be one name")
    if names and count not in (*_NOTHING, str(len(names)), f"{len(names)}.0"):
        raise LabelError(f"it counts {count:.20} classes but names {len(names)}")
    return names


def _read_names(source: Source, file: str) -> dict[int, str]:
    """A class's number is its line's, so a blank line between names keeps its number unused."""
    with _essential(file):
        lines = source.text(file).rstrip().split("\n")
    return {number: name for number, name in enumerate(lines) if name.strip()}


def _names_nearby(source: Source, reading: Reading) -> dict[int, int] | None:
    files = list(
        filter(is_names_file, source.files(".txt", ".names", ".labels", under=source.root))
    )
    lists = {file: _read_names(source, file) for file in files}
    for file, names in lists.items():
        if names != lists[files[0]]:
            raise UserError(f"{files[0]} and {file} name different classes. Keep one of them.")
    if not files:
        return None
    with _essential(files[0]):
        return reading.declare(lists[files[0]], files[0])


def _images_at(
    source: Source, reference: str, bases: list[str], file: str, split: str, reading: Reading
) -> list[str]:
    """The images in a folder, or in a list of paths."""
    try:
        path = locate(source, reference, bases)
    except LabelError as error:
        # Exports often name a test split that was never filled.
        reading.report("missing_split", file, f"{split}: {error}", fatal=split != "test")
        return []
    if path.lower().endswith(IMAGE_SUFFIXES) and not source.listing(path):
        return [path]
    if not source.listing(path):
        listing = Reading()
        images = _listed_images(source, path, [folder_of(path), *bases], listing)
        if images or split != "test":  # COCO comes with a list of test images, but without them
            reading.problems += listing.problems
    else:
        images = source.files(*IMAGE_SUFFIXES, under=path)
    if not images:
        reading.report("missing_split", file, f"{split}: {path} leads to no images")
    return images


def _listed_images(source: Source, file: str, bases: list[str], reading: Reading) -> list[str]:
    find = ImageFinder(source)

    @cache
    def folder(reference: str) -> str | None:
        with suppress(LabelError):
            return locate(source, reference, bases)
        return None

    images = []
    with reading.blaming(file):
        for line, entry in read_lines(source, file):
            parent, name = posixpath.split(entry.replace("\\", "/"))
            with reading.blaming(file, "missing_image", line):
                found = (where := folder(parent)) and source.existing(f"{where}/{name}")
                # Only where the whole folder has moved is an image looked for by its name.
                if not found and where and parent and not source.image_folder:
                    raise LabelError(f"the image '{entry:.200}' is not in {where}")
                images.append(found or find(entry, f"{file}/"))
    return images
