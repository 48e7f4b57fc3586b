"""v5's loss. The original is this times the batch size; `optim.loss_scale` restores that."""

from dataclasses import KW_ONLY, dataclass

import torch
from torch import Tensor

from yolofw.model.contracts import HeadSpec, Matches, Predictions, Progress, Targets
from yolofw.model.options import BoxTerm, Share, Weight
from yolofw.model.terms import (
    Positives,
    binary_cross_entropy,
    normaliser,
    require_outputs,
    smooth,
    waived,
)
from yolofw.registry import losses


@losses.register("yolov5")
@dataclass
class YoloV5Loss:
    """Means on each level of CIoU, of classes, and of objectness that aims at the CIoU."""

    head: HeadSpec
    _: KW_ONLY
    box: BoxTerm = "original"
    box_weight: Weight = 0.05
    object_weight: Weight = 1.0
    class_weight: Weight = 0.5
    focal_gamma: Weight = 0.0
    label_smoothing: Share = 0.0
    ignore_threshold: Share | None = None

    def __post_init__(self) -> None:
        require_outputs(self.head, "sigmoid", "sigmoid", "model/head=yolov5")

    def __call__(
        self, predictions: Predictions, targets: Targets, matches: Matches, progress: Progress
    ) -> dict[str, Tensor]:
        grid, levels, num_classes = predictions.grid, self.head.levels, self.head.num_classes
        found = Positives.gather(predictions, targets, matches)
        fit = found.overlap("ciou" if self.box == "original" else self.box)

        # Dividing by the positives on a match's own level turns sums into sums of level means.
        on_level = torch.stack([found.sum(found.slots.level == i) for i in range(len(levels))])
        share = 1 / normaliser(on_level)[found.slots.level.long()]

        present = matches.spread(fit.detach(), sum(grid.counts))
        objectness = binary_cross_entropy(predictions.objectness, present, self.focal_gamma)
        objectness = objectness * ~waived(predictions, targets, matches, self.ignore_threshold)
        by_level = zip(levels, objectness.split(grid.counts, dim=1), strict=True)
        balanced = torch.stack([_balance(level.stride) * each.mean() for level, each in by_level])

        classes = smooth(found.one_hot(), self.label_smoothing)
        wrong = binary_cross_entropy(found.raw_classes, classes, self.focal_gamma).mean(dim=-1)
        terms = {
            "box": self.box_weight * found.sum(share * (1 - fit)),
            "object": self.object_weight * grid.width * grid.height / 640**2 * balanced.sum(),
            "class": self.class_weight * num_classes / 80 * found.sum(share * wrong),
        }
        return {name: term * 3 / len(levels) for name, term in terms.items()}


def _balance(stride: int) -> float:
    return 4.0 if stride <= 8 else 1.0 if stride <= 16 else 0.4
