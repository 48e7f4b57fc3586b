"""v8's assignment."""

from dataclasses import replace

from pydantic import PositiveFloat
from torch import Tensor

from yolofw.model.assigners._dynamic import by_class, compete, require_free_boxes
from yolofw.model.contracts import HeadSpec, Matches, Predictions, Targets
from yolofw.model.options import Count, Weight
from yolofw.ops.iou import contains, overlap, planar
from yolofw.registry import assigners


@assigners.register("task_aligned")
class TaskAlignedAssigner:
    """Each object takes the slots inside it where class score and overlap are both high."""

    def __init__(
        self,
        head: HeadSpec,
        *,
        top: Count = 10,
        score_power: Weight = 0.5,
        iou_power: PositiveFloat = 6.0,
    ) -> None:
        require_free_boxes(head)
        self.top, self.score_power, self.iou_power = top, score_power, iou_power

    def __call__(self, predictions: Predictions, targets: Targets) -> Matches:
        points, boxes = planar(predictions.grid.slots.point), planar(predictions.boxes())
        # Alignment is score^a · fit^b. Its b-th root ranks alike, and needs no power of each pair.
        root_scores = predictions.raw_classes.sigmoid().pow(self.score_power / self.iou_power)
        root_score_of, count = by_class(root_scores), len(points)

        def claim(objects: Targets) -> tuple[Tensor, Tensor, Tensor]:
            truth = objects.boxes[:, :, None]
            fit = overlap(truth, boxes[:, None], "ciou") * contains(truth, points)
            root, slot = (root_score_of(objects.labels) * fit).topk(min(self.top, count))
            return slot, root > 0, fit

        matches = compete(claim, targets, count)
        by_object, objects = matches.by_object, targets.labels.shape[1]
        fit = overlap(by_object.take(targets.boxes), matches.take(boxes), "ciou").clamp(min=0)
        root_score = matches.take(root_scores).gather(-1, by_object.take(targets.labels)[..., None])
        alignment = (root_score.squeeze(-1) * fit).pow(self.iou_power) * matches.valid

        # An object's best slot aims at its best overlap, and the others in proportion.
        scale = by_object.spread(fit, objects) / (by_object.spread(alignment, objects) + 1e-9)
        return replace(matches, weight=alignment * by_object.take(scale))
