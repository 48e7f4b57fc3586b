"""PASCAL VOC. Its corners count from 1 and include both ends: x1 = xmin - 1, and x2 = xmax."""

import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from xml.sax.saxutils import escape

from yolofw.data.dataset import Dataset
from yolofw.data.documents import flag, number, read_lines, read_xml
from yolofw.data.exporting import ImageCopier, decimal, notes_on_lost
from yolofw.data.layout import (
    ImageFinder,
    comparable,
    folder_of,
    name_of,
    photographs,
    samples,
    split_named,
    stem_of,
)
from yolofw.data.pairing import in_labelled_folders, match_labels, report_orphans
from yolofw.data.reading import Reading
from yolofw.data.source import LabelError, Source
from yolofw.registry import converters
from yolofw.structures import Objects

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_LIST = re.compile(r"(?i)(.*?)(/imagesets(?:/main)?)?/(train|trainval|val|valid|test)\.txt")


@converters.register("voc")
class Voc:
    """PASCAL VOC: an XML file an image, in a devkit or as LabelImg saves it."""

    def recognises(self, source: Source) -> bool:
        heads = map(source.head, samples(source.files(".xml")))
        return any(re.search(r"<annotation[\s/>]", head) for head in heads)

    def read(self, source: Source, reading: Reading) -> None:
        images, files = photographs(source.images), source.files(".xml")
        matched = match_labels(images, files, reading)
        _match_by_content(source, files, matched, reading)
        _read_class_order(source, reading)
        listed = _read_lists(source, images, reading)
        if listed:
            chosen = sorted(listed)
            if unlisted := len(matched.keys() - {image for image, _ in listed}):
                message = f"{unlisted:,} labelled images are in no split's list, and are left out"
                reading.report("unused_images", source.root, message)
        else:
            kept = in_labelled_folders(images, matched, reading)
            named = (split_named(folder_of(matched.get(i, i)), source.root) for i in kept)
            chosen = [
                (image, split_named(folder_of(image), source.root) or split or "")
                for image, split in zip(kept, named, strict=True)
            ]
        for image, split in chosen:
            if file := matched.get(image):
                with reading.blaming(file):
                    _read_annotation(source, file, image, split or None, reading)
            else:
                reading.add_image(image, None, split or None)

    def write(self, dataset: Dataset, folder: Path) -> list[str]:
        copy = ImageCopier(jpeg_suffix=".jpg")
        for part in ("Annotations", "ImageSets/Main"):
            (folder / part).mkdir(parents=True)
        lists: dict[str, list[str]] = defaultdict(list)
        for name, split in dataset.splits.items():
            for index, file in enumerate(split.files.tolist()):
                image = copy(file, folder / "JPEGImages")
                size, objects = split.sizes[index].tolist(), split.objects_of(index)
                text = _annotation(image.name, size, objects, dataset.class_names)
                (folder / "Annotations" / f"{image.stem}.xml").write_bytes(text.encode())
                lists[f"ImageSets/Main/{name}"].append(image.stem)
                if name != "test":
                    lists["ImageSets/Main/trainval"].append(image.stem)
        if "train" not in dataset.splits:
            lists.pop("ImageSets/Main/trainval", None)
        for name, lines in (lists | {"classes": list(dataset.class_names)}).items():
            (folder / f"{name}.txt").write_bytes("".join(f"{line}\n" for line in lines).encode())
        lost = "are not written"
        return (
            notes_on_lost(dataset, crowd="are marked difficult", areas=lost, ids=lost)
            + copy.notes()
        )


def _read_annotation(
    source: Source, file: str, picture: str, split: str | None, reading: Reading
) -> None:
    root, lines = read_xml(source, file, "object")
    if root.tag != "annotation":
        raise LabelError(f"it starts with <{root.tag:.40}>, where VOC has <annotation>")
    size = root.find("size")
    claimed = None if size is None else (size.findtext("width"), size.findtext("height"))
    image = reading.add_image(picture, file, split, size=claimed)
    for element, line in zip(root.iter("object"), lines, strict=False):
        try:
            # Direct children only: a person's <part> has a name and a box of its own.
            box = element.find("bndbox")
            if box is None:
                oriented = element.find("robndbox") is not None
                raise LabelError("it is an oriented box" if oriented else "it has no <bndbox>")
            left, top, right, bottom = [number(box.findtext(key), key) for key in _CORNERS]
            label = reading.label(element.findtext("name", ""))
        except LabelError as error:
            reading.reject(image, error, line)
        else:
            corners = left - 1, top - 1, right, bottom
            difficult = flag(element.findtext("difficult"))
            reading.add_object(image, label, corners, line, difficult=difficult)


def _match_by_content(
    source: Source, files: list[str], matched: dict[str, str], reading: Reading
) -> None:
    """Where no image has a file's name, go by its <filename>, which is more often out of date."""
    find, used = ImageFinder(source), set(matched.values())
    orphans = []
    for file in files:
        if file not in used and "<annotation" in source.head(file):
            with suppress(LabelError):
                name = read_xml(source, file, "object")[0].findtext("filename", "")
                if matched.setdefault(find(name, file), file) == file:
                    continue
            orphans.append(file)
    report_orphans(orphans, reading)


def _read_class_order(source: Source, reading: Reading) -> None:
    reading.sort_classes = True
    if file := source.existing(f"{source.root}/classes.txt"):
        with reading.blaming(file):
            for name in filter(str.strip, source.text(file).split("\n")):
                reading.label(name)
            reading.sort_classes = False


def _read_lists(source: Source, images: list[str], reading: Reading) -> set[tuple[str, str]]:
    """Each listed image and its split. Every year of a devkit has lists of its own."""
    years: dict[str, dict[str, str]] = defaultdict(dict)
    for file in source.files(".txt"):
        if not (found := _LIST.fullmatch(file)):
            continue
        year, in_image_sets, name = found.groups()
        if not in_image_sets and year != source.root:
            continue  # ImageSets/Segmentation and its like
        name = name.lower().replace("valid", "val")
        if in_image_sets or name not in years[year]:
            years[year][name] = file
    listed: set[tuple[str, str]] = set()
    for year, files in years.items():
        by_stem: dict[str, list[str]] = defaultdict(list)
        for image in [image for image in images if image.startswith(f"{year}/")] or images:
            by_stem[stem_of(image)].append(image)
        lists = {name: _read_list(source, file, by_stem, reading) for name, file in files.items()}
        if both := lists.pop("trainval", None):
            lists.setdefault("train", both - lists.get("val", set()))
            lists.setdefault("val", both - lists["train"])
        listed |= {(image, name) for name, members in lists.items() for image in members}
    return listed


def _read_list(
    source: Source, file: str, by_stem: dict[str, list[str]], reading: Reading
) -> set[str]:
    members = set()
    with reading.blaming(file):
        for line, entry in read_lines(source, file):
            path = comparable(entry.replace("\\", "/"))
            first = path.split()[0]  # some lists give the label file, or a flag, after the image
            keys = name_of(path), stem_of(path), name_of(first), stem_of(first)
            found = next((by_stem[key] for key in keys if key in by_stem), [])
            if len(found) > 1:
                found = [i for i in found if f"/{path.lstrip('./')}" in comparable(i)]
            if len(found) == 1:
                members.add(found[0])
            else:
                message = f"there is no one image named '{entry:.200}'"
                reading.report("missing_image", file, message, line, fatal=True)
    return members


def _annotation(name: str, size: list[int], objects: Objects, classes: tuple[str, ...]) -> str:
    lines = [
        "<annotation>",
        "  <folder>JPEGImages</folder>",
        f"  <filename>{escape(name)}</filename>",
        f"  <size><width>{size[0]}</width><height>{size[1]}</height><depth>3</depth></size>",
    ]
    boxes = (objects.boxes.astype(float) + (1, 1, 0, 0)).tolist()  # noqa: RUF005
    ignored = objects.difficult | objects.crowd
    for box, label, difficult in zip(boxes, objects.labels, ignored, strict=True):
        corners = (f"<{key}>{decimal(v, 2)}</{key}>" for key, v in zip(_CORNERS, box, strict=True))
        lines += [
            "  <object>",
            f"    <name>{escape(classes[label])}</name>",
            "    <pose>Unspecified</pose>",
            "    <truncated>0</truncated>",
            f"    <difficult>{int(difficult)}</difficult>",
            f"    <bndbox>{''.join(corners)}</bndbox>",
            "  </object>",
        ]
    return "\n".join([*lines, "</annotation>\n"])
