"""v1's head."""

from collections.abc import Sequence
from typing import Annotated, Literal

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from yolofw.model.blocks import ACTIVATIONS, scale_width
from yolofw.model.coders import RootCoder
from yolofw.model.contracts import HeadSpec
from yolofw.model.grid import Level
from yolofw.model.options import Activation, Count, Share, Width
from yolofw.registry import heads
from yolofw.structures import FeatureSpec, Task


@heads.register("grid")
class GridHead(nn.Module):
    """v1's S×S cells, each with a few boxes and one set of classes. No output has an activation.

    Maps of another size are pooled to S×S, and several are concatenated.
    """

    def __init__(
        self,
        inputs: Sequence[FeatureSpec],
        task: Task,
        *,
        side: Count = 7,
        boxes: Count = 2,
        predictor: Literal["dense", "conv"] = "dense",
        hidden: Annotated[int, Field(ge=0, le=65_536)] = 4096,
        dropout: Share = 0.5,
        width: Width = 1.0,
        activation: Activation = "leaky",
    ) -> None:
        super().__init__()
        self.side = side
        self.spec = HeadSpec(
            task.num_classes,
            (Level(stride=round(task.image_size / side)),),
            RootCoder(),
            per_cell=boxes,
            objectness="linear",
            classes="linear",
            shared_classes=True,
            fixed_grid=True,
        )
        channels = sum(each.channels for each in inputs)
        self.predictor: nn.Module
        if predictor == "conv":
            self.predictor = nn.Conv2d(channels, self.spec.channels, 1)
        else:
            hidden = scale_width(hidden, width)
            self.predictor = _Dense(channels, side, self.spec, hidden, dropout, activation)

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        return [self.predictor(torch.cat([_pool_to(each, self.side) for each in maps], dim=1))]


class _Dense(nn.Module):
    """Fully connected layers whose outputs lie as Darknet's do: classes, confidences, boxes."""

    def __init__(
        self, channels: int, side: int, spec: HeadSpec, hidden: int, dropout: float, activation: str
    ) -> None:
        super().__init__()
        self.side, self.spec = side, spec
        features = channels * side**2
        self.layers = nn.Sequential()
        if hidden:
            self.layers.extend(
                [nn.Linear(features, hidden), ACTIVATIONS[activation](), nn.Dropout(dropout)]
            )
        self.layers.append(nn.Linear(hidden or features, side**2 * spec.channels))

    def forward(self, x: Tensor) -> Tensor:
        return cells_from_blocks(self.layers(x.flatten(1)), self.side, self.spec)


def cells_from_blocks(blocks: Tensor, side: int, spec: HeadSpec) -> Tensor:
    """Darknet's three blocks [B, S·S·channels] as a raw map [B, channels, S, S]."""
    cells, boxes = side**2, spec.per_cell
    classes, confidence, box = blocks.split(
        [cells * spec.num_classes, cells * boxes, cells * boxes * 4], dim=1
    )
    slots = [box.unflatten(1, (cells, boxes, 4)), confidence.unflatten(1, (cells, boxes, 1))]
    joined = torch.cat([torch.cat(slots, -1).flatten(2), classes.unflatten(1, (cells, -1))], -1)
    return joined.unflatten(1, (side, side)).permute(0, 3, 1, 2)


def _pool_to(x: Tensor, side: int) -> Tensor:
    """Adaptive average pooling as two matrix products, which every exporter takes."""
    if x.shape[2:] == (side, side):
        return x
    down, across = (
        F.adaptive_avg_pool1d(torch.eye(int(length)), side).to(x) for length in x.shape[2:]
    )
    return down.T @ x @ across
