"""Cross-stage partial blocks: half the channels take the long way. For backbones and necks."""

import torch
from torch import Tensor, nn

from yolofw.model.blocks import Residual, Style


class Csp3(nn.Module):
    """The block of v5 and YOLOX."""

    def __init__(self, conv: Style, inputs: int, outputs: int, repeats: int, add: bool) -> None:
        super().__init__()
        half = outputs // 2
        unit = Residual if add else nn.Sequential
        units = [unit(conv(half, half, 1), conv(half, half, 3)) for _ in range(repeats)]
        self.main = nn.Sequential(conv(inputs, half), *units)
        self.skip = conv(inputs, half)
        self.merge = conv(2 * half, outputs)

    def forward(self, x: Tensor) -> Tensor:
        return self.merge(torch.cat([self.main(x), self.skip(x)], dim=1))


class C2f(nn.Module):
    """The block of v8, which keeps every unit's output."""

    def __init__(self, conv: Style, inputs: int, outputs: int, repeats: int, add: bool) -> None:
        super().__init__()
        half = outputs // 2
        unit = Residual if add else nn.Sequential
        self.entry = conv(inputs, 2 * half)
        self.units = nn.ModuleList(
            unit(conv(half, half, 3), conv(half, half, 3)) for _ in range(repeats)
        )
        self.merge = conv((2 + repeats) * half, outputs)

    def forward(self, x: Tensor) -> Tensor:
        halves = self.entry(x)
        maps, x = [halves], halves.chunk(2, dim=1)[1]
        for unit in self.units:
            x = unit(x)
            maps.append(x)
        return self.merge(torch.cat(maps, dim=1))
