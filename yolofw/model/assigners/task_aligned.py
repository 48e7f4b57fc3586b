"""v8's assignment."""

from dataclasses import replace

from torch import Tensor

from yolofw.model.assigners._dynamic import in_chunks, of_own_class, require_free_boxes
from yolofw.model.contracts import HeadSpec, Matches, Predictions, Targets
from yolofw.model.options import Count, Weight
from yolofw.ops.iou import contains, overlap
from yolofw.registry import assigners


@assigners.register("task_aligned")
class TaskAlignedAssigner:
    """Each object takes the slots inside it where class score and overlap are both high."""

    def __init__(
        self, head: HeadSpec, *, top: Count = 10, score_power: Weight = 0.5, iou_power: Weight = 6.0
    ) -> None:
        require_free_boxes(head)
        self.top, self.score_power, self.iou_power = top, score_power, iou_power

    def __call__(self, predictions: Predictions, targets: Targets) -> Matches:
        points, boxes = predictions.grid.slots.point, predictions.boxes()[:, None]
        confidence = predictions.raw_classes.sigmoid().pow(self.score_power)
        count = len(points)

        def choose(objects: Targets) -> tuple[Tensor, ...]:
            truth = objects.boxes[:, :, None]
            fit = overlap(truth, boxes, "ciou").clamp(min=0)
            alignment = of_own_class(confidence, objects.labels) * fit.pow(self.iou_power)
            alignment = alignment.masked_fill(~contains(truth, points), -1)
            alignment, slot = alignment.topk(min(self.top, count))
            return slot, alignment, fit.gather(-1, slot)

        slot, alignment, fit = in_chunks(choose, targets, count)
        claims = Matches(slot, (alignment >= 0) & targets.valid[..., None], alignment)
        matches = claims.settled(fit, count)

        # An object's best slot aims at its best overlap, and the others in proportion.
        alignment, fit = alignment.clamp(min=0) * matches.valid, fit * matches.valid
        scale = fit.amax(dim=-1, keepdim=True) / (alignment.amax(dim=-1, keepdim=True) + 1e-9)
        return replace(matches, weight=alignment * scale)
