"""YOLOX's loss."""

from dataclasses import KW_ONLY, dataclass

from torch import Tensor

from yolofw.model.coders import OffsetCoder
from yolofw.model.contracts import HeadSpec, Matches, Predictions, Progress, Targets, require
from yolofw.model.options import BoxTerm, Share, Weight
from yolofw.model.terms import (
    Positives,
    binary_cross_entropy,
    normaliser,
    occupied,
    require_outputs,
    smooth,
    waived,
)
from yolofw.registry import losses


@losses.register("yolox")
@dataclass
class YoloXLoss:
    """1 - IoU², objectness, and classes that aim at the match's IoU, all per positive.

    An L1 term on the raw box joins at the share `l1_from` of training: epoch 285 of 300.
    """

    head: HeadSpec
    _: KW_ONLY
    box: BoxTerm = "original"
    box_weight: Weight = 5.0
    l1_from: Share | None = 0.95
    focal_gamma: Weight = 0.0
    label_smoothing: Share = 0.0
    ignore_threshold: Share | None = None

    def __post_init__(self) -> None:
        require_outputs(self.head, "sigmoid", "sigmoid", "model/head=yolox")
        require(
            self.l1_from is None or self.head.coder == OffsetCoder(),
            "the offset coder for its L1 term",
            "Set model.loss.l1_from=null",
        )

    def __call__(
        self, predictions: Predictions, targets: Targets, matches: Matches, progress: Progress
    ) -> dict[str, Tensor]:
        found = Positives.gather(predictions, targets, matches)
        fit = found.overlap().square() if self.box == "original" else found.overlap(self.box)

        present = occupied(predictions, matches).float()
        objectness = binary_cross_entropy(predictions.objectness, present, self.focal_gamma)
        counted = ~waived(predictions, targets, matches, self.ignore_threshold)
        classes = smooth(found.one_hot() * matches.weight[..., None], self.label_smoothing)
        terms = {
            "box": self.box_weight * found.sum(1 - fit),
            "object": (objectness * counted).sum(),
            "class": found.sum(binary_cross_entropy(found.raw_classes, classes, self.focal_gamma)),
        }
        if self.l1_from is not None:
            errors = (found.raw_box - OffsetCoder().encode(found.truth, found.slots)).abs()
            terms["l1"] = (progress.fraction >= self.l1_from) * found.sum(errors)
        positives = normaliser(matches.valid.sum())
        return {name: term / positives for name, term in terms.items()}
