"""A backbone: MobileNet (Howard et al., 2017), for when Darknet-53 is too slow.

yolofw train model=yolov3_tiny model/backbone=mobilenet model.backbone.width=0.5
"""

from torch import nn

import yolofw
from yolofw.model.blocks import Conv, Pyramid, scale_depth, scale_width
from yolofw.model.options import Activation, Depth, Width


@yolofw.backbones.register("mobilenet")
def mobilenet(
    task: yolofw.Task, *, width: Width = 1.0, depth: Depth = 1.0, activation: Activation = "relu"
) -> nn.Module:
    """MobileNet's depthwise separable convolutions."""

    def separable(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
        return nn.Sequential(
            Conv(inputs, inputs, 3, stride, groups=inputs, activation=activation),
            Conv(inputs, outputs, activation=activation),
        )

    stem, inputs = scale_width(32, width), scale_width(64, width)
    stages = [nn.Sequential(Conv(3, stem, 3, 2, activation=activation), separable(stem, inputs))]
    for channels, repeats in ((128, 1), (256, 1), (512, 5), (1024, 1)):
        outputs = scale_width(channels, width)
        rest = [separable(outputs, outputs) for _ in range(scale_depth(repeats, depth))]
        stages.append(nn.Sequential(separable(inputs, outputs, stride=2), *rest))
        inputs = outputs
    return Pyramid(*stages, outputs=3)
