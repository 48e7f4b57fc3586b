"""The backbones of convolutions and pools alone: v1, v2 and the tiny ones up to v3."""

from collections.abc import Sequence

from torch import nn

from yolofw.model.blocks import MaxPool, Normalise, Pyramid, Style, scale_depth, scale_width
from yolofw.model.options import Activation, Depth, Width
from yolofw.registry import backbones
from yolofw.structures import Task

Layers = Sequence[tuple[int, ...]]

_TINY: list[Layers] = [[(channels, 3)] for channels in (16, 32, 64, 128, 256, 512)]


@backbones.register("googlenet_v1")
def googlenet_v1(
    task: Task,
    *,
    width: Width = 1.0,
    depth: Depth = 1.0,
    activation: Activation = "leaky",
    batch_norm: bool = True,
) -> Pyramid:
    """v1's first twenty convolutions, modelled on GoogLeNet."""
    plan: list[Layers] = [
        [(64, 7, 2)],
        [(192, 3)],
        [(128, 1), (256, 3), (256, 1), (512, 3)],
        [*[(256, 1), (512, 3)] * scale_depth(4, depth), (512, 1), (1024, 3)],
        [(512, 1), (1024, 3)] * scale_depth(2, depth),
    ]
    stages = _pooled_stages(Style(activation, batch_norm), plan, width)
    if not batch_norm:  # as in 2015, when pixels lay in -1..1
        stages[0].insert(0, Normalise([0.5] * 3, [0.5] * 3))
    return Pyramid(*stages)


@backbones.register("darknet19")
def darknet19(
    task: Task, *, width: Width = 1.0, depth: Depth = 1.0, activation: Activation = "leaky"
) -> Pyramid:
    """v2's Darknet-19."""
    plan: list[Layers] = [[(32, 3)], [(64, 3)]]
    for channels, repeats in ((128, 1), (256, 1), (512, 2), (1024, 2)):
        squeezes = [(channels // 2, 1), (channels, 3)] * scale_depth(repeats, depth)
        plan.append([(channels, 3), *squeezes])
    return Pyramid(*_pooled_stages(Style(activation), plan, width))


@backbones.register("fast_v1")
def fast_v1(task: Task, *, width: Width = 1.0, activation: Activation = "leaky") -> Pyramid:
    """Fast YOLO's first six convolutions."""
    return Pyramid(*_pooled_stages(Style(activation), _TINY, width))


@backbones.register("darknet_tiny")
def darknet_tiny(task: Task, *, width: Width = 1.0, activation: Activation = "leaky") -> Pyramid:
    """The seven convolutions of v2-tiny and v3-tiny."""
    conv = Style(activation)
    stages = _pooled_stages(conv, _TINY, width)
    stages[-1].append(MaxPool(2, stride=1))
    stages[-1].append(conv(scale_width(512, width), scale_width(1024, width), 3))
    return Pyramid(*stages)


def _pooled_stages(conv: Style, plan: Sequence[Layers], width: float) -> list[nn.Sequential]:
    """A stage for each list of convolutions, with a pool in front of all but the first."""
    stages: list[nn.Sequential] = []
    inputs = 3
    for layers in plan:
        scaled = [(scale_width(outputs, width), *rest) for outputs, *rest in layers]
        pool = [MaxPool()] if stages else []
        stages.append(nn.Sequential(*pool, *conv.chain(inputs, *scaled)))
        inputs = scaled[-1][0]
    return stages
