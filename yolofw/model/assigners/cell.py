"""v1's assignment."""

import torch

from yolofw.model.contracts import HeadSpec, Matches, Predictions, Targets, require
from yolofw.ops.iou import centres, overlap, sizes
from yolofw.registry import assigners


@assigners.register("cell")
class CellAssigner:
    """A cell keeps the first object centred in it, and its best-overlapping box answers for it."""

    def __init__(self, head: HeadSpec) -> None:
        require(
            len(head.levels) == 1,
            f"one output map, but there are {len(head.levels)}",
            "Set model/head=grid, or a neck with one map such as model/neck=one_conv",
        )

    def __call__(self, predictions: Predictions, targets: Targets) -> Matches:
        grid, truth = predictions.grid, targets.boxes[:, :, None]
        slot = grid.slots_at(0, *grid.in_cells(0, centres(targets.boxes)))
        ones = torch.ones_like(slot, dtype=truth.dtype)
        rivals = Matches(slot, ones.bool(), ones).take(predictions.boxes())

        iou = overlap(rivals, truth)
        gaps = torch.cat([centres(rivals) - centres(truth), sizes(rivals) - sizes(truth)], dim=-1)
        distance = (gaps / grid.slots[slot].image_size.tile(2)).square().sum(dim=-1)
        # Where no box touches the object, the nearest one answers.
        merit = torch.where(iou.amax(dim=-1, keepdim=True) > 0, iou, -distance)

        responsible = slot.gather(-1, merit.argmax(dim=-1, keepdim=True))
        matches = Matches(responsible, targets.valid[..., None], ones[..., :1])
        return matches.settled(matches.weight, sum(grid.counts), contested=slot[..., :1])
