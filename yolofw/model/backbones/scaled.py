"""The backbones that come in sizes: those of v5, YOLOX and v8."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from yolofw.model.blocks import Pools, Pyramid, Style, scale_depth, scale_width
from yolofw.model.cross_stage import C2f, Csp3
from yolofw.model.options import Activation, Depth, Width
from yolofw.registry import backbones
from yolofw.structures import Task


@backbones.register("csp_focus")
def csp_focus(
    task: Task, *, width: Width = 1.0, depth: Depth = 1.0, activation: Activation = "silu"
) -> Pyramid:
    """The Focus stem, cross-stage blocks and SPP of v5 up to release 5.0, and of YOLOX."""
    conv, channels = Style.since_v5(activation), _channels(width)
    fourth, last = channels[-2:]
    return Pyramid(
        nn.Sequential(_Focus(), conv(12, channels[0], 3)),
        *_stages(conv, Csp3, channels[:-1], (3, 9, 9), depth),
        nn.Sequential(
            conv(fourth, last, 3, 2),
            _spp(conv, last),
            Csp3(conv, last, last, scale_depth(3, depth), add=False),
        ),
    )


@backbones.register("csp_sppf")
def csp_sppf(
    task: Task, *, width: Width = 1.0, depth: Depth = 1.0, activation: Activation = "silu"
) -> Pyramid:
    """The 6×6 stem, cross-stage blocks and SPPF of v5 from release 6.0."""
    conv, channels = Style.since_v5(activation), _channels(width)
    stages = _stages(conv, Csp3, channels, (3, 6, 9, 3), depth)
    stages[-1].append(_spp(conv, channels[-1]))
    return Pyramid(conv(3, channels[0], 6, 2), *stages)


@backbones.register("c2f")
def c2f(
    task: Task, *, width: Width = 1.0, depth: Depth = 1.0, activation: Activation = "silu"
) -> Pyramid:
    """v8's C2f blocks and SPPF."""
    conv, channels = Style.since_v5(activation), _channels(width)
    stages = _stages(conv, C2f, channels, (3, 6, 6, 3), depth)
    stages[-1].append(_spp(conv, channels[-1]))
    return Pyramid(conv(3, channels[0], 3, 2), *stages)


def _channels(width: float) -> list[int]:
    return [scale_width(each, width) for each in (64, 128, 256, 512, 1024)]


def _stages(
    conv: Style, block: type[Csp3 | C2f], channels: list[int], repeats: Sequence[int], depth: float
) -> list[nn.Sequential]:
    return [
        nn.Sequential(
            conv(inputs, outputs, 3, 2),
            block(conv, outputs, outputs, scale_depth(count, depth), add=True),
        )
        for (inputs, outputs), count in zip(pairwise(channels), repeats, strict=True)
    ]


def _spp(conv: Style, channels: int) -> nn.Sequential:
    return nn.Sequential(
        conv(channels, channels // 2), Pools(largest_first=False), conv(2 * channels, channels)
    )


class _Focus(nn.Module):
    """Each 2×2 patch as channels."""

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([x[:, :, row::2, column::2] for column in (0, 1) for row in (0, 1)], dim=1)
