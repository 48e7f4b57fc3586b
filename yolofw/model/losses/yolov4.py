"""v4's loss, with a true CIoU term.

Darknet's hand-written CIoU gradient is not the derivative of its nominal 0.07·(1 - CIoU): it is
some 15 to 100 times larger. The default weight here stands in for that factor.
"""

from dataclasses import KW_ONLY, dataclass

import torch
from torch import Tensor

from yolofw.model.contracts import HeadSpec, Matches, Predictions, Progress, Targets
from yolofw.model.options import BoxTerm, Share, Weight
from yolofw.model.terms import (
    Positives,
    binary_cross_entropy,
    class_map,
    occupied,
    require_outputs,
    smooth,
    waived,
)
from yolofw.registry import losses


@losses.register("yolov4")
@dataclass
class YoloV4Loss:
    """CIoU, and v3's cross-entropies. Only a slot that names a class is spared for overlapping.

    A slot that objects share learns all their classes, and the sum of their box terms, which
    `average_shared` divides by the number of those classes.
    """

    head: HeadSpec
    _: KW_ONLY
    box: BoxTerm = "original"
    box_weight: Weight = 4.0
    average_shared: bool = True
    focal_gamma: Weight = 0.0
    label_smoothing: Share = 0.0
    ignore_threshold: Share | None = 0.7

    def __post_init__(self) -> None:
        require_outputs(self.head, "sigmoid", "sigmoid", "model/head=anchor")

    def __call__(
        self, predictions: Predictions, targets: Targets, matches: Matches, progress: Progress
    ) -> dict[str, Tensor]:
        found = Positives.gather(predictions, targets, matches)
        fit = found.overlap("ciou" if self.box == "original" else self.box)

        names_a_class = predictions.raw_classes.detach().amax(dim=-1).sigmoid() > 0.25
        spared = waived(predictions, targets, matches, self.ignore_threshold) & names_a_class
        present = occupied(predictions, matches).float()
        objectness = binary_cross_entropy(predictions.objectness, present, self.focal_gamma)

        ones = torch.ones_like(fit)
        classes = matches.take(class_map(predictions, matches, found.labels, ones))
        sharers = matches.take(matches.spread(ones, present.shape[1], "sum")).clamp(min=1)
        kinds = classes.sum(dim=-1).clamp(min=1) if self.average_shared else 1
        classes = smooth(classes, self.label_smoothing)
        wrong = binary_cross_entropy(found.raw_classes, classes, self.focal_gamma).sum(dim=-1)
        terms = {
            "box": self.box_weight * found.sum((1 - fit) / kinds),
            "object": (objectness * ~spared).sum(),
            "class": found.sum(wrong / sharers),  # once a slot
        }
        return {name: term / len(present) for name, term in terms.items()}
