"""A network that a list of Darknet's layers describes."""

import math
from collections.abc import Callable, Sequence
from typing import assert_never

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from yolofw.errors import UserError
from yolofw.model import blocks, layers
from yolofw.model.contracts import require
from yolofw.model.layers import Layer, Shape

ACTIVATIONS: dict[layers.DarknetActivation, Callable[[], nn.Module]] = {
    "leaky": blocks.ACTIVATIONS["leaky"],
    "linear": nn.Identity,
    "logistic": nn.Sigmoid,
    "mish": nn.Mish,
    "relu": nn.ReLU,
    "swish": nn.SiLU,
    "tanh": nn.Tanh,
}


class LayerGraph(nn.Module):
    """Runs `plan` on maps like `shapes`, and gives the maps that `outputs` numbers."""

    def __init__(
        self, shapes: Sequence[Shape], plan: Sequence[Layer], outputs: Sequence[int]
    ) -> None:
        super().__init__()
        require(
            shapes and outputs and max(outputs) < len(shapes) + len(plan),
            "the layers of a cfg file",
            "Run `yolofw import-darknet`, and train with init= set to the file that it writes",
        )
        self.plan, self.outputs = tuple(plan), tuple(outputs)
        self.layers = nn.ModuleList()
        known = list(shapes)
        for index, layer in enumerate(plan):
            try:
                known.append(layers.output_shape(layer, known))
            except ValueError as error:
                raise UserError(f"Layer {index} ({layer.kind}) is invalid: {error}.") from None
            self.layers.append(_module(layer, known[layer.sources[0]], known[-1]))
        self._last_reader = {s: index for index, layer in enumerate(plan) for s in layer.sources}

    def forward(self, inputs: Tensor | list[Tensor]) -> list[Tensor]:
        maps = dict(enumerate(inputs if isinstance(inputs, list) else [inputs]))
        first = len(maps)
        for index, (layer, module) in enumerate(zip(self.plan, self.layers, strict=True)):
            maps[first + index] = module(*(maps[source] for source in layer.sources))
            for source in set(layer.sources).difference(self.outputs):
                if self._last_reader[source] == index:
                    del maps[source]
        return [maps[output] for output in self.outputs]


def _module(layer: Layer, source: Shape, result: Shape) -> nn.Module:
    match layer:
        case layers.Convolutional():
            options = layer.model_dump(include={"size", "stride", "padding", "groups"})
            return _conv(layer, source.channels, layer.filters, **options)
        case layers.Connected():
            return FullyConnected(layer, source)
        case layers.Local():
            return LocallyConnected(layer, source, result)
        case layers.Batchnorm():
            norm = nn.BatchNorm2d(source.channels)
            norm.register_parameter("bias", None)
            return norm
        case layers.Dropout():
            return nn.Dropout(layer.probability)
        case layers.Reorg():
            return blocks.Reorg()
        case layers.Maxpool() if layer.padding == layer.size - 1:
            return blocks.MaxPool(layer.size, layer.stride)
        case layers.Maxpool():
            sides = (layer.padding // 2, layer.padding - layer.padding // 2) * 2
            pool = nn.MaxPool2d(layer.size, layer.stride)
            return nn.Sequential(nn.ConstantPad2d(sides, -math.inf), pool)
        case layers.Upsample():
            return _Upsample(layer)
        case layers.Route():
            return _Route(layer)
        case layers.Shortcut():
            return _Shortcut(layer)
        case layers.Crop():
            return _Crop()
        case layers.Square():
            return nn.Sequential(nn.Flatten(), nn.Unflatten(1, tuple(result)))
    assert_never(layer)


def _conv(
    layer: layers.Convolutional | layers.Connected, inputs: int, outputs: int, **options: int
) -> blocks.Conv:
    conv = blocks.Conv(inputs, outputs, batch_norm=layer.batch_normalize, **options)  # type: ignore[arg-type]
    conv.activation = ACTIVATIONS[layer.activation]()
    return conv


def _require_shape(x: Tensor, shape: Shape) -> None:
    if x.shape[1:] != shape:
        raise UserError(
            "This network's connected and local layers take one input size only. "
            "Set image_size to the width in the cfg that it was imported from."
        )


class FullyConnected(nn.Module):
    """As a convolution of one cell, so that its batch norm fuses like any other."""

    def __init__(self, layer: layers.Connected, source: Shape) -> None:
        super().__init__()
        self.source = source
        self.cell = _conv(layer, source.size, layer.output)

    def forward(self, x: Tensor) -> Tensor:
        _require_shape(x, self.source)
        return self.cell(x.reshape(-1, self.source.size, 1, 1))


class LocallyConnected(nn.Module):
    def __init__(self, layer: layers.Local, source: Shape, result: Shape) -> None:
        super().__init__()
        self.layer, self.source = layer, source
        window = source.channels * layer.size**2
        weight = torch.empty(result.rows * result.columns, layer.filters, window)
        self.weight = nn.Parameter(weight.normal_(std=math.sqrt(2 / window)))
        self.bias = nn.Parameter(torch.zeros(result))
        self.activation = ACTIVATIONS[layer.activation]()

    def forward(self, x: Tensor) -> Tensor:
        _require_shape(x, self.source)
        windows = F.unfold(x, self.layer.size, 1, int(self.layer.pad), self.layer.stride)
        places = (self.weight @ windows.permute(2, 1, 0)).permute(2, 1, 0)
        return self.activation(places.unflatten(2, self.bias.shape[1:]) + self.bias)


class _Upsample(nn.Module):
    def __init__(self, layer: layers.Upsample) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, x: Tensor) -> Tensor:
        x = x if self.layer.scale == 1 else x * self.layer.scale
        return F.interpolate(x, scale_factor=float(self.layer.stride), mode="nearest")


class _Route(nn.Module):
    def __init__(self, layer: layers.Route) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, *maps: Tensor) -> Tensor:
        if self.layer.groups > 1:
            maps = tuple(
                x.unflatten(1, (self.layer.groups, -1))[:, self.layer.group_id] for x in maps
            )
        return torch.cat(maps, dim=1) if len(maps) > 1 else maps[0]


class _Shortcut(nn.Module):
    def __init__(self, layer: layers.Shortcut) -> None:
        super().__init__()
        self.activation = ACTIVATIONS[layer.activation]()

    def forward(self, first: Tensor, *others: Tensor) -> Tensor:
        return self.activation(sum(others, start=first))


class _Crop(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return 2 * x - 1
