"""Faster convolutions on an x86 CPU, by the two operators that `torch.compile` would choose.

Eager torch rearranges a convolution's weights on every call, and makes a second pass for the
activation. Here the first is done once and the second is fused, with no time spent compiling.
"""

import platform

import torch
from torch import Tensor, nn

from yolofw.model.blocks import Conv

_FUSED = {nn.SiLU: "swish", nn.LeakyReLU: "leaky_relu", nn.ReLU: "relu", nn.Hardswish: "hardswish"}


def accelerate(fused: nn.Module) -> None:
    """Change a fused float32 model in place. After that it is good for inference only."""
    if not (torch.backends.mkldnn.is_available() and platform.machine() in ("x86_64", "AMD64")):
        return
    for block in fused.modules():
        plain = type(block) is Conv and type(block.conv) is nn.Conv2d
        if plain and isinstance(block.norm, nn.Identity):
            block.forward = _PackedConv(block.conv, block.activation)  # type: ignore[arg-type]


class _PackedConv:
    def __init__(self, conv: nn.Conv2d, activation: nn.Module) -> None:
        self.conv, self.activation = conv, activation
        self.geometry = conv.padding, conv.stride, conv.dilation, conv.groups
        self.fused = _FUSED.get(type(activation), "none")
        self.slope = [activation.negative_slope] if self.fused == "leaky_relu" else []
        self.packed: tuple[torch.Size | None, Tensor] = None, conv.weight

    def __call__(self, x: Tensor) -> Tensor:
        operators = torch.ops.mkldnn
        shape, weight = self.packed
        if shape != x.shape:  # the best arrangement depends on the input's shape
            weight = operators._reorder_convolution_weight(
                self.conv.weight, *self.geometry, x.shape
            )
            self.packed = x.shape, weight
        x = operators._convolution_pointwise(
            x, weight, self.conv.bias, *self.geometry, self.fused, self.slope, ""
        )
        return self.activation(x) if self.fused == "none" else x
