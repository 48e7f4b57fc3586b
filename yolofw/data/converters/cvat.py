"""CVAT's own XML, "CVAT for images 1.1". Reading only."""

import math
import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from yolofw.data.documents import flag, number, read_xml
from yolofw.data.layout import ImageFinder, folder_of, samples, split_named
from yolofw.data.reading import Reading, bounds
from yolofw.data.source import LabelError, Source
from yolofw.registry import converters

MAX_CVAT_BYTES = 512 << 20

_SHAPES = {
    "box": ("xtl", "ytl", "xbr", "ybr"),
    "ellipse": ("cx", "cy", "rx", "ry"),
    "mask": ("left", "top", "width", "height"),
    "polygon": (),
}


@converters.register("cvat")
class Cvat:
    """CVAT for images: boxes, and polygons, ellipses and masks as their boxes. Reading only."""

    def recognises(self, source: Source) -> bool:
        return bool(_label_files(source))

    def read(self, source: Source, reading: Reading) -> None:
        find = ImageFinder(source)
        for file in _label_files(source):
            with reading.blaming(file):
                root, lines = read_xml(source, file, "|".join(_SHAPES), MAX_CVAT_BYTES)
                if root.find("track") is not None:
                    raise LabelError("it holds video tracks. Export it as 'CVAT for images'")
                for name in root.iterfind("meta/*/labels/label/name"):
                    reading.label(name.text or "")
                shapes = (element for element in root.iter() if element.tag in _SHAPES)
                line_of = dict(zip(shapes, lines, strict=False))
                for element in root.iterfind("image"):
                    subset = element.get("subset", "")
                    with reading.blaming(file, "missing_image"):
                        picture = find(element.get("name", ""), f"{folder_of(file)}/{subset}/")
                        split = split_named(subset) or split_named(file, source.root)
                        size = element.get("width"), element.get("height")
                        image = reading.add_image(picture, file, split, size=size)
                        _read_shapes(element, line_of, image, reading)


def _label_files(source: Source) -> list[str]:
    files = samples(source.files(".xml"), 100)
    return [file for file in files if re.search(r"<annotations[\s>]", source.head(file))]


def _read_shapes(
    shapes: Element, line_of: dict[Element, int], image: int, reading: Reading
) -> None:
    for shape in shapes:
        if shape.tag not in _SHAPES:
            reading.pass_over(image, shape.tag)
            continue
        flags = {each.get("name") for each in shape.iterfind("attribute") if flag(each.text)}
        try:
            reading.add_object(
                image,
                reading.label(shape.get("label", "")),
                bounds(list(_outline(shape))),
                line_of[shape],
                difficult="difficult" in flags,
                crowd="is_crowd" in flags,
            )
        except LabelError as error:
            reading.reject(image, error, line_of[shape])


def _outline(shape: Element) -> Iterator[float]:
    """x, y, x, y, ... of points that the shape's box just holds."""
    if shape.tag == "polygon":
        yield from (number(value, "a point") for value in re.split("[,;]", shape.get("points", "")))
        return
    a, b, c, d = (number(shape.get(key), key) for key in _SHAPES[shape.tag])
    angle = math.radians(number(shape.get("rotation", 0), "rotation") % 360)
    cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
    if shape.tag == "mask":
        x, y, across, down = a + c / 2, b + d / 2, c / 2, d / 2
    elif shape.tag == "ellipse":
        x, y, across, down = a, b, math.hypot(c * cos, d * sin), math.hypot(c * sin, d * cos)
    else:
        x, y, width, height = (a + c) / 2, (b + d) / 2, abs(c - a), abs(d - b)
        across, down = (width * cos + height * sin) / 2, (width * sin + height * cos) / 2
    yield from (x - across, y - down, x + across, y + down)
