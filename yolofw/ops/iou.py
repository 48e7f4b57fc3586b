"""Differentiable overlaps of x1, y1, x2, y2 boxes. Arguments broadcast."""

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


def areas(boxes: Tensor) -> Tensor:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def corners(centre: Tensor, size: Tensor) -> Tensor:
    return torch.cat([centre - size / 2, centre + size / 2], dim=-1)


def planar(values: Tensor) -> Tensor:
    """The same values with each coordinate in one block of memory, which a CPU can vectorise.

    The functions below do this themselves. Do it first for boxes that they get many times.
    """
    return values.movedim(-1, 0).contiguous().movedim(0, -1)


def shape_iou(first: Tensor, second: Tensor) -> Tensor:
    """IoU of sizes [..., 2], as if the boxes had one centre."""
    shared = torch.minimum(first, second).prod(dim=-1)
    return shared / (first.prod(dim=-1) + second.prod(dim=-1) - shared + _EPSILON)


def contains(boxes: Tensor, points: Tensor) -> Tensor:
    """Whether points [..., 2] lie strictly inside boxes [..., 4]."""
    left, top, right, bottom = _planes(boxes)
    x, y = _planes(points)
    return torch.minimum(x - left, right - x).minimum(y - top).minimum(bottom - y) > 0


def intersection(first: Tensor, second: Tensor) -> Tensor:
    """The area that boxes share."""
    width, height = _shared_sides(_planes(first), _planes(second))
    return width.relu() * height.relu()


def overlap(first: Tensor, second: Tensor, kind: Overlap = "iou") -> Tensor:
    """IoU, or its generalised, distance or complete form: [..., 4] and [..., 4] to [...]."""
    left1, top1, right1, bottom1 = edges1 = _planes(first)
    left2, top2, right2, bottom2 = edges2 = _planes(second)
    width1, height1 = right1 - left1, bottom1 - top1
    width2, height2 = right2 - left2, bottom2 - top2

    shared_width, shared_height = _shared_sides(edges1, edges2)
    shared = shared_width.relu() * shared_height.relu()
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


def _shared_sides(first: tuple[Tensor, ...], second: tuple[Tensor, ...]) -> tuple[Tensor, Tensor]:
    """The width and height of the intersection; a gap is negative."""
    return (
        torch.minimum(first[2], second[2]) - torch.maximum(first[0], second[0]),
        torch.minimum(first[3], second[3]) - torch.maximum(first[1], second[1]),
    )


def _planes(values: Tensor) -> tuple[Tensor, ...]:
    return planar(values).unbind(dim=-1)
