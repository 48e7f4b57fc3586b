"""Equation 3 of "You Only Look Once", halved as in Darknet's gradients."""

from dataclasses import KW_ONLY, dataclass

from torch import Tensor

from yolofw.model.coders import RootCoder
from yolofw.model.contracts import HeadSpec, Matches, Predictions, Progress, Targets, require
from yolofw.model.options import BoxTerm, Share, Weight
from yolofw.model.terms import Positives, half_squared, occupied, require_outputs, smooth, waived
from yolofw.registry import losses


@losses.register("yolov1")
@dataclass
class YoloV1Loss:
    """Squared errors of centre, root of size, confidence and classes."""

    head: HeadSpec
    _: KW_ONLY
    box: BoxTerm = "original"
    box_weight: Weight = 5.0
    no_object_weight: Weight = 0.5
    focal_gamma: Weight = 0.0
    label_smoothing: Share = 0.0
    ignore_threshold: Share | None = None

    def __post_init__(self) -> None:
        require_outputs(self.head, "linear", "linear", "model/head=grid")
        require(
            self.box != "original" or self.head.coder == RootCoder(),
            "sizes coded as roots for its original box term",
            "Set model.loss.box=ciou",
        )

    def __call__(
        self, predictions: Predictions, targets: Targets, matches: Matches, progress: Progress
    ) -> dict[str, Tensor]:
        found = Positives.gather(predictions, targets, matches)
        if self.box == "original":
            errors = half_squared(found.raw_box - RootCoder().encode(found.truth, found.slots))
            terms = {
                "centre": self.box_weight * found.sum(errors[..., :2]),
                "size": self.box_weight * found.sum(errors[..., 2:]),
            }
        else:
            terms = {"box": self.box_weight * found.sum(1 - found.overlap(self.box)) / 2}

        confidence, gamma = predictions.objectness, self.focal_gamma
        spared = waived(predictions, targets, matches, self.ignore_threshold)
        empty = ~(occupied(predictions, matches) | spared)
        classes = smooth(found.one_hot(), self.label_smoothing)
        missed = matches.take(confidence) - found.overlap().detach()
        terms |= {
            "object": found.sum(half_squared(missed, gamma)),
            "no_object": self.no_object_weight * (half_squared(confidence, gamma) * empty).sum(),
            "class": found.sum(half_squared(found.raw_classes - classes, gamma)),
        }
        return {name: term / len(confidence) for name, term in terms.items()}
