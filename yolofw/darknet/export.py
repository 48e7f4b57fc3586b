"""Writing a detector as a cfg, its weights and its class names."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from yolofw.darknet.cfg import format_sections
from yolofw.darknet.network import Network
from yolofw.darknet.tracing import trace
from yolofw.darknet.translation import refuse, translate
from yolofw.darknet.weights import write_weights
from yolofw.errors import UserError
from yolofw.files import atomic_file, write_atomically
from yolofw.manifest import Manifest
from yolofw.model.coders import AnchorCoder
from yolofw.model.detector import Detector
from yolofw.model.heads.anchor import AnchorHead
from yolofw.model.heads.grid import GridHead
from yolofw.model.layers import Layer, Shape

logger = logging.getLogger(__name__)

_SUFFIXES = (".cfg", ".weights", ".names")
_Section = tuple[str, dict[str, Any]]


def export_darknet(detector: Detector, manifest: Manifest, out: Path) -> list[Path]:
    """Write three new files: beside each other if `out` names one, else in the folder `out`."""
    named = out if out.suffix in _SUFFIXES else out / "model.cfg"
    cfg, weights, names = paths = [named.with_suffix(suffix) for suffix in _SUFFIXES]
    for path in paths:
        if path.exists():
            raise UserError(f"{path} exists already. Delete it, or choose another --out.")

    _check_head(detector, manifest)
    steps, outputs = trace(detector)
    if not outputs:
        refuse("a grid head with predictor=conv or on several maps")
    size = manifest.preprocessing
    network = Network(size, [Shape(3, size.height, size.width)])
    try:
        maps = translate(detector, steps, network)
    except ValueError as error:
        refuse(f"this network at {size.width}×{size.height}: {error}")
    detections = {
        maps[output]: _detection(detector, manifest, level, network.shapes[maps[output]])
        for level, output in enumerate(outputs)
    }
    if isinstance(detector.head, GridHead):
        first = next(step for step in steps if str(step.target).startswith("head."))
        _check_grid(detector.head.side, network.shapes[maps[first.all_input_nodes[0]]])
    sections = list(_sections(network, detections))
    _note_dialect(sections)

    cfg.parent.mkdir(parents=True, exist_ok=True)
    with atomic_file(weights) as file:
        write_weights(file, detector, (str(s.target) for s in steps if s.op == "call_module"))
    write_atomically(cfg, format_sections(sections))
    write_atomically(names, "".join(" ".join(n.split()) + "\n" for n in manifest.class_names))
    return paths


def _check_head(detector: Detector, manifest: Manifest) -> None:
    spec = detector.spec
    if not isinstance(detector.head, AnchorHead | GridHead):
        refuse(f"the head '{manifest.model.head.name}'")
    if isinstance(detector.head, AnchorHead) and spec.coder != AnchorCoder("exp"):
        refuse("box sizes coded as in v5 (model.head.size=square)")
    if spec.classes == "softmax" and [level.scale_xy for level in spec.levels] != [1]:
        refuse("softmax classes on several levels, or with scale_xy")


def _check_grid(side: int, features: Shape) -> None:
    if features[1:] != (side, side):
        refuse(
            f"the pooling of a {features.columns}×{features.rows} map to {side}×{side} cells",
            f"Export it as ONNX, or train it with model.head.side={features.rows}",
        )


def _detection(detector: Detector, manifest: Manifest, level: int, shape: Shape) -> _Section:
    """The section that reads a level's map. Its training keys are the version's own."""
    spec, size = detector.spec, manifest.preprocessing
    keys: dict[str, Any] = {"classes": spec.num_classes, "num": spec.per_cell}
    if isinstance(detector.head, GridHead):
        keys |= {"side": detector.head.side, "coords": 4, "sqrt": 1, "softmax": 0}
        return "detection", keys | {"rescore": 1, "coord_scale": 5, "noobject_scale": 0.5}
    anchors = [anchor for each in spec.levels for anchor in each.anchors]
    if spec.classes == "softmax":
        across, down = size.width / shape.columns, size.height / shape.rows
        keys["anchors"] = [(width / across, height / down) for width, height in anchors]
        keys |= {"coords": 4, "softmax": 1, "bias_match": 1, "rescore": 1}
        return "region", keys | {"object_scale": 5, "thresh": 0.6}
    mask = list(range(level * spec.per_cell, (level + 1) * spec.per_cell))
    keys |= {"num": len(anchors), "mask": mask, "anchors": anchors, "ignore_thresh": 0.7}
    if spec.levels[level].scale_xy != 1:
        keys["scale_x_y"] = spec.levels[level].scale_xy
    if manifest.model.loss.name == "yolov4":
        keys |= {"iou_loss": "ciou", "iou_normalizer": 0.07}
    if also_above := manifest.model.assigner.options.get("also_above"):
        keys["iou_thresh"] = also_above
    return "yolo", keys


def _sections(network: Network, detections: dict[int, _Section]) -> Iterator[_Section]:
    size = network.preprocessing
    net = {"batch": 1, "subdivisions": 1, "width": size.width, "height": size.height}
    yield "net", net | {"channels": 3, "letter_box": size.fit == "letterbox"}
    places, count = [-1], 0  # for each map, the number of the section that gives it
    for number, layer in enumerate(network.layers, start=1):
        sources = [places[source] for source in layer.sources]
        if layer.kind == "square":  # a connected layer follows, and reads any shape
            places += sources
            continue
        sections: list[_Section] = [(layer.kind, _keys(layer, sources, network.shapes[number]))]
        if layer.kind != "route" and sources[0] != count - 1:
            sections.insert(0, ("route", {"layers": sources[0]}))
        if -1 in (sources if sections[0][0] == "route" else sources[1:]):
            refuse("a second layer that reads the image")
        places.append(count + len(sections) - 1)
        sections += [detections[number]] if number in detections else []
        count += len(sections)
        yield from sections


def _keys(layer: Layer, sources: list[int], shape: Shape) -> dict[str, Any]:
    keys = layer.model_dump(exclude={"kind", "sources"})
    # Defaults are left out where some reader of cfg files does not know their key.
    for key, default in {"groups": 1, "group_id": 0, "scale": 1, "batch_normalize": False}.items():
        if keys.get(key) == default:
            del keys[key]
    match layer.kind:
        case "convolutional" if keys["padding"] == keys["size"] // 2:
            keys = {("pad" if key == "padding" else key): keys[key] for key in keys} | {"pad": 1}
        case "maxpool" if keys["padding"] == keys["size"] - 1:
            del keys["padding"]
        case "route":
            keys = {"layers": sources} | keys
        case "shortcut":
            keys = {"from": sources[1:]} | keys
        case "crop":
            keys = {"crop_width": shape.columns, "crop_height": shape.rows}
    return keys


def _note_dialect(sections: list[_Section]) -> None:
    """Warn of what the original Darknet would take without an error, and get wrong."""
    later: set[str] = set()
    if not sections[0][1]["letter_box"] and sections[-1][0] != "detection":
        later.add("stretched input")
    for name, keys in sections:
        later |= {keys.get("activation", ""), *keys} & {"mish", "swish", "scale_x_y"}
        later |= {"grouped routes"} if name == "route" and "groups" in keys else set()
        later |= {"shortcuts of several layers"} if len(keys.get("from", ())) > 1 else set()
    if later:
        logger.warning(
            "This cfg needs AlexeyAB's Darknet or OpenCV 4: the original has no %s.",
            ", ".join(sorted(later)),
        )
