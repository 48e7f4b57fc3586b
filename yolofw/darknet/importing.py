"""A cfg and its weights as an ordinary model: imported backbone and neck, and a built-in head."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import nn

from yolofw.darknet.cfg import read_limited
from yolofw.darknet.network import Network, read_network
from yolofw.darknet.outputs import Output, choose_parts
from yolofw.darknet.weights import Stored, WeightsFile, count_floats, stored_tensors
from yolofw.errors import UserError
from yolofw.manifest import Architecture, Fit, Manifest, PartChoice
from yolofw.model import layers
from yolofw.model.builder import build_detector, completed
from yolofw.model.detector import Detector
from yolofw.model.weights import outline_stored

_MAX_ADDED_VALUES = 2**26
_NEVER = -30.0  # an objectness logit


@dataclass(frozen=True)
class _Split:
    """A network's layers, shared out among the parts."""

    architecture: Architecture
    modules: dict[int, str]
    """By layer, the module that it becomes."""
    levels: list[Output]


def import_darknet(
    cfg: Path, weights: Path, names: Path | None = None, fit: Fit | None = None
) -> tuple[Detector, Manifest]:
    """The detector that a pair of files describes, in eval mode. Every byte must be used."""
    network = read_network(cfg)
    file = WeightsFile.open(weights)
    preprocessing = network.preprocessing.model_copy(update={"fit": fit} if fit else {})
    class_names = _class_names(names, network.outputs[0].classes)
    split = _split(network)
    try:
        architecture = completed(split.architecture)
    except UserError as error:
        raise UserError(f"{cfg} cannot be imported. {error!s:.600}") from None
    manifest = Manifest(class_names=class_names, preprocessing=preprocessing, model=architecture)
    outline = outline_stored(manifest, cfg, weights.stat().st_size)
    _check_length(file, _stored(outline, network, split, file), cfg)
    if count_floats([outline.state_dict()]) > file.floats + _MAX_ADDED_VALUES:
        raise UserError(f"{cfg} cannot be imported: its detection layers have too many inputs.")

    with torch.random.fork_rng(devices=[]):
        detector = build_detector(architecture, manifest.task)
    _pass_through(detector.head, split.levels)
    start = 0
    for layer in _stored(detector, network, split, file):
        for key, values in file.read(layer, start).items():
            layer[key].copy_(values)
        start += count_floats([layer])
    return detector.eval(), manifest


def _class_names(path: Path | None, count: int) -> tuple[str, ...]:
    if path is None:
        return tuple(map(str, range(count)))
    try:
        lines = read_limited(path).decode("utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as that.") from None
    names = tuple(filter(None, map(str.strip, lines)))
    if len(names) != count:
        raise UserError(f"{path} has {len(names)} names, one a line, but the cfg {count} classes.")
    return names


def _split(network: Network) -> _Split:
    levels = sorted(network.outputs, key=lambda each: -network.shapes[each.source].rows)
    parts = choose_parts(levels)
    readers = Counter(source for layer in network.layers for source in layer.sources)
    readers.update(each.source for each in levels)

    modules, exits = {}, []
    for level, output in enumerate(levels):
        if readers[output.source] == 1 and _is_head_layer(network, output):
            home = "head.predictor.layers.0" if output.side else f"head.outputs.{level}"
            modules[output.source - 1] = home
            exits.append(network.layers[output.source - 1].sources[0])
        elif output.side:
            exits.append(network.add(layers.Square(sources=(output.source,), side=output.side)))
        else:
            exits.append(output.source)

    end = _backbone_end(network)
    rest = [index for index in range(len(network.layers)) if index not in modules]
    body = {"backbone": [i for i in rest if i < end], "neck": [i for i in rest if i >= end]}
    read = {*exits, *(source for i in body["neck"] for source in network.layers[i].sources)}
    taps = sorted(read - {i + 1 for i in body["neck"]}, key=lambda i: (-network.shapes[i].rows, i))
    parts["backbone"] = _graph(network, [0], body["backbone"], taps)
    shapes = [network.shapes[tap] for tap in taps]
    parts["neck"] = _graph(network, taps, body["neck"], exits, shapes=shapes)
    for part, indices in body.items():
        modules |= {index: f"{part}.layers.{place}" for place, index in enumerate(indices)}
    return _Split(Architecture(**parts), dict(sorted(modules.items())), levels)


def _is_head_layer(network: Network, output: Output) -> bool:
    """Whether the layer before a detection layer is just what the built-in head would make."""
    if output.source == 0:
        return False
    layer = network.layers[output.source - 1]
    if layer.kind == "convolutional" and not output.side:
        return layer == layers.Convolutional(sources=layer.sources, filters=layer.filters)
    on_grid = network.shapes[layer.sources[0]][1:] == (output.side, output.side)
    if layer.kind == "connected" and on_grid:
        return layer == layers.Connected(sources=layer.sources, output=layer.output)
    return False


def _backbone_end(network: Network) -> int:
    """A cfg marks no backbone. Ours runs to the coarsest convolution, or the last shortcut."""
    trunk = list(enumerate(network.layers[: network.outputs[0].source], start=1))
    convolutions = [end for end, layer in trunk if layer.kind == "convolutional"]
    coarsest = min(convolutions, key=lambda end: network.shapes[end].rows, default=0)
    return max([coarsest, *(end for end, layer in trunk if layer.kind == "shortcut")])


def _graph(
    network: Network, inputs: list[int], indices: list[int], outputs: list[int], **options: object
) -> PartChoice:
    """Some of a network's layers as a part, with their maps numbered anew."""
    numbers = {old: new for new, old in enumerate([*inputs, *(index + 1 for index in indices)])}
    options["layers"] = [
        layer.model_dump() | {"sources": [numbers[source] for source in layer.sources]}
        for layer in (network.layers[index] for index in indices)
    ]
    options["outputs"] = [numbers[output] for output in outputs]
    return PartChoice.model_validate({"name": "imported", **options})


def _stored(detector: Detector, network: Network, split: _Split, file: WeightsFile) -> list[Stored]:
    found = []
    for index, name in split.modules.items():
        transposed = network.layers[index].kind == "connected" and file.transposed
        stored = stored_tensors(detector, name, transposed=transposed or index in network.flipped)
        if name.startswith("head.outputs"):  # without the slots that fill up a short level
            axis, filters = -(index in network.flipped), network.shapes[index + 1].channels
            stored = {key: each.narrow(axis, 0, filters) for key, each in stored.items()}
        if stored:
            found.append(stored)
    return found


def _check_length(file: WeightsFile, stored: list[Stored], cfg: Path) -> None:
    needed = count_floats(stored)
    if file.floats == needed:
        return
    advice = "Check that the two belong together, and that the file is whole."
    if filled := _whole_layers(file.floats, stored):
        advice = (
            f"It ends after {filled} of {len(stored)} layers with weights, as a partial file does. "
            "To train from one, give it as init= with the preset that it was cut from."
        )
    raise UserError(
        f"{file.path} holds {file.floats:,} values after its {file.header_bytes}-byte header, "
        f"but {cfg} needs {needed:,}. {advice}"
    )


def _whole_layers(floats: int, stored: Iterable[Stored]) -> int:
    for count, layer in enumerate(stored, start=1):
        floats -= count_floats([layer])
        if floats == 0:
            return count
    return 0


@torch.no_grad()
def _pass_through(head: nn.Module, levels: list[Output]) -> None:
    """Make the head hand on its inputs, for where the file has no layer that can take its place."""
    outputs = [each for each in head.modules() if isinstance(each, nn.Conv2d | nn.Linear)]
    for module, level in zip(outputs, levels, strict=True):
        assert module.bias is not None
        nn.init.eye_(module.weight.flatten(1))
        module.bias.zero_()
        if not level.side:
            used = level.slots * (5 + level.classes)
            module.weight[used:] = 0
            module.bias[used + 4 :: 5 + level.classes] = _NEVER
