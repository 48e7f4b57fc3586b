"""Starting a detector from a `.weights` file, whole or partial, without its cfg."""

import logging
from collections.abc import Iterator
from pathlib import Path

from torch import fx, nn

from yolofw.darknet.tracing import trace, trace_backbone
from yolofw.darknet.weights import Stored, WeightsFile, count_floats, stored_tensors
from yolofw.errors import UserError
from yolofw.model.detector import Detector
from yolofw.model.layer_graph import FullyConnected

logger = logging.getLogger(__name__)


def load_darknet_weights(detector: Detector, path: Path) -> list[str]:
    """Fill `detector` from its first layer on, and return the keys of the tensors filled.

    The file must end where a layer does. If it was trained on another number of classes, the
    output layers stay as they are. A refusal changes nothing.
    """
    file = WeightsFile.open(path)
    layers, per_class = _stored_layers(detector, file)
    problem = UserError(
        f"{path} does not fit this model: its {file.floats:,} values end inside a layer or after "
        f"the last ({count_floats(layers):,}). Choose the preset that it was trained as, with "
        "width and depth at 1, or open it with its cfg through `yolofw import-darknet`."
    )
    for count, classes in _readings(file.floats, layers, per_class, detector.spec.num_classes):
        extra_classes = classes - detector.spec.num_classes
        found: Stored = {}
        start = 0
        try:
            for layer, growth in zip(layers[:count], per_class, strict=False):
                if not (growth and extra_classes):
                    found |= file.read(layer, start)
                start += count_floats([layer]) + growth * extra_classes
        except UserError as error:  # the length fitted by chance
            problem = error
            continue
        targets = {key: tensor for layer in layers for key, tensor in layer.items()}
        for key, values in found.items():
            targets[key].copy_(values)
        note = f", trained on {classes} classes" if extra_classes else ""
        logger.info("%s holds %d of %d layers with weights%s.", path.name, count, len(layers), note)
        return list(found)
    raise problem


def _stored_layers(detector: Detector, file: WeightsFile) -> tuple[list[Stored], list[int]]:
    """The layers in the file's order, and how many values each gains with one more class."""
    outputs: list[fx.Node] = []
    try:
        steps, outputs = trace(detector)
    except UserError:  # a Darknet backbone under a later neck
        steps = trace_backbone(detector)
    spec = detector.spec
    channels_per_class = 1 if spec.shared_classes else spec.per_cell
    layers, per_class = [], []
    for step in (step for step in steps if step.op == "call_module"):
        name = str(step.target)
        connected = isinstance(detector.get_submodule(name), nn.Linear | FullyConnected)
        if stored := stored_tensors(detector, name, transposed=connected and file.transposed):
            layers.append(stored)
            per_channel = count_floats([stored]) // spec.channels
            per_class.append(per_channel * channels_per_class if step in outputs else 0)
    return layers, per_class


def _readings(
    floats: int, layers: list[Stored], per_class: list[int], classes: int
) -> Iterator[tuple[int, int]]:
    """Each count of layers and of classes that adds up to `floats`, the longest first."""
    sizes = [count_floats([layer]) for layer in layers]
    for count in range(len(layers), 0, -1):
        surplus, growth = floats - sum(sizes[:count]), sum(per_class[:count])
        extra, odd = divmod(surplus, growth) if growth else (0, surplus)
        if not odd and classes + extra > 0:
            yield count, classes + extra
