"""YOLOX's assignment, as it was when its weights were published."""

from dataclasses import replace

import torch
from torch import Tensor

from yolofw.model.assigners._dynamic import by_class, compete, require_free_boxes
from yolofw.model.contracts import HeadSpec, Matches, Predictions, Targets
from yolofw.model.options import Count, Weight
from yolofw.ops.iou import centres, contains, overlap, planar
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
        slots, boxes = predictions.grid.slots, planar(predictions.boxes())
        count = boxes.shape[1]
        top = min(self.top, count)
        points, reach = planar(slots.point), self.radius * slots.cell_size
        surroundings = planar(torch.cat([points - reach, points + reach], dim=-1))

        def regions(objects: Targets) -> tuple[Tensor, Tensor]:
            """[B, M, N] whether a slot's point is inside an object, and whether near its centre."""
            truth = objects.boxes[:, :, None]
            return contains(truth, points), contains(surroundings, centres(truth))

        candidate = torch.zeros_like(boxes[:, None, :, 0], dtype=torch.bool)
        for objects in targets.chunks(count):
            inside, near = regions(objects)
            candidate |= ((inside | near) & objects.valid[..., None]).any(dim=1, keepdim=True)

        # Cross-entropy against one class is that against none, with this class's term exchanged.
        probability = predictions.scores().sqrt()
        present, absent = (-p.log().clamp(min=-100) for p in (probability, 1 - probability))
        class_cost = absent.sum(dim=-1, keepdim=True) - absent + present
        class_cost_of = by_class(class_cost.masked_fill(~candidate.mT, torch.inf))

        def claim(objects: Targets) -> tuple[Tensor, Tensor, Tensor]:
            inside, near = regions(objects)
            iou = overlap(objects.boxes[:, :, None], boxes[:, None]) * candidate
            cost = class_cost_of(objects.labels) - self.iou_weight * (iou + 1e-8).log()
            cost = cost + _OFF_CENTRE_COST * ~(inside & near)
            lowest, slot = cost.topk(top, largest=False)
            wanted = iou.topk(top).values.sum(dim=-1, keepdim=True).floor().clamp(min=1)
            return slot, (torch.arange(top, device=slot.device) < wanted) & lowest.isfinite(), -cost

        matches = compete(claim, targets, count)
        truth = matches.by_object.take(targets.boxes)
        return replace(matches, weight=overlap(truth, matches.take(boxes)))
