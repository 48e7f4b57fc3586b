"""Path aggregation with cross-stage blocks: the necks of v5, YOLOX and v8."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from yolofw.model.blocks import Style, scale_depth, scale_width, upsample
from yolofw.model.cross_stage import C2f, Csp3
from yolofw.model.necks._pyramid import require_pyramid
from yolofw.model.options import Activation, Depth, Width
from yolofw.registry import necks
from yolofw.structures import FeatureSpec


@necks.register("csp_pan")
def csp_pan(
    inputs: Sequence[FeatureSpec],
    *,
    width: Width = 1.0,
    depth: Depth = 1.0,
    activation: Activation = "silu",
) -> nn.Module:
    """The neck of v5 and YOLOX, which narrows a map before it goes down a level."""
    return _CrossStagePan(inputs, Style.since_v5(activation), Csp3, width, depth, narrow=True)


@necks.register("c2f_pan")
def c2f_pan(
    inputs: Sequence[FeatureSpec],
    *,
    width: Width = 1.0,
    depth: Depth = 1.0,
    activation: Activation = "silu",
) -> nn.Module:
    """The neck of v8."""
    return _CrossStagePan(inputs, Style.since_v5(activation), C2f, width, depth, narrow=False)


class _CrossStagePan(nn.Module):
    def __init__(
        self,
        inputs: Sequence[FeatureSpec],
        conv: Style,
        block: type[Csp3 | C2f],
        width: float,
        depth: float,
        narrow: bool,
    ) -> None:
        super().__init__()
        require_pyramid(inputs)
        repeats = scale_depth(3, depth)
        channels = [scale_width(each.channels, width) for each in inputs]
        # Entry i of each list joins level i with the coarser level i + 1.
        self.reducers, self.top_down = nn.ModuleList(), nn.ModuleList()
        self.shrinkers, self.bottom_up = nn.ModuleList(), nn.ModuleList()
        arriving = [*channels[1:-1], inputs[-1].channels]
        for level, above in enumerate(arriving):
            own = channels[level]
            passed = own if narrow else above
            self.reducers.append(conv(above, passed) if narrow else nn.Identity())
            self.top_down.append(block(conv, passed + inputs[level].channels, own, repeats, False))
            self.shrinkers.append(conv(own, own, 3, 2))
            self.bottom_up.append(block(conv, own + passed, channels[level + 1], repeats, False))

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        x, passed = maps[-1], []
        for level in reversed(range(len(maps) - 1)):
            passed.append(self.reducers[level](x))
            x = self.top_down[level](torch.cat([upsample(passed[-1]), maps[level]], dim=1))
        outputs = [x]
        for level, beside in enumerate(reversed(passed)):
            x = self.bottom_up[level](torch.cat([self.shrinkers[level](x), beside], dim=1))
            outputs.append(x)
        return outputs
