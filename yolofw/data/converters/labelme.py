"""LabelMe's JSON, a file an image. Reading only."""

import base64
import math
import re
from typing import Any

import xxhash

from yolofw.data.cache import cache_folder
from yolofw.data.documents import flag, number, read_json
from yolofw.data.layout import ImageFinder, folder_of, photographs, samples, split_named, stem_of
from yolofw.data.pairing import in_labelled_folders, match_labels
from yolofw.data.reading import Reading, bounds
from yolofw.data.source import LabelError, Source
from yolofw.files import write_atomically
from yolofw.registry import converters

_PNG = b"\x89PNG"
_KEYS = re.compile(r'"(shapes|imagePath|imageData)"\s*:')
_WITH_AREA = ("rectangle", "polygon", "circle", "mask", "rotation", "oriented_rectangle")


@converters.register("labelme")
class LabelMe:
    """LabelMe: rectangles, and polygons and circles as their boxes. Reading only."""

    def recognises(self, source: Source) -> bool:
        return any(_KEYS.search(source.head(file)) for file in samples(source.files(".json")))

    def read(self, source: Source, reading: Reading) -> None:
        reading.row_name, reading.sort_classes = "shape", True
        images, files = photographs(source.images), source.files(".json")
        namesakes = {file: image for image, file in match_labels(images, files, reading).items()}
        find, labelled = ImageFinder(source), set(namesakes.values())
        for file in files:
            if file not in namesakes and not _KEYS.search(source.head(file)):
                continue
            with reading.blaming(file):
                document = read_json(source, file)
                if not (isinstance(document, dict) and isinstance(document.get("shapes"), list)):
                    raise LabelError('it has no list of "shapes"')
                picture = namesakes.get(file) or _named_image(source, document, file, find)
                labelled.add(picture)
                split = split_named(folder_of(file), source.root)
                size = document.get("imageWidth"), document.get("imageHeight")
                image = reading.add_image(picture, file, split, size=size)
                for position, shape in enumerate(document["shapes"], 1):
                    try:
                        _read_shape(shape, image, position, reading)
                    except LabelError as error:
                        reading.reject(image, error, position)
        for picture in in_labelled_folders(images, labelled, reading):
            if picture not in labelled:
                reading.add_image(picture, None, split_named(folder_of(picture), source.root))


def _named_image(source: Source, document: dict, file: str, find: ImageFinder) -> str:
    """The image that the file names, or else the copy that it holds, put into the cache."""
    try:
        return find(str(document.get("imagePath")), file)
    except LabelError:
        if not document.get("imageData"):
            raise
    try:
        content = base64.b64decode(document["imageData"])
    except (TypeError, ValueError):
        raise LabelError('its image is missing, and its "imageData" is damaged') from None
    folder = cache_folder() / "embedded" / xxhash.xxh3_64_hexdigest(content)
    copy = folder / f"{stem_of(file)}.{'png' if content.startswith(_PNG) else 'jpg'}"
    if not copy.exists():
        folder.mkdir(parents=True, exist_ok=True)
        write_atomically(copy, content)
    source.listing(folder.as_posix())  # so that a cached reading lasts only as long as the copy
    return copy.as_posix()


def _read_shape(shape: Any, image: int, position: int, reading: Reading) -> None:
    if not isinstance(shape, dict):
        raise LabelError("it is not a shape")
    kind, points = shape.get("shape_type") or "polygon", shape.get("points")
    if kind not in _WITH_AREA:
        reading.pass_over(image, str(kind), position)
        return
    if not (isinstance(points, list) and all(isinstance(p, list) and len(p) == 2 for p in points)):
        raise LabelError('its "points" are not pairs of numbers')
    values = [number(value, "a point") for point in points for value in point]
    if kind == "circle" and len(values) == 4:
        (x, y), radius = values[:2], math.dist(values[:2], values[2:])
        values = [x - radius, y - radius, x + radius, y + radius]
    box, name = bounds(values), shape.get("label")
    label = reading.label("" if name is None else str(name))
    reading.add_object(image, label, box, position, difficult=flag(shape.get("difficult")))
