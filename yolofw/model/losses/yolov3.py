"""The loss of Darknet's yolo layer."""

from dataclasses import KW_ONLY, dataclass

from torch import Tensor

from yolofw.model.coders import AnchorCoder
from yolofw.model.contracts import HeadSpec, Matches, Predictions, Progress, Targets
from yolofw.model.options import BoxTerm, Share, Weight
from yolofw.model.terms import (
    Positives,
    binary_cross_entropy,
    half_squared,
    occupied,
    require_darknet_boxes,
    require_outputs,
    smooth,
    waived,
)
from yolofw.registry import losses


@losses.register("yolov3")
@dataclass
class YoloV3Loss:
    """Cross-entropy of centre, objectness and each class, and the squared error of log size."""

    head: HeadSpec
    _: KW_ONLY
    box: BoxTerm = "original"
    box_weight: Weight = 1.0
    focal_gamma: Weight = 0.0
    label_smoothing: Share = 0.0
    ignore_threshold: Share | None = 0.7

    def __post_init__(self) -> None:
        require_outputs(self.head, "sigmoid", "sigmoid", "model/head=anchor")
        if self.box == "original":
            require_darknet_boxes(self.head)

    def __call__(
        self, predictions: Predictions, targets: Targets, matches: Matches, progress: Progress
    ) -> dict[str, Tensor]:
        found = Positives.gather(predictions, targets, matches)
        if self.box == "original":
            centre, size = AnchorCoder.darknet_targets(found.truth, found.slots)
            box = binary_cross_entropy(found.raw_box[..., :2], centre).sum(dim=-1)
            box = box + half_squared(found.raw_box[..., 2:] - size).sum(dim=-1)
        else:
            box = 1 - found.overlap(self.box)

        present = occupied(predictions, matches).float()
        objectness = binary_cross_entropy(predictions.objectness, present, self.focal_gamma)
        counted = ~waived(predictions, targets, matches, self.ignore_threshold)
        classes = smooth(found.one_hot(), self.label_smoothing)
        terms = {
            "box": self.box_weight * found.sum(found.smallness() * box),
            "object": (objectness * counted).sum(),
            "class": found.sum(binary_cross_entropy(found.raw_classes, classes, self.focal_gamma)),
        }
        return {name: term / len(present) for name, term in terms.items()}
