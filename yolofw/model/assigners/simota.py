"""YOLOX's assignment, as it was when its weights were published."""

import torch
from torch import Tensor

from yolofw.model.assigners._dynamic import in_chunks, of_own_class, require_free_boxes
from yolofw.model.contracts import HeadSpec, Matches, Predictions, Targets
from yolofw.model.grid import Slots
from yolofw.model.options import Count, Weight
from yolofw.ops.iou import centres, contains, overlap
from yolofw.registry import assigners

_OFF_CENTRE_COST = 1e5


@assigners.register("simota")
class SimOtaAssigner:
    """Each object takes its cheapest slots: as many as its best IoUs add up to."""

    def __init__(
        self, head: HeadSpec, *, top: Count = 10, radius: Weight = 2.5, iou_weight: Weight = 3.0
    ) -> None:
        require_free_boxes(head)
        self.top, self.radius, self.iou_weight = top, radius, iou_weight

    def __call__(self, predictions: Predictions, targets: Targets) -> Matches:
        slots, boxes = predictions.grid.slots, predictions.boxes()[:, None]
        count = boxes.shape[2]
        top = min(self.top, count)

        def claimed(objects: Targets) -> tuple[Tensor]:
            inside, near = self._regions(objects, slots)
            return (((inside | near) & objects.valid[..., None]).any(dim=1, keepdim=True),)

        candidate = in_chunks(claimed, targets, count)[0].any(dim=1, keepdim=True)

        # Cross-entropy against one class is that against none, with this class's term exchanged.
        probability = predictions.scores().sqrt()
        present, absent = (-p.log().clamp(min=-100) for p in (probability, 1 - probability))
        class_cost = absent.sum(dim=-1, keepdim=True) - absent + present

        def choose(objects: Targets) -> tuple[Tensor, ...]:
            inside, near = self._regions(objects, slots)
            iou = overlap(objects.boxes[:, :, None], boxes) * candidate
            cost = of_own_class(class_cost, objects.labels) - self.iou_weight * (iou + 1e-8).log()
            cost = cost + _OFF_CENTRE_COST * ~(inside & near)
            cost, slot = cost.masked_fill(~candidate, torch.inf).topk(top, largest=False)
            wanted = iou.topk(top).values.sum(dim=-1, keepdim=True).floor().clamp(min=1)
            valid = (torch.arange(top, device=slot.device) < wanted) & cost.isfinite()
            return slot, valid & objects.valid[..., None], iou.gather(-1, slot), cost

        slot, valid, iou, cost = in_chunks(choose, targets, count)
        cheapness = torch.where(valid, 1 / (1 + cost), 0)
        return Matches(slot, valid, iou).settled(cheapness, count)

    def _regions(self, objects: Targets, slots: Slots) -> tuple[Tensor, Tensor]:
        """[B, M, N] whether a slot's point is inside an object, and whether near its centre."""
        reach = self.radius * slots.cell_size
        surroundings = torch.cat([slots.point - reach, slots.point + reach], dim=-1)
        truth = objects.boxes[:, :, None]
        return contains(truth, slots.point), contains(surroundings, centres(truth))
