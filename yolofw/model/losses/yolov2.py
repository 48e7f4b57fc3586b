"""The loss of Darknet's region layer."""

from dataclasses import KW_ONLY, dataclass

import torch
from pydantic import NonNegativeInt
from torch import Tensor

from yolofw.model.coders import AnchorCoder
from yolofw.model.contracts import HeadSpec, Matches, Predictions, Progress, Targets, require
from yolofw.model.options import BoxTerm, Share, Weight
from yolofw.model.terms import (
    Positives,
    focus,
    half_squared,
    occupied,
    require_darknet_boxes,
    require_outputs,
    waived,
)
from yolofw.registry import losses


@losses.register("yolov2")
@dataclass
class YoloV2Loss:
    """Squared errors of box and objectness, softmax classes, and an early pull to the anchors."""

    head: HeadSpec
    _: KW_ONLY
    box: BoxTerm = "original"
    box_weight: Weight = 1.0
    object_weight: Weight = 5.0
    focal_gamma: Weight = 0.0
    label_smoothing: Share = 0.0
    ignore_threshold: Share | None = 0.6
    prior_images: NonNegativeInt = 12_800

    def __post_init__(self) -> None:
        require_outputs(self.head, "sigmoid", "softmax", "model/head=yolov2")
        require(isinstance(self.head.coder, AnchorCoder), "anchors", "Set model/head=yolov2")
        if self.box == "original":
            require_darknet_boxes(self.head)

    def __call__(
        self, predictions: Predictions, targets: Targets, matches: Matches, progress: Progress
    ) -> dict[str, Tensor]:
        found = Positives.gather(predictions, targets, matches)
        if self.box == "original":
            box = _box_error(found.raw_box, *AnchorCoder.darknet_targets(found.truth, found.slots))
        else:
            box = 1 - found.overlap(self.box)

        objectness, gamma = predictions.objectness.sigmoid(), self.focal_gamma
        missed = half_squared(matches.take(objectness) - found.overlap().detach(), gamma)
        free = ~occupied(predictions, matches)
        empty = free & ~waived(predictions, targets, matches, self.ignore_threshold)
        log_probability = found.raw_classes.log_softmax(dim=-1)
        right = log_probability.gather(-1, found.labels[..., None]).squeeze(-1)
        classes = -torch.lerp(right, log_probability.mean(dim=-1), self.label_smoothing)
        early = progress.images_seen < self.prior_images
        terms = {
            "box": self.box_weight * found.sum(found.smallness() * box),
            "object": self.object_weight * found.sum(missed),
            "no_object": (half_squared(objectness, gamma) * empty).sum(),
            "class": found.sum(focus(classes, 1 - right.exp(), gamma)),
            "prior": 0.01 * early * (_box_error(predictions.raw_box, 0.5, 0.0) * free).sum(),
        }
        return {name: term / len(objectness) for name, term in terms.items()}


def _box_error(raw_box: Tensor, centre: Tensor | float, size: Tensor | float) -> Tensor:
    errors = torch.cat([raw_box[..., :2].sigmoid() - centre, raw_box[..., 2:] - size], dim=-1)
    return half_squared(errors).sum(dim=-1)
