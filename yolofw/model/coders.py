"""Box coders: what a slot's raw numbers mean."""

from dataclasses import dataclass
from typing import ClassVar, Literal, Protocol

import torch
from torch import Tensor

from yolofw.model.grid import Slots
from yolofw.ops.iou import centres, corners, sizes

_MAX_EXPONENT = 10.0  # far past any real box, and its square is still finite in float32


class Coder(Protocol):
    @property
    def channels(self) -> int:
        """How many raw numbers describe a box."""

    def decode(self, raw: Tensor, slots: Slots) -> Tensor:
        """[..., channels] to x1, y1, x2, y2 in pixels."""


@dataclass(frozen=True)
class RootCoder:
    """v1: the centre within its cell, and the square roots of the size as a share of the image."""

    channels: ClassVar[int] = 4

    def decode(self, raw: Tensor, slots: Slots) -> Tensor:
        centre = (slots.cell + raw[..., :2]) * slots.cell_size
        return corners(centre, raw[..., 2:].square() * slots.image_size)

    def encode(self, boxes: Tensor, slots: Slots) -> Tensor:
        roots = (sizes(boxes) / slots.image_size).sqrt()
        return torch.cat([slots.in_cell(centres(boxes)), roots], dim=-1)


@dataclass(frozen=True)
class AnchorCoder:
    """v2 to v5: a centre held near its cell by a sigmoid, and a multiple of the anchor."""

    channels: ClassVar[int] = 4
    size: Literal["exp", "square"] = "exp"

    def decode(self, raw: Tensor, slots: Slots) -> Tensor:
        centre = slots.point + (raw[..., :2].sigmoid() - 0.5) * (slots.scale_xy * slots.cell_size)
        if self.size == "exp":
            multiple = raw[..., 2:].clamp(max=_MAX_EXPONENT).exp()
        else:
            multiple = (2 * raw[..., 2:].sigmoid()).square()
        return corners(centre, multiple * slots.anchor)

    @staticmethod
    def darknet_targets(boxes: Tensor, slots: Slots) -> tuple[Tensor, Tensor]:
        """What the centre's sigmoids, and the raw sizes of the `exp` form, should be."""
        centre = (slots.in_cell(centres(boxes)) - 0.5) / slots.scale_xy + 0.5
        return centre.clamp(0, 1), (sizes(boxes) / slots.anchor).log()


@dataclass(frozen=True)
class OffsetCoder:
    """YOLOX: a free offset from the cell's corner, and the logarithm of the size, in cells."""

    channels: ClassVar[int] = 4

    def decode(self, raw: Tensor, slots: Slots) -> Tensor:
        size = raw[..., 2:].clamp(max=_MAX_EXPONENT).exp() * slots.cell_size
        return corners((slots.cell + raw[..., :2]) * slots.cell_size, size)

    def encode(self, boxes: Tensor, slots: Slots) -> Tensor:
        logarithms = (sizes(boxes) / slots.cell_size).log()
        return torch.cat([slots.in_cell(centres(boxes)), logarithms], dim=-1)


@dataclass(frozen=True)
class DistanceCoder:
    """v8: for each side, a distribution over its distance from the cell's centre, in cells."""

    bins: int = 16

    @property
    def channels(self) -> int:
        return 4 * self.bins

    def decode(self, raw: Tensor, slots: Slots) -> Tensor:
        steps = torch.arange(self.bins, dtype=raw.dtype, device=raw.device)
        # Not a matrix product, which autocast would round to half precision.
        distances = (raw.unflatten(-1, (4, self.bins)).softmax(dim=-1) * steps).sum(dim=-1)
        top_left = slots.point - distances[..., :2] * slots.cell_size
        return torch.cat([top_left, slots.point + distances[..., 2:] * slots.cell_size], dim=-1)

    def distances(self, boxes: Tensor, slots: Slots) -> Tensor:
        """[..., 4] to the left, top, right and bottom, kept within the bins."""
        before = (slots.point - boxes[..., :2]) / slots.cell_size
        after = (boxes[..., 2:] - slots.point) / slots.cell_size
        return torch.cat([before, after], dim=-1).clamp(0, self.bins - 1.01)
