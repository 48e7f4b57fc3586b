"""The anchor-free head of YOLOX and v8."""

from collections.abc import Sequence
from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from yolofw.model.blocks import Style, scale_depth
from yolofw.model.coders import DistanceCoder, OffsetCoder
from yolofw.model.contracts import HeadSpec
from yolofw.model.grid import Level
from yolofw.model.heads._priors import prior_logits
from yolofw.model.options import Activation, Depth, Prior, Width
from yolofw.registry import heads
from yolofw.structures import FeatureSpec, Task


@heads.register("decoupled")
class DecoupledHead(nn.Module):
    """Separate branches for box and class on each level, and one prediction a cell.

    The defaults are v8's. YOLOX has the `offset` coder, objectness and a 1×1 stem.
    """

    def __init__(
        self,
        inputs: Sequence[FeatureSpec],
        task: Task,
        *,
        coder: Literal["distance", "offset"] = "distance",
        bins: Annotated[int, Field(ge=2, le=256)] = 16,
        objectness: bool = False,
        stem: bool = False,
        width: Width = 1.0,
        depth: Depth = 1.0,
        activation: Activation = "silu",
        prior: Prior = "compact",
    ) -> None:
        super().__init__()
        self.spec = spec = HeadSpec(
            task.num_classes,
            tuple(Level(each.stride) for each in inputs),
            DistanceCoder(bins) if coder == "distance" else OffsetCoder(),
            objectness="sigmoid" if objectness else None,
        )
        conv, repeats = Style.since_v5(activation), scale_depth(2, depth)

        def branch(channels: int, hidden: int, biases: list[float]) -> nn.Sequential:
            output = nn.Conv2d(hidden, len(biases), 1)
            output.bias = nn.Parameter(torch.tensor(biases))
            return conv.chain(channels, *[(hidden, 3)] * repeats).append(output)

        finest = box_width = class_width = inputs[0].channels
        if not stem:
            box_width = max(64, finest // 4)
            class_width = max(finest, min(task.num_classes, 100))
        box_width, class_width = (max(8, round(each * width)) for each in (box_width, class_width))

        box_prior = [0.0] * spec.coder.channels
        if coder == "distance" and prior == "compact":
            # Even bins make a box 15 cells wide, which overlaps no small object enough to learn.
            box_prior = [-0.5 * distance for distance in range(bins)] * 4

        self.stems, self.boxes, self.classes = nn.ModuleList(), nn.ModuleList(), nn.ModuleList()
        for source in inputs:
            present, each_class = prior_logits(prior, source.stride, task.num_classes, objectness)
            channels = class_width if stem else source.channels
            box_biases = box_prior + [present] * objectness
            self.stems.append(conv(source.channels, channels) if stem else nn.Identity())
            self.boxes.append(branch(channels, box_width, box_biases))
            self.classes.append(branch(channels, class_width, [each_class] * task.num_classes))

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        outputs = []
        for level, stem in enumerate(self.stems):
            x = stem(maps[level])
            outputs.append(torch.cat([self.boxes[level](x), self.classes[level](x)], dim=1))
        return outputs
