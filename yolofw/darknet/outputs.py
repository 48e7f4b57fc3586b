"""Darknet's three detection layers, as a head, an assigner and a loss."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from yolofw.darknet.cfg import Section
from yolofw.manifest import MAX_CLASSES, PartChoice
from yolofw.model.layers import MAX_EXTENT, Shape

logger = logging.getLogger(__name__)

OUTPUT_SECTIONS = ("yolo", "region", "detection")

_TRAINING_KEYS = {
    *("jitter", "random", "resize", "max", "rescore", "bias_match", "absolute", "forced"),
    *("coord_scale", "object_scale", "noobject_scale", "class_scale", "thresh"),
    *("ignore_thresh", "truth_thresh", "iou_thresh", "iou_thresh_kind", "iou_loss", "max_delta"),
    *("iou_normalizer", "obj_normalizer", "cls_normalizer", "delta_normalizer", "focal_loss"),
    *("label_smooth_eps", "objectness_smooth", "counters_per_class", "stopbackward"),
}
_SUPPRESSION_KEYS = {"nms_kind", "beta_nms"}


@dataclass(frozen=True)
class Output:
    """A detection layer, and the number of the map that it reads."""

    section: Section
    source: int
    classes: int
    slots: int
    """Boxes a cell."""
    anchors: tuple[tuple[float, float], ...] = ()
    """In pixels."""
    scale_xy: float = 1.0
    softmax: bool = False
    side: int = 0
    """Of v1's grid."""


def read_output(section: Section, source: int, shape: Shape, image: Shape) -> Output:
    classes = section.integer("classes", 1 if section.name == "detection" else 20)
    count = section.integer("num", 1)
    if not (0 < classes <= MAX_CLASSES and count > 0):
        section.refuse(f"'num' must be positive, and 'classes' between 1 and {MAX_CLASSES}")
    section.require("new_coords", 0)
    if section.name == "detection":
        output = _grid(section, source, shape, classes, count)
    else:
        output = _anchored(section, source, shape, image, classes, count)
    section.finish(_TRAINING_KEYS | _SUPPRESSION_KEYS)
    return output


def _grid(section: Section, source: int, shape: Shape, classes: int, count: int) -> Output:
    section.require("coords", 4, default=1)
    section.require("sqrt", 1, default=0)
    section.require("softmax", 0)
    side = section.integer("side", 7)
    if not 0 < side <= MAX_EXTENT:
        section.refuse(f"'side' must be between 1 and {MAX_EXTENT}")
    needed = side**2 * (5 * count + classes)
    if shape.size != needed:
        section.refuse(f"it needs {needed} inputs but gets {shape.size}. Check side, num, classes")
    return Output(section, source, classes, count, side=side)


def _anchored(
    section: Section, source: int, shape: Shape, image: Shape, classes: int, count: int
) -> Output:
    values = section.numbers("anchors")
    if len(values) < 2 * count or min(values) <= 0:
        section.refuse(f"num={count} needs {2 * count} positive numbers in 'anchors'")
    anchors = list(zip(values[: 2 * count : 2], values[1 : 2 * count : 2], strict=True))
    scale_xy, softmax = 1.0, False
    if section.name == "region":
        section.require("coords", 4)
        softmax = section.flag("softmax")
        across, down = image.columns / shape.columns, image.rows / shape.rows
        anchors = [(width * across, height * down) for width, height in anchors]
    else:
        scale_xy = section.number("scale_x_y", 1)
        mask = section.integers("mask") if "mask" in section.values else range(count)
        if not all(0 <= index < count for index in mask):
            section.refuse(f"'mask' must count from 0 to {count - 1}, since num={count}")
        anchors = [anchors[index] for index in mask]
    needed = len(anchors) * (5 + classes)
    if shape.channels != needed:
        section.refuse(
            f"{len(anchors)} anchors and {classes} classes need filters={needed} "
            f"in the layer before, which has {shape.channels}"
        )
    return Output(section, source, classes, len(anchors), tuple(anchors), scale_xy, softmax)


def choose_parts(outputs: Sequence[Output]) -> dict[str, PartChoice]:
    """The head, assigner and loss for detection layers that are sorted from fine to coarse."""
    first, section = outputs[0], outputs[0].section
    for other in outputs[1:]:
        if (
            first.side
            or other.side
            or (other.classes, other.softmax) != (first.classes, first.softmax)
        ):
            other.section.refuse(f"it cannot share a head with the layer at {section.place}")
    if (kind := section.text("nms_kind", "default")) != "default":
        logger.info("The cfg asks for nms_kind=%.40r; yolofw suppresses by plain IoU.", kind)
    if first.side:
        return {
            "head": _part("grid", side=first.side, boxes=first.slots, hidden=0),
            "assigner": _part("cell"),
            "loss": _part("yolov1"),
        }

    slots = max(each.slots for each in outputs)
    head = _part(
        "anchor",
        # A level with fewer anchors than the others repeats its last.
        anchors=[[*each.anchors, *each.anchors[-1:] * (slots - each.slots)] for each in outputs],
        per_level=slots,
        scale_xy=[each.scale_xy for each in outputs],
        classes="softmax" if first.softmax else "sigmoid",
    )
    also_above = section.number("iou_thresh", 1)
    ignored = section.number("thresh" if section.name == "region" else "ignore_thresh", 0.5)
    box = section.text("iou_loss", "mse")
    if first.softmax or box == "mse":
        loss = _part("yolov2" if first.softmax else "yolov3", ignore_threshold=ignored)
    else:
        loss = _part("yolov4", ignore_threshold=ignored, box=box)
    assigner = _part("best_anchor", also_above=also_above if also_above < 1 else None)
    return {"head": head, "assigner": assigner, "loss": loss}


def _part(name: str, **options: object) -> PartChoice:
    return PartChoice.model_validate({"name": name, **options})
