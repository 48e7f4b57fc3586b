"""v3's residual backbone, and v4's cross-stage forms of it. Layers run in their cfg's order."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from yolofw.model.blocks import MaxPool, Pyramid, Residual, Style, scale_depth, scale_width
from yolofw.model.options import Activation, Depth, Width
from yolofw.registry import backbones
from yolofw.structures import Task


def _plan(width: float, depth: float) -> list[tuple[int, int, int]]:
    """Inputs, outputs and residual units of the five stages."""
    channels = [scale_width(each, width) for each in (32, 64, 128, 256, 512, 1024)]
    repeats = [scale_depth(each, depth) for each in (1, 2, 8, 8, 4)]
    return [(*ends, count) for ends, count in zip(pairwise(channels), repeats, strict=True)]


def _units(conv: Style, channels: int, squeezed: int, repeats: int) -> list[Residual]:
    return [Residual(conv(channels, squeezed), conv(squeezed, channels, 3)) for _ in range(repeats)]


@backbones.register("darknet53")
def darknet53(
    task: Task, *, width: Width = 1.0, depth: Depth = 1.0, activation: Activation = "leaky"
) -> Pyramid:
    """v3's Darknet-53."""
    conv = Style(activation)
    stages = [
        nn.Sequential(conv(inputs, outputs, 3, 2), *_units(conv, outputs, outputs // 2, repeats))
        for inputs, outputs, repeats in _plan(width, depth)
    ]
    return Pyramid(conv(3, scale_width(32, width), 3), *stages)


@backbones.register("csp_darknet53")
def csp_darknet53(
    task: Task, *, width: Width = 1.0, depth: Depth = 1.0, activation: Activation = "mish"
) -> Pyramid:
    """v4's CSPDarknet-53."""
    conv = Style(activation)
    stages = [
        _CrossStage(conv, *stage, whole=index == 0)
        for index, stage in enumerate(_plan(width, depth))
    ]
    return Pyramid(conv(3, scale_width(32, width), 3), *stages)


class _CrossStage(nn.Module):
    def __init__(self, conv: Style, inputs: int, outputs: int, repeats: int, whole: bool) -> None:
        super().__init__()
        branch = outputs if whole else outputs // 2
        self.down = conv(inputs, outputs, 3, 2)
        self.skip = conv(outputs, branch)
        self.main = nn.Sequential(
            conv(outputs, branch),
            *_units(conv, branch, outputs // 2, repeats),
            conv(branch, branch),
        )
        self.merge = conv(2 * branch, outputs)

    def forward(self, x: Tensor) -> Tensor:
        x = self.down(x)
        skip = self.skip(x)
        return self.merge(torch.cat([self.main(x), skip], dim=1))


@backbones.register("csp_tiny")
class CspTiny(nn.Module):
    """v4-tiny's three cross-stage blocks."""

    def __init__(self, task: Task, *, width: Width = 1.0, activation: Activation = "leaky") -> None:
        super().__init__()
        conv = Style(activation)
        base = scale_width(64, width)
        self.stem = conv.chain(3, (base // 2, 3, 2), (base, 3, 2))
        self.blocks = nn.ModuleList(_TinyBlock(conv, base * factor) for factor in (1, 2, 4))
        self.last = conv(8 * base, 8 * base, 3)

    def forward(self, images: Tensor) -> list[Tensor]:
        x, taps = self.stem(images), []
        for block in self.blocks:
            x, tap = block(x)
            taps.append(tap)
        return [*taps[1:], self.last(x)]


class _TinyBlock(nn.Module):
    def __init__(self, conv: Style, channels: int) -> None:
        super().__init__()
        self.entry = conv(channels, channels, 3)
        self.first = conv(channels // 2, channels // 2, 3)
        self.second = conv(channels // 2, channels // 2, 3)
        self.merge = conv(channels, channels)
        self.pool = MaxPool()

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The pooled result, and the map before it that a neck may tap."""
        x = self.entry(x)
        first = self.first(x.chunk(2, dim=1)[1])
        tap = self.merge(torch.cat([self.second(first), first], dim=1))
        return self.pool(torch.cat([x, tap], dim=1)), tap
