"""v8's loss. The original is this times the batch size; `optim.loss_scale` restores that."""

from dataclasses import KW_ONLY, dataclass

import torch
from torch import Tensor

from yolofw.model.coders import DistanceCoder
from yolofw.model.contracts import HeadSpec, Matches, Predictions, Progress, Targets, require
from yolofw.model.options import BoxTerm, Share, Weight
from yolofw.model.terms import (
    Positives,
    binary_cross_entropy,
    class_map,
    normaliser,
    require_outputs,
    smooth,
    waived,
)
from yolofw.registry import losses


@losses.register("yolov8")
@dataclass
class YoloV8Loss:
    """CIoU, distribution focal loss, and classes that aim at the match's weight on every slot."""

    head: HeadSpec
    _: KW_ONLY
    box: BoxTerm = "original"
    box_weight: Weight = 7.5
    class_weight: Weight = 0.5
    dfl_weight: Weight = 1.5
    focal_gamma: Weight = 0.0
    label_smoothing: Share = 0.0
    ignore_threshold: Share | None = None

    def __post_init__(self) -> None:
        require_outputs(self.head, None, "sigmoid", "model/head=decoupled")
        require(
            isinstance(self.head.coder, DistanceCoder) or not self.dfl_weight,
            "the distance coder for its distribution term",
            "Set model.head.coder=distance or model.loss.dfl_weight=0",
        )

    def __call__(
        self, predictions: Predictions, targets: Targets, matches: Matches, progress: Progress
    ) -> dict[str, Tensor]:
        found = Positives.gather(predictions, targets, matches)
        fit = found.overlap("ciou" if self.box == "original" else self.box)

        classes = class_map(predictions, matches, found.labels, matches.weight)
        if self.label_smoothing:  # at positives only: else it would put a floor under every score
            positive = classes.amax(dim=-1, keepdim=True) > 0
            classes = torch.where(positive, smooth(classes, self.label_smoothing), classes)
        wrong = binary_cross_entropy(predictions.raw_classes, classes, self.focal_gamma).sum(dim=-1)
        counted = ~waived(predictions, targets, matches, self.ignore_threshold)
        terms = {
            "box": self.box_weight * found.sum(matches.weight * (1 - fit)),
            "class": self.class_weight * (wrong * counted).sum(),
        }
        if isinstance(coder := self.head.coder, DistanceCoder):
            terms["dfl"] = self.dfl_weight * found.sum(matches.weight * _dfl(coder, found))
        total_weight = normaliser(found.sum(matches.weight))
        return {name: term / total_weight for name, term in terms.items()}


def _dfl(coder: DistanceCoder, found: Positives) -> Tensor:
    """Cross-entropy against the two bins around each true distance, averaged over the sides."""
    distance = coder.distances(found.truth, found.slots)[..., None]
    log_probability = found.raw_box.unflatten(-1, (4, coder.bins)).log_softmax(dim=-1)
    below = distance.long()
    lower, upper = log_probability.gather(-1, below), log_probability.gather(-1, below + 1)
    return -torch.lerp(lower, upper, distance - below).mean(dim=(-2, -1))
