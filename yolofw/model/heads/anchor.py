"""The head of v2 to v5."""

from collections.abc import Sequence
from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from yolofw.model.coders import AnchorCoder
from yolofw.model.contracts import HeadSpec, require
from yolofw.model.grid import Level
from yolofw.model.heads._priors import prior_logits
from yolofw.model.options import Count, Prior
from yolofw.registry import heads
from yolofw.structures import FeatureSpec, Task

Side = Annotated[float, Field(ge=1e-3, le=1e6)]
Anchors = Annotated[tuple[tuple[Side, Side], ...], Field(min_length=1, max_length=256)]
ScaleXy = Annotated[float, Field(ge=1, le=4)]


@heads.register("anchor")
class AnchorHead(nn.Module):
    """A 1×1 convolution on each level, with a box, objectness and classes for each anchor.

    `anchors` are widths and heights in pixels, a list for each level from fine to coarse. Left
    at null, `per_level` of them are fitted to the training data. `scale_xy` is one value, or one
    for each level.
    """

    def __init__(
        self,
        inputs: Sequence[FeatureSpec],
        task: Task,
        *,
        anchors: tuple[Anchors, ...] | None = None,
        per_level: Count = 3,
        scale_xy: ScaleXy | Annotated[tuple[ScaleXy, ...], Field(min_length=1)] = 1.0,
        size: Literal["exp", "square"] = "exp",
        classes: Literal["sigmoid", "softmax"] = "sigmoid",
        prior: Prior = "compact",
    ) -> None:
        super().__init__()
        if anchors is None:
            anchors = tuple(_squares(each.stride, per_level) for each in inputs)
        require(
            len(anchors) == len(inputs) and len(set(map(len, anchors))) == 1,
            f"equally many anchors for each of {len(inputs)} maps, but has {[*map(len, anchors)]}",
            "Set model.head.anchors=null to fit them to the data",
        )
        scales = scale_xy if isinstance(scale_xy, tuple) else (scale_xy,) * len(inputs)
        require(
            len(scales) == len(inputs),
            f"a scale_xy for each of {len(inputs)} maps, but has {len(scales)}",
            f"Set model.head.scale_xy={scales[-1]}",
        )
        levels = tuple(map(Level, (each.stride for each in inputs), anchors, scales))
        self.spec = HeadSpec(
            task.num_classes, levels, AnchorCoder(size), per_cell=len(anchors[0]), classes=classes
        )
        self.outputs = nn.ModuleList(self._output(each, prior) for each in inputs)

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        return [output(maps[level]) for level, output in enumerate(self.outputs)]

    def _output(self, source: FeatureSpec, prior: Prior) -> nn.Conv2d:
        spec = self.spec
        objectness, classes = prior_logits(prior, source.stride, spec.num_classes, objectness=True)
        output = nn.Conv2d(source.channels, spec.channels, 1)
        slot = [0.0] * 4 + [objectness] + [classes] * spec.num_classes
        output.bias = nn.Parameter(torch.tensor(slot * spec.per_cell))
        return output


def _squares(stride: int, count: int) -> tuple[tuple[float, float], ...]:
    """Anchors for a model that has met no data yet: two to four cells wide."""
    sides = (2 * stride * 2 ** (step / count) for step in range(count))
    return tuple((side, side) for side in sides)
