"""Differentiable overlaps of x1, y1, x2, y2 boxes. Arguments broadcast; no shape depends on data."""

import math
from typing import Literal

import torch
from torch import Tensor

Overlap = Literal["iou", "giou", "diou", "ciou"]

_EPSILON = 1e-7


def centres(boxes: Tensor) -> Tensor:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def sizes(boxes: Tensor) -> Tensor:
    return boxes[..., 2:] - boxes[..., :2]


def corners(centre: Tensor, size: Tensor) -> Tensor:
    return torch.cat([centre - size / 2, centre + size / 2], dim=-1)


def shape_iou(first: Tensor, second: Tensor) -> Tensor:
    """IoU of sizes [..., 2], as if the boxes had one centre."""
    shared = torch.minimum(first, second).prod(dim=-1)
    return shared / (first.prod(dim=-1) + second.prod(dim=-1) - shared + _EPSILON)


def contains(boxes: Tensor, points: Tensor) -> Tensor:
    """Whether points [..., 2] lie strictly inside boxes [..., 4]."""
    left, top, right, bottom = _planes(boxes)
    x, y = _planes(points)
    return (x > left) & (x < right) & (y > top) & (y < bottom)


def overlap(first: Tensor, second: Tensor, kind: Overlap = "iou") -> Tensor:
    """IoU, or its generalised, distance or complete form: [..., 4] and [..., 4] to [...]."""
    left1, top1, right1, bottom1 = _planes(first)
    left2, top2, right2, bottom2 = _planes(second)
    width1, height1, width2, height2 = (
        right1 - left1,
        bottom1 - top1,
        right2 - left2,
        bottom2 - top2,
    )

    shared_width = torch.minimum(right1, right2) - torch.maximum(left1, left2)
    shared_height = torch.minimum(bottom1, bottom2) - torch.maximum(top1, top2)
    shared = shared_width.clamp(min=0) * shared_height.clamp(min=0)
    union = (width1 * height1 + _EPSILON) + width2 * height2 - shared
    iou = shared / union
    if kind == "iou":
        return iou

    hull_width, hull_height = width1 + width2 - shared_width, height1 + height2 - shared_height
    if kind == "giou":
        hull = hull_width * hull_height + _EPSILON
        return iou - (hull - union) / hull

    across = (left1 + right1) / 2 - (left2 + right2) / 2
    down = (top1 + bottom1) / 2 - (top2 + bottom2) / 2
    diagonal = hull_width.square() + hull_height.square() + _EPSILON
    diou = iou - (across.square() + down.square()) / diagonal
    if kind == "diou":
        return diou

    turn = torch.atan2(width1, height1 + _EPSILON) - torch.atan2(width2, height2 + _EPSILON)
    aspect = 4 / math.pi**2 * turn.square()
    balance = (aspect / (1 - iou + aspect + _EPSILON)).detach()
    return diou - balance * aspect


def _planes(values: Tensor) -> tuple[Tensor, ...]:
    # Contiguous, because broadcast arithmetic on strided columns is not vectorised on a CPU.
    return values.movedim(-1, 0).contiguous().unbind()
