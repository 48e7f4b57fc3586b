"""What the assigners that follow the current predictions have in common."""

from collections.abc import Callable

import torch
from torch import Tensor

from yolofw.model.contracts import HeadSpec, Targets, require


def require_free_boxes(head: HeadSpec) -> None:
    require(
        not any(level.anchors for level in head.levels) and head.classes == "sigmoid",
        "anchor-free boxes, which can reach an object from a distant cell, and sigmoid classes",
        "Set model/head=decoupled, or model/assigner=best_anchor for the anchor head, "
        "or model/assigner=cell for the grid head",
    )


def of_own_class(values: Tensor, labels: Tensor) -> Tensor:
    """From [B, N, C] and each object's label [B, M] to [B, M, N]."""
    images = torch.arange(len(labels), device=labels.device)[:, None]
    return values.transpose(1, 2).contiguous()[images, labels]


def in_chunks(
    choose: Callable[[Targets], tuple[Tensor, ...]], targets: Targets, slots: int
) -> list[Tensor]:
    """`choose` on a few objects at a time, with its results joined again."""
    results = [choose(chunk) for chunk in targets.chunks(slots)]
    return [torch.cat(column, dim=1) for column in zip(*results, strict=True)]
