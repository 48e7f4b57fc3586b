"""A detector's traced steps as Darknet's layers."""

import operator
from typing import Any, NoReturn

import torch
import torch.nn.functional as F
from torch import fx, nn

from yolofw.darknet.network import Network
from yolofw.darknet.tracing import imported_layers
from yolofw.errors import UserError
from yolofw.model import blocks, layers
from yolofw.model.detector import Detector
from yolofw.model.layer_graph import ACTIVATIONS


def translate(detector: Detector, steps: list[fx.Node], network: Network) -> dict[fx.Node, int]:
    """Add the steps to an empty `network`, and return the number of each one's map."""
    imported = imported_layers(detector)
    maps: dict[fx.Node, int] = {}
    for step in steps:
        if step.op == "placeholder":
            maps[step] = 0
        elif step.op == "call_module":
            module = detector.get_submodule(str(step.target))
            sources = _numbers(step.args, maps)
            if module in imported:
                maps[step] = network.add(imported[module].model_copy(update={"sources": sources}))
            else:
                maps[step] = _add_module(network, str(step.target), module, sources)
        elif _is_call(step, "chunk"):  # a route takes one of the chunks
            maps[step] = maps[step.all_input_nodes[0]]
        else:
            maps[step] = network.add(_operation(step, maps))
    return maps


def refuse(what: str, fix: str = "Export it as ONNX instead") -> NoReturn:
    raise UserError(f"Darknet's files cannot hold {what}. {fix}.")


def _numbers(nodes: Any, maps: dict[fx.Node, int]) -> tuple[int, ...]:
    if not all(isinstance(node, fx.Node) for node in nodes):
        refuse("arithmetic with constants")
    return tuple(maps[node] for node in nodes)


def _is_call(step: Any, target: object) -> bool:
    """Whether `step` is this function or method, along the channels."""
    return step.target == target and 1 in (step.kwargs.get("dim"), step.args[-1])


def _operation(step: Any, maps: dict[fx.Node, int]) -> layers.Layer:
    if step.target is operator.add:
        return layers.Shortcut(sources=tuple(sorted(_numbers(step.args, maps), reverse=True)))
    if _is_call(step, torch.cat):
        return layers.Route(sources=_numbers(step.args[0], maps))
    if step.target is operator.getitem and _is_call(chunks := step.args[0], "chunk"):
        groups = chunks.args[1]
        return layers.Route(sources=(maps[chunks],), groups=groups, group_id=step.args[1] % groups)
    if step.target is F.interpolate and step.kwargs["mode"] == "nearest":
        factor = step.kwargs["scale_factor"]
        if isinstance(factor, int | float) and factor % 1 == 0:
            return layers.Upsample(sources=_numbers(step.args[:1], maps), stride=int(factor))
    refuse(f"the operation '{getattr(step.target, '__name__', step.target)}'")


def _add_module(network: Network, name: str, module: nn.Module, sources: tuple[int, ...]) -> int:
    match module:
        case blocks.Conv():
            normalised = not isinstance(module.norm, nn.Identity)
            activation = _activation(name, module.activation)
            return network.add(_convolution(name, module.conv, sources, normalised, activation))
        case nn.Conv2d() if module.bias is not None:
            return network.add(_convolution(name, module, sources, False, "linear"))
        case nn.Linear() if name.startswith("head."):
            return network.add(layers.Connected(sources=sources, output=module.out_features))
        case nn.Dropout():
            return network.add(layers.Dropout(sources=sources, probability=module.p))
        case blocks.MaxPool():
            return network.add(_pool(sources, module.size, module.stride))
        case blocks.Pools():
            pooled = [*sources, *(network.add(_pool(sources, size, 1)) for size in (5, 9, 13))]
            order = pooled[::-1] if module.largest_first else pooled
            return network.add(layers.Route(sources=tuple(order)))
        case blocks.Reorg():
            return network.add(layers.Reorg(sources=sources))
        case blocks.Normalise() if (torch.cat([module.mean, module.deviation]) == 0.5).all():
            return network.add(layers.Crop(sources=sources))
        case _ if name.startswith("head."):  # the activation between two connected layers
            activation = _activation(name, module)
            network.layers[-1] = network.layers[-1].model_copy(update={"activation": activation})
            return sources[0]
    refuse(f"the layer {type(module).__name__} (at {name})")


def _convolution(
    name: str,
    conv: nn.Conv2d,
    sources: tuple[int, ...],
    normalised: bool,
    activation: layers.DarknetActivation,
) -> layers.Convolutional:
    settings = conv.kernel_size, conv.stride, conv.padding
    plain = conv.dilation == (1, 1) and conv.padding_mode == "zeros"
    if not plain or any(each != (each[0], each[0]) for each in settings):
        refuse(f"the dilation, padding or shape of the convolution at {name}")
    return layers.Convolutional(
        sources=sources,
        batch_normalize=normalised,
        filters=conv.out_channels,
        size=conv.kernel_size[0],
        stride=conv.stride[0],
        padding=int(conv.padding[0]),
        groups=conv.groups,
        activation=activation,
    )


def _pool(sources: tuple[int, ...], size: int, stride: int) -> layers.Maxpool:
    return layers.Maxpool(sources=sources, size=size, stride=stride, padding=size - 1)


def _activation(name: str, module: nn.Module) -> layers.DarknetActivation:
    for activation, make in ACTIVATIONS.items():
        if type(module) is type(make()) and getattr(module, "negative_slope", 0.1) == 0.1:
            return activation
    refuse(f"the activation {type(module).__name__} (at {name})")
