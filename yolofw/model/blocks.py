"""The layers that backbones, necks and heads are made of."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from yolofw.model.options import Activation

ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "leaky": partial(nn.LeakyReLU, 0.1, inplace=True),
    "mish": nn.Mish,
    "hardswish": nn.Hardswish,
    "silu": nn.SiLU,
    "relu": partial(nn.ReLU, inplace=True),
    "linear": nn.Identity,
}


def scale_width(channels: float, width: float) -> int:
    return math.ceil(channels * width / 8) * 8


def scale_depth(repeats: int, depth: float) -> int:
    return max(round(repeats * depth), 1)


class Conv(nn.Module):
    """Convolution, batch norm (or else a bias), activation."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        size: int = 1,
        stride: int = 1,
        *,
        activation: str = "silu",
        batch_norm: bool = True,
        eps: float = 1e-5,
        groups: int = 1,
        padding: int | None = None,
    ) -> None:
        super().__init__()
        padding = (size - 1) // 2 if padding is None else padding
        self.conv = nn.Conv2d(
            inputs, outputs, size, stride, padding, groups=groups, bias=not batch_norm
        )
        self.norm: nn.Module = nn.BatchNorm2d(outputs, eps) if batch_norm else nn.Identity()
        self.activation = ACTIVATIONS[activation]()
        if not batch_norm:
            self.draw_like_darknet()  # nothing else keeps the signal from fading with depth

    def forward(self, x: Tensor) -> Tensor:
        return self.activation(self.norm(self.conv(x)))

    def draw_like_darknet(self) -> None:
        """Start from weights of variance 2 / fan-in, and no bias."""
        nn.init.kaiming_normal_(self.conv.weight)
        if self.conv.bias is not None:
            nn.init.zeros_(self.conv.bias)

    def fuse(self) -> None:
        """Fold the batch norm into the convolution. For inference only."""
        if isinstance(self.norm, nn.BatchNorm2d | nn.SyncBatchNorm):
            self.conv = nn.utils.fuse_conv_bn_eval(self.conv, self.norm)
            self.norm = nn.Identity()


@dataclass(frozen=True)
class Style:
    """What a part's convolutions have in common. Call it to make one."""

    activation: Activation
    batch_norm: bool = True
    eps: float = 1e-5

    @classmethod
    def since_v5(cls, activation: Activation) -> "Style":
        return cls(activation, eps=1e-3)

    def __call__(self, inputs: int, outputs: int, size: int = 1, stride: int = 1) -> Conv:
        return Conv(
            inputs,
            outputs,
            size,
            stride,
            activation=self.activation,
            batch_norm=self.batch_norm,
            eps=self.eps,
        )

    def chain(self, inputs: int, *layers: tuple[int, ...]) -> nn.Sequential:
        """Convolutions in a row, each given as (outputs, size) or (outputs, size, stride)."""
        sources = [inputs, *(outputs for outputs, *_ in layers)]
        return nn.Sequential(*(self(s, *layer) for s, layer in zip(sources, layers, strict=False)))


class Pyramid(nn.Module):
    """Stages in a row. It gives the outputs of the last few."""

    def __init__(self, *stages: nn.Module, outputs: int = 3) -> None:
        super().__init__()
        self.stages = nn.ModuleList(stages)
        self.outputs = outputs

    def forward(self, x: Tensor) -> list[Tensor]:
        maps = []
        for stage in self.stages:
            x = stage(x)
            maps.append(x)
        return maps[-self.outputs :]


class Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class MaxPool(nn.Module):
    """Darknet's pool: padded by size - 1 in all, the odd cell going right and down."""

    def __init__(self, size: int = 2, stride: int = 2) -> None:
        super().__init__()
        self.size, self.stride = size, stride

    def forward(self, x: Tensor) -> Tensor:
        if self.size % 2:
            return F.max_pool2d(x, self.size, self.stride, self.size // 2)
        if self.size == self.stride == 2:
            return F.max_pool2d(x, 2, 2, ceil_mode=True)
        # Pad both sides and drop a row and a column: padding with -inf would not quantise.
        return F.max_pool2d(x, self.size, 1, self.size // 2)[
            :, :, 1 :: self.stride, 1 :: self.stride
        ]


class Pools(nn.Module):
    """Spatial pyramid pooling: a map beside its 5×5, 9×9 and 13×13 maxima."""

    def __init__(self, *, largest_first: bool) -> None:
        super().__init__()
        self.pool = MaxPool(5, 1)
        self.largest_first = largest_first

    def forward(self, x: Tensor) -> Tensor:
        maps = [x]
        for _ in range(3):  # pooling a pool widens it, at a fraction of the cost
            maps.append(self.pool(maps[-1]))
        return torch.cat(maps[::-1] if self.largest_first else maps, dim=1)


class Reorg(nn.Module):
    """Darknet's reorg. It is not space-to-depth, and released v2 weights depend on that."""

    def forward(self, x: Tensor) -> Tensor:
        _, channels, rows, columns = x.shape
        phases = x.reshape(-1, channels // 4, rows, 2, columns, 2).permute(0, 3, 5, 1, 2, 4)
        return phases.reshape(-1, channels * 4, rows // 2, columns // 2)


class Normalise(nn.Module):
    """From RGB in 0..1 to what a network was made for."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, mean: Sequence[float], deviation: Sequence[float]) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean).view(1, 3, 1, 1))
        self.register_buffer("deviation", torch.tensor(deviation).view(1, 3, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.mean) / self.deviation


def upsample(x: Tensor) -> Tensor:
    return F.interpolate(x, scale_factor=2.0, mode="nearest")
