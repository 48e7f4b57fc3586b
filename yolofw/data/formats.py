"""Telling a dataset's format, and reading its labels, from the cache while they are unchanged."""

import json
from array import array

import numpy as np

from yolofw.data.cache import recall, remember
from yolofw.data.dataset import Problem
from yolofw.data.reading import ListedImage, Reading
from yolofw.data.source import LabelError, Source
from yolofw.errors import UserError
from yolofw.registry import converters

CACHED_FROM_IMAGES = 2000  # fewer are parsed in the time that it takes to check a cache


def recognise(source: Source) -> str:
    """The name of the one converter that knows the dataset."""
    parts = converters.parts()
    found = [name for name, part in parts.items() if part.build().recognises(source)]
    where = source.entry or source.root
    if not found:
        raise UserError(
            f"Found no labels in {where}, in any of the formats {', '.join(parts)}. "
            "Name the folder that holds both the images and the labels, unpacked."
        )
    if len(found) > 1:
        raise UserError(
            f"{where} can be read as {' or as '.join(found)}. Choose with data.format={found[0]} "
            f"(for a tool: --format {found[0]})."
        )
    return found[0]


def read_labels(source: Source, name: str) -> Reading:
    part = converters[name]
    # A plugin may read files without `source` knowing, and may itself change.
    cacheable = part.provider == "yolofw"
    key = "labels", name, source.root, source.entry, source.image_folder
    if cacheable and (stored := recall(key)):
        record = json.loads(stored["record"].tobytes())
        if source.matches(record.pop("trace")):
            return _restore(record, stored["values"])
    reading = Reading()
    try:
        part.build().read(source, reading)
    except LabelError as error:
        raise UserError(f"Cannot read {source.entry or source.root}: {error}.") from None
    if cacheable and len(reading.images) >= CACHED_FROM_IMAGES:
        text = json.dumps(vars(reading) | {"values": None, "trace": source.trace()})
        remember(key, record=np.frombuffer(text.encode(), np.uint8), values=reading.values)
    return reading


def _restore(record: dict, values: np.ndarray) -> Reading:
    record["images"] = list(map(ListedImage._make, record["images"]))
    record["problems"] = list(map(Problem._make, record["problems"]))
    record["values"] = array("d", values.tobytes())
    return Reading(**record)
