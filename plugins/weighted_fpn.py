"""A neck: a pyramid that adds its levels with learnt weights, as EfficientDet's does.

yolofw train model=yolov8n model/neck=weighted_fpn model.neck.width=0.5
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import yolofw
from yolofw.model.blocks import Conv, scale_width
from yolofw.model.contracts import require
from yolofw.model.options import Activation, Width


@yolofw.necks.register("weighted_fpn")
class WeightedFpn(nn.Module):
    """A top-down pyramid of one width, which learns how much each level takes from above."""

    def __init__(
        self,
        inputs: Sequence[yolofw.FeatureSpec],
        *,
        width: Width = 1.0,
        activation: Activation = "silu",
    ) -> None:
        super().__init__()
        require(len(inputs) > 1, "two or more maps", "Set model/neck=identity")
        channels = scale_width(inputs[0].channels, width)
        self.entries = nn.ModuleList(
            Conv(each.channels, channels, activation=activation) for each in inputs
        )
        self.exits = nn.ModuleList(
            Conv(channels, channels, 3, activation=activation) for _ in inputs[:-1]
        )
        self.shares = nn.Parameter(torch.zeros(len(self.exits)))

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        maps = [entry(each) for entry, each in zip(self.entries, maps, strict=True)]
        for level in reversed(range(len(self.exits))):
            above = F.interpolate(maps[level + 1], size=maps[level].shape[2:])
            share = self.shares[level].sigmoid()
            maps[level] = self.exits[level](share * above + (1 - share) * maps[level])
        return maps
