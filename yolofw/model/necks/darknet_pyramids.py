"""The pyramids of v3 and v4. Layers run in their cfg's order.

Each level ends with the 3×3 convolution that Darknet puts before an output.
"""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn

from yolofw.model.blocks import Pools, Style, scale_depth, scale_width, upsample
from yolofw.model.necks._pyramid import require_pyramid
from yolofw.model.options import Activation, Depth, Width
from yolofw.registry import necks
from yolofw.structures import FeatureSpec


def _alternating(conv: Style, inputs: int, channels: int, depth: float) -> nn.Sequential:
    """Darknet's five convolutions: narrow 1×1 and wide 3×3 in turn."""
    pairs = [(2 * channels, 3), (channels, 1)] * scale_depth(2, depth)
    return conv.chain(inputs, (channels, 1), *pairs)


def _top(conv: Style, inputs: int, channels: int, depth: float, spp: bool) -> nn.Sequential:
    if not spp:
        return _alternating(conv, inputs, channels, depth)
    return nn.Sequential(
        *_alternating(conv, inputs, channels, depth / 2),
        Pools(largest_first=True),
        *_alternating(conv, 4 * channels, channels, depth / 2),
    )


class _Fpn(nn.Module):
    def __init__(
        self, inputs: Sequence[FeatureSpec], conv: Style, width: float, depth: float, spp: bool
    ) -> None:
        super().__init__()
        require_pyramid(inputs)
        sources = [each.channels for each in reversed(inputs)]  # coarse to fine, as data flows
        channels = [scale_width(source / 2, width) for source in sources]
        self.top = _top(conv, sources[0], channels[0], depth, spp)
        self.reducers = nn.ModuleList(conv(coarse, fine) for coarse, fine in pairwise(channels))
        self.merges = nn.ModuleList(
            _alternating(conv, own + source, own, depth)
            for own, source in zip(channels[1:], sources[1:], strict=True)
        )
        self.exits = nn.ModuleList(conv(own, 2 * own, 3) for own in channels)

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        x = self.top(maps[-1])
        outputs = [self.exits[0](x)]
        for step, finer in enumerate(maps[-2::-1]):
            x = self.merges[step](torch.cat([upsample(self.reducers[step](x)), finer], dim=1))
            outputs.append(self.exits[step + 1](x))
        return outputs[::-1]


class _Pan(nn.Module):
    def __init__(
        self, inputs: Sequence[FeatureSpec], conv: Style, width: float, depth: float, spp: bool
    ) -> None:
        super().__init__()
        require_pyramid(inputs)
        channels = [scale_width(each.channels / 2, width) for each in inputs]
        merge = partial(_alternating, conv, depth=depth)
        self.top = _top(conv, inputs[-1].channels, channels[-1], depth, spp)
        self.reducers = nn.ModuleList(conv(coarse, fine) for fine, coarse in pairwise(channels))
        self.laterals = nn.ModuleList(
            conv(source.channels, own) for source, own in zip(inputs, channels[:-1], strict=False)
        )
        self.top_down = nn.ModuleList(merge(2 * own, own) for own in channels[:-1])
        self.shrinkers = nn.ModuleList(conv(*ends, 3, 2) for ends in pairwise(channels))
        self.bottom_up = nn.ModuleList(merge(2 * own, own) for own in channels[1:])
        self.exits = nn.ModuleList(conv(own, 2 * own, 3) for own in channels)

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        x, passed = self.top(maps[-1]), []
        for level in reversed(range(len(maps) - 1)):
            passed.append(x)
            from_above = upsample(self.reducers[level](x))
            x = self.top_down[level](torch.cat([self.laterals[level](maps[level]), from_above], 1))
        outputs = [self.exits[0](x)]
        for level, beside in enumerate(reversed(passed)):
            x = self.bottom_up[level](torch.cat([self.shrinkers[level](x), beside], dim=1))
            outputs.append(self.exits[level + 1](x))
        return outputs


def _register(name: str, pyramid: type[_Fpn | _Pan], *, spp: bool, description: str) -> None:
    def build(
        inputs: Sequence[FeatureSpec],
        *,
        width: Width = 1.0,
        depth: Depth = 1.0,
        activation: Activation = "leaky",
    ) -> nn.Module:
        return pyramid(inputs, Style(activation), width, depth, spp)

    build.__doc__ = description
    necks.register(name)(build)


_register("fpn", _Fpn, spp=False, description="v3's feature pyramid: upsample and concatenate.")
_register("spp_fpn", _Fpn, spp=True, description="v3-SPP's pyramid, with pooling at its top.")
_register("pan", _Pan, spp=False, description="v4's path aggregation: top-down, then bottom-up.")
_register("spp_pan", _Pan, spp=True, description="v4's path aggregation, with pooling at its top.")


@necks.register("tiny_fpn")
class TinyFpn(nn.Module):
    """The two-level pyramid of v3-tiny and v4-tiny."""

    def __init__(
        self, inputs: Sequence[FeatureSpec], *, width: Width = 1.0, activation: Activation = "leaky"
    ) -> None:
        super().__init__()
        require_pyramid(inputs[-2:])
        conv, (fine, coarse) = Style(activation), inputs[-2:]
        channels = scale_width(fine.channels, width)
        self.top = conv(coarse.channels, channels)
        self.coarse_exit = conv(channels, 2 * channels, 3)
        self.reducer = conv(channels, channels // 2)
        self.fine_exit = conv(channels // 2 + fine.channels, channels, 3)

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        x = self.top(maps[-1])
        coarse = self.coarse_exit(x)
        return [self.fine_exit(torch.cat([upsample(self.reducer(x)), maps[-2]], dim=1)), coarse]
