"""The pieces that losses are built from. No shape depends on data, and nothing waits for a GPU."""

from dataclasses import dataclass, replace
from typing import Self

import torch
import torch.distributed as distributed
import torch.nn.functional as F
from torch import Tensor

from yolofw.model.coders import AnchorCoder
from yolofw.model.contracts import HeadSpec, Matches, Output, Predictions, Targets, require
from yolofw.model.grid import Slots
from yolofw.ops.iou import Overlap, areas, intersection, overlap, planar, sizes


@dataclass(frozen=True)
class Positives:
    """Each candidate match [B, M, K, ...]: what its slot predicts, and what it should."""

    raw_box: Tensor
    boxes: Tensor
    raw_classes: Tensor
    slots: Slots
    truth: Tensor
    labels: Tensor
    valid: Tensor

    @classmethod
    def gather(cls, predictions: Predictions, targets: Targets, matches: Matches) -> Self:
        raw_box, slots = matches.take(predictions.raw_box), predictions.grid.slots[matches.slot]
        return cls(
            raw_box,
            predictions.spec.coder.decode(raw_box, slots),
            matches.take(predictions.raw_classes),
            slots,
            matches.by_object.take(targets.boxes),
            matches.by_object.take(targets.labels),
            matches.valid,
        )

    def sum(self, values: Tensor) -> Tensor:
        """The sum of [B, M, K] or [B, M, K, X] over the valid matches."""
        return torch.where(self.valid, values if values.ndim == 3 else values.sum(-1), 0).sum()

    def overlap(self, kind: Overlap = "iou") -> Tensor:
        return overlap(self.boxes, self.truth, kind)

    def one_hot(self) -> Tensor:
        classes = torch.arange(self.raw_classes.shape[-1], device=self.labels.device)
        return (self.labels[..., None] == classes).to(self.raw_classes.dtype)

    def smallness(self) -> Tensor:
        """Darknet's weight on a box term: 2 for a speck, 1 for an object that fills the image."""
        return 2 - (sizes(self.truth) / self.slots.image_size).prod(dim=-1)


def smooth(targets: Tensor, amount: float) -> Tensor:
    """Label smoothing for classes that are each a yes or a no."""
    return targets * (1 - amount) + amount / 2 if amount else targets


def focus(loss: Tensor, error: Tensor, gamma: float) -> Tensor:
    """The focal form of a loss: it fades as the error, of a value in 0..1, does."""
    return loss * error.abs().clamp(1e-6, 1).pow(gamma) if gamma else loss


def binary_cross_entropy(logits: Tensor, targets: Tensor, focal_gamma: float = 0) -> Tensor:
    """Element by element. Targets may be soft."""
    loss = F.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    return focus(loss, logits.sigmoid() - targets, focal_gamma) if focal_gamma else loss


def half_squared(error: Tensor, focal_gamma: float = 0) -> Tensor:
    """Element by element: the loss whose gradient is the error, as Darknet's are."""
    return focus(error.square() / 2, error, focal_gamma)


def class_map(predictions: Predictions, matches: Matches, labels: Tensor, values: Tensor) -> Tensor:
    """[B, N, C] each match's value at its slot and label, and zero elsewhere."""
    _, slots, classes = predictions.raw_classes.shape
    by_class = replace(matches, slot=matches.slot * classes + labels)
    return by_class.spread(values, slots * classes).unflatten(1, (slots, classes))


def occupied(predictions: Predictions, matches: Matches) -> Tensor:
    """[B, N] whether a slot answers for an object."""
    return matches.spread(torch.ones_like(matches.weight), predictions.raw_box.shape[1]) > 0


@torch.no_grad()
def waived(
    predictions: Predictions, targets: Targets, matches: Matches, threshold: float | None
) -> Tensor:
    """[B, N] the slots that answer for no object but overlap one by more than `threshold`."""
    if threshold is None:
        return torch.zeros_like(predictions.raw_box[..., 0], dtype=torch.bool)
    # I / (A + B - I) > t just where I - A·s > B·s, with s = t / (1 + t): far less work a pair.
    boxes, share = planar(predictions.boxes()), threshold / (1 + threshold)
    most = torch.zeros_like(boxes[..., 0])
    for objects in targets.chunks(boxes.shape[1]):
        owed = torch.where(objects.valid, share * areas(objects.boxes), torch.inf)
        surplus = intersection(objects.boxes[:, :, None], boxes[:, None]) - owed[..., None]
        most = torch.maximum(most, surplus.amax(dim=1))
    return (most > share * areas(boxes)) & ~occupied(predictions, matches)


def normaliser(count: Tensor) -> Tensor:
    """What divides a batch's sum: at least 1, and the same however many devices share the batch."""
    if not (distributed.is_available() and distributed.is_initialized()):
        return count.clamp(min=1)
    total = count.detach().float().clone()
    distributed.all_reduce(total)
    return total.clamp(min=1) / distributed.get_world_size()


def require_outputs(head: HeadSpec, objectness: Output | None, classes: Output, fix: str) -> None:
    """Refuse a head whose outputs mean something else than the loss would teach them."""

    def describe(objectness: str | None, classes: str) -> str:
        return f"{objectness or 'no'} objectness and {classes} classes"

    require(
        (head.objectness, head.classes) == (objectness, classes),
        f"{describe(objectness, classes)}, but the head has "
        + describe(head.objectness, head.classes),
        f"Set {fix}, or choose the head's own loss with model/loss",
    )


def require_darknet_boxes(head: HeadSpec) -> None:
    require(
        head.coder == AnchorCoder("exp"),
        "anchors with sizes coded as exponents for its original box term",
        "Set model.loss.box=ciou",
    )
