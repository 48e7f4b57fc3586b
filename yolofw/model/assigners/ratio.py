"""v5's assignment."""

from typing import Annotated

import torch
from pydantic import Field

from yolofw.model.contracts import HeadSpec, Matches, Predictions, Targets, require
from yolofw.ops.iou import centres, sizes
from yolofw.registry import assigners


@assigners.register("ratio")
class RatioAssigner:
    """Every anchor within a size ratio, in the centre cell and its two nearest neighbours.

    Objects may share a slot.
    """

    def __init__(self, head: HeadSpec, *, max_ratio: Annotated[float, Field(gt=1)] = 4.0) -> None:
        require(all(level.anchors for level in head.levels), "anchors", "Set model/head=yolov5")
        reach = min(level.scale_xy for level in head.levels)
        require(
            reach >= 2,
            f"scale_xy >= 2 to train neighbouring cells, but the head has {reach:g}",
            "Set model.head.scale_xy=2",
        )
        self.max_ratio = max_ratio

    def __call__(self, predictions: Predictions, targets: Targets) -> Matches:
        grid, slots, usable = predictions.grid, [], []
        for level, (rows, columns) in enumerate(grid.shapes):
            column, row = grid.in_cells(level, centres(targets.boxes))
            beside, has_beside = _neighbour(column, columns)
            above, has_above = _neighbour(row, rows)
            for x, y, exists in (
                (column, row, targets.valid),
                (beside, row, targets.valid & has_beside),
                (column, above, targets.valid & has_above),
            ):
                slots.append(grid.slots_at(level, x, y))
                usable.append(exists[..., None].expand_as(slots[-1]))

        slot = torch.cat(slots, dim=-1)
        ratio = sizes(targets.boxes)[:, :, None] / grid.slots[slot].anchor
        worst = torch.maximum(ratio, 1 / ratio).amax(dim=-1)
        valid = torch.cat(usable, dim=-1) & (worst < self.max_ratio)
        return Matches(slot, valid, torch.ones_like(worst))


def _neighbour(position: torch.Tensor, cells: int) -> tuple[torch.Tensor, torch.Tensor]:
    """A position in the nearer adjacent cell along one axis, and whether there is such a cell."""
    side = (position.frac() - 0.5).sign()
    moved = position + side
    return moved, (side != 0) & (moved > 0) & (moved < cells)
