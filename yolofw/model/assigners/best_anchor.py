"""The assignment of v2, v3 and v4."""

import torch

from yolofw.model.contracts import HeadSpec, Matches, Predictions, Targets, require
from yolofw.model.options import Share
from yolofw.ops.iou import centres, shape_iou, sizes
from yolofw.registry import assigners


@assigners.register("best_anchor")
class BestAnchorAssigner:
    """In the centre cell, the anchor of any level whose shape fits best.

    With `also_above`, as in v4, so does every other anchor whose shape IoU is above that. Where
    objects meet in a slot the last one keeps it, unless slots are `shared`, as they are in v4.
    """

    def __init__(
        self, head: HeadSpec, *, also_above: Share | None = None, shared: bool = False
    ) -> None:
        require(
            all(level.anchors for level in head.levels),
            "anchors",
            "Set model/head=anchor, or model/assigner=cell for the grid head, "
            "or model/assigner=task_aligned for the decoupled head",
        )
        self.also_above, self.shared = also_above, shared

    def __call__(self, predictions: Predictions, targets: Targets) -> Matches:
        grid, centre = predictions.grid, centres(targets.boxes)
        levels = range(len(grid.shapes))
        slot = torch.cat([grid.slots_at(i, *grid.in_cells(i, centre)) for i in levels], dim=-1)
        fit = shape_iou(sizes(targets.boxes)[:, :, None], grid.slots[slot].anchor)

        best = fit == fit.amax(dim=-1, keepdim=True)
        chosen = best if self.also_above is None else best | (fit > self.also_above)
        matches = Matches(slot, chosen & targets.valid[..., None], torch.ones_like(fit))
        return matches if self.shared else matches.settled(matches.owners, sum(grid.counts))
