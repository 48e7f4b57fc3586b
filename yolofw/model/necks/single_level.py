"""The necks without a pyramid, which work on the coarsest map."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from yolofw.model.blocks import MaxPool, Pools, Reorg, Style, scale_depth, scale_width
from yolofw.model.contracts import require
from yolofw.model.options import Activation, Depth, Width
from yolofw.registry import necks
from yolofw.structures import FeatureSpec


class _OnCoarsest(nn.Module):
    def __init__(self, *layers: nn.Module, keep_finer: bool = False) -> None:
        super().__init__()
        self.layers = nn.Sequential(*layers)
        self.keep_finer = keep_finer

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        return [*(maps[:-1] if self.keep_finer else []), self.layers(maps[-1])]


@necks.register("identity")
def identity(inputs: Sequence[FeatureSpec]) -> nn.Module:
    """The backbone's maps as they are."""
    return nn.Identity()


@necks.register("v1_convs")
def v1_convs(
    inputs: Sequence[FeatureSpec],
    *,
    width: Width = 1.0,
    depth: Depth = 1.0,
    activation: Activation = "leaky",
    batch_norm: bool = True,
) -> nn.Module:
    """v1's four detection convolutions, which halve the map once more."""
    channels = scale_width(inputs[-1].channels, width)
    layers = [(channels, 3), (channels, 3, 2), *[(channels, 3)] * scale_depth(2, depth)]
    return _OnCoarsest(*Style(activation, batch_norm).chain(inputs[-1].channels, *layers))


@necks.register("fast_v1_convs")
def fast_v1_convs(
    inputs: Sequence[FeatureSpec], *, width: Width = 1.0, activation: Activation = "leaky"
) -> nn.Module:
    """Fast YOLO's last pool and two convolutions."""
    channels = inputs[-1].channels
    layers = (scale_width(2 * channels, width), 3), (scale_width(channels / 2, width), 3)
    return _OnCoarsest(MaxPool(), *Style(activation).chain(channels, *layers))


@necks.register("one_conv")
def one_conv(
    inputs: Sequence[FeatureSpec], *, width: Width = 1.0, activation: Activation = "leaky"
) -> nn.Module:
    """v2-tiny's single convolution."""
    channels = inputs[-1].channels
    return _OnCoarsest(Style(activation)(channels, scale_width(channels, width), 3))


@necks.register("spp")
def spp(
    inputs: Sequence[FeatureSpec], *, width: Width = 1.0, activation: Activation = "leaky"
) -> nn.Module:
    """Spatial pyramid pooling on the coarsest map; the finer maps pass through."""
    conv, half = Style(activation), scale_width(inputs[-1].channels / 2, width)
    layers = conv(inputs[-1].channels, half), Pools(largest_first=True), conv(4 * half, 2 * half)
    return _OnCoarsest(*layers, keep_finer=True)


@necks.register("passthrough")
class Passthrough(nn.Module):
    """v2's neck, which folds the next finer map into the coarsest."""

    def __init__(
        self,
        inputs: Sequence[FeatureSpec],
        *,
        width: Width = 1.0,
        depth: Depth = 1.0,
        activation: Activation = "leaky",
    ) -> None:
        super().__init__()
        require(
            len(inputs) > 1 and inputs[-1].stride == 2 * inputs[-2].stride,
            "two maps, one at twice the other's stride",
            "Set model/neck=one_conv",
        )
        conv, (fine, coarse) = Style(activation), inputs[-2:]
        deep, thin = scale_width(coarse.channels, width), scale_width(fine.channels / 8, width)
        self.deep = conv.chain(coarse.channels, *[(deep, 3)] * scale_depth(2, depth))
        self.fine = nn.Sequential(conv(fine.channels, thin), Reorg())
        self.merge = conv(4 * thin + deep, deep, 3)

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        deep = self.deep(maps[-1])
        return [self.merge(torch.cat([self.fine(maps[-2]), deep], dim=1))]
