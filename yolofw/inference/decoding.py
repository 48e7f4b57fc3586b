"""A raw export's decoding, written down for a person who must do it on a board."""

import inspect
from typing import Any

from yolofw.model.coders import AnchorCoder, Coder, DistanceCoder, OffsetCoder, RootCoder
from yolofw.model.contracts import HeadSpec

_ACTIVATIONS = {"sigmoid": "sigmoid({})", "softmax": "softmax({})", "linear": "clip({}, 0, 1)"}


def describe_decoding(
    spec: HeadSpec, shapes: dict[str, list[int]], width: int, height: int
) -> dict[str, Any]:
    """`shapes` holds each raw map's channels, rows and columns, by the output's name."""
    slot = [f"t ({spec.coder.channels})", *["objectness (1)"] * (spec.objectness is not None)]
    classes = f"classes ({spec.num_classes})"
    if spec.shared_classes:
        channels = f"{spec.per_cell} × [{', '.join(slot)}], then {classes}"
    else:
        channels = f"{spec.per_cell} × [{', '.join([*slot, classes])}]"
    score = _ACTIVATIONS[spec.classes].format("classes")
    if spec.objectness:
        score += " * " + _ACTIVATIONS[spec.objectness].format("objectness")
    maps = [
        {
            "name": name,
            "shape": [depth, rows, columns],
            "cell_size": [width / columns, height / rows],
        }
        | ({"anchors": [*map(list, level.anchors)]} if level.anchors else {})
        | ({"scale_xy": level.scale_xy} if level.anchors else {})
        for level, (name, (depth, rows, columns)) in zip(spec.levels, shapes.items(), strict=True)
    ]
    return {
        "input_size": [width, height],
        "maps": maps,
        "channels": channels,
        "box": _box_formulas(spec.coder),
        "score": score,
        "notes": "Pairs are (x, y), in the input's pixels. `cell` is (column, row). "
        "Then keep what scores above a threshold, and run NMS for each class.",
    }


def _box_formulas(coder: Coder) -> list[str]:
    if type(coder) is RootCoder:
        return ["centre = (cell + t[0:2]) * cell_size", "size = t[2:4] ** 2 * input_size"]
    if type(coder) is OffsetCoder:
        return ["centre = (cell + t[0:2]) * cell_size", "size = exp(t[2:4]) * cell_size"]
    if type(coder) is AnchorCoder:
        multiple = "exp(t[2:4])" if coder.size == "exp" else "(2 * sigmoid(t[2:4])) ** 2"
        return [
            "centre = (cell + 0.5 + (sigmoid(t[0:2]) - 0.5) * scale_xy) * cell_size",
            f"size = {multiple} * anchor",
        ]
    if type(coder) is DistanceCoder:
        return [
            f"distances = softmax(t.reshape(4, {coder.bins})) @ arange({coder.bins})",
            "top_left = (cell + 0.5 - distances[0:2]) * cell_size",
            "bottom_right = (cell + 0.5 + distances[2:4]) * cell_size",
        ]
    summary = inspect.cleandoc(type(coder).__doc__ or "")
    return [f"# {type(coder).__name__}, a plugin's coder: see the decoder graph. {summary}"]
