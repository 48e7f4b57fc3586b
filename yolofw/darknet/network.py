"""What a cfg means: its layers, with their shapes checked, and what reads their outputs."""

from dataclasses import dataclass, field
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from yolofw.darknet.cfg import Section, read_sections
from yolofw.darknet.outputs import OUTPUT_SECTIONS, Output, read_output
from yolofw.errors import UserError, explain
from yolofw.manifest import Fit, Preprocessing
from yolofw.model import layers
from yolofw.model.layers import MAX_LAYERS, Layer, Shape

_LAYER: TypeAdapter[Layer] = TypeAdapter(Layer)
_FILL = 128  # Darknet's 0.5

_LAYER_TRAINING_KEYS = {"stopbackward", "onlyforward", "learning_rate", "dont_update", "dontsave"}
_TRAINING_KEYS = {
    "net": {
        *("batch", "subdivisions", "max_batches", "learning_rate", "momentum", "decay"),
        *("burn_in", "policy", "power", "steps", "scales", "step", "scale", "gamma"),
        *("adam", "B1", "B2", "eps", "sgdr_cycle", "sgdr_mult", "learning_rate_min"),
        *("angle", "aspect", "hue", "saturation", "exposure", "flip", "blur", "gaussian_noise"),
        *("min_crop", "max_crop", "min_ratio", "max_ratio", "mosaic", "mosaic_bound", "mixup"),
        *("cutmix", "label_smooth_eps", "ema_alpha", "loss_scale", "max_chart_loss"),
        *("adversarial_lr", "attention", "optimized_memory", "use_cuda_graph"),
    },
    "crop": {"flip", "angle", "saturation", "exposure"},
    "dropout": {"dropblock", "dropblock_size_rel", "dropblock_size_abs"},
}
# Keys that are implemented only at the value at which they do nothing.
_NEUTRAL_VALUES = {
    "dilation": 1,
    **dict.fromkeys(("antialiasing", "binary", "xnor", "reverse", "dontload", "dontloadscales"), 0),
}
# Keys that only AlexeyAB's Darknet reads. It stretches images, where the original letterboxes.
_LATER_KEYS = {"letter_box", "mosaic", "scale_x_y", "iou_loss", "nms_kind", "group_id"}


@dataclass
class Network:
    """Map 0 is the image, and map i + 1 is the output of `layers[i]`."""

    preprocessing: Preprocessing
    shapes: list[Shape]
    layers: list[Layer] = field(default_factory=list)
    outputs: list[Output] = field(default_factory=list)
    flipped: set[int] = field(default_factory=set)
    """The layers whose weights are stored transposed."""

    def add(self, layer: Layer) -> int:
        """Append a layer, and return the number of its map."""
        self.shapes.append(layers.output_shape(layer, self.shapes))
        self.layers.append(layer)
        return len(self.layers)


def read_network(path: Path) -> Network:
    sections = read_sections(path)
    if not sections or sections[0].name != "net":
        raise UserError(f"{path} is not a Darknet cfg: it does not start with [net].")
    if len(sections) > MAX_LAYERS:
        raise UserError(f"{path} has {len(sections)} sections, and the limit is {MAX_LAYERS}.")
    section = sections[0]
    try:
        preprocessing = _preprocessing(sections)
        network = Network(preprocessing, [Shape(3, preprocessing.height, preprocessing.width)])
        maps: list[int | None] = [0]  # of the image, then of each section; None for a detection
        for section in sections[1:]:
            maps.append(_add_section(network, section, maps))
    except ValidationError as error:
        section.refuse(explain(error))
    except ValueError as error:
        section.refuse(str(error))
    if not network.outputs:
        raise UserError(f"{path} is no detector: it has no [yolo], [region] or [detection].")
    return network


def _preprocessing(sections: list[Section]) -> Preprocessing:
    net = sections[0]
    net.require("channels", 3)
    stretches = any(each.name == "detection" or _LATER_KEYS & set(each.values) for each in sections)
    fit: Fit = "letterbox" if net.flag("letter_box") or not stretches else "stretch"
    width, height = net.integer("width"), net.integer("height")
    net.finish(_TRAINING_KEYS["net"])
    return Preprocessing(width=width, height=height, fit=fit, fill=_FILL)


def _add_section(network: Network, section: Section, maps: list[int | None]) -> int | None:
    image = network.shapes[0]
    if section.name in ("connected", "local", "detection") and image.rows != image.columns:
        section.refuse("this layer is implemented for square inputs only")
    sources = _sources(section, maps)
    shape = network.shapes[sources[0]]
    if section.name in OUTPUT_SECTIONS:
        network.outputs.append(read_output(section, sources[0], shape, image))
        return None
    layer = _LAYER.validate_python(_fields(section, shape) | {"sources": sources})
    if section.name == "convolutional" and section.flag("flipped"):
        network.flipped.add(len(network.layers))
    for key, value in _NEUTRAL_VALUES.items():
        section.require(key, value)
    section.finish(_LAYER_TRAINING_KEYS | _TRAINING_KEYS.get(section.name, set()))
    return network.add(layer)


def _sources(section: Section, maps: list[int | None]) -> tuple[int, ...]:
    here = len(maps) - 1
    named = {"route": "layers", "shortcut": "from"}.get(section.name)
    indices = [] if section.name == "route" else [here - 1]
    for index in section.integers(named) if named else []:
        indices.append(here + index if index < 0 else index)
        if not 0 <= indices[-1] < here:
            section.refuse(f"{named}={index} names no earlier layer; this one is number {here}")
    sources = [maps[index + 1] for index in indices]
    if None in sources:
        section.refuse("reading the output of a detection layer is not implemented")
    return tuple(source for source in sources if source is not None)


def _fields(section: Section, shape: Shape) -> dict[str, object]:
    """Those of the layer that a section describes, with Darknet's defaults."""
    integer, flag = section.integer, section.flag
    fields: dict[str, object] = {}
    match section.name:
        case "convolutional":
            fields = {key: integer(key, 1) for key in ("filters", "size", "stride", "groups")}
            padding = integer("padding", 0)
            fields["padding"] = integer("size", 1) // 2 if flag("pad") else padding
        case "local":
            fields = {key: integer(key, 1) for key in ("filters", "size", "stride")}
            fields["pad"] = flag("pad")
        case "connected":
            fields = {"output": integer("output", 1)}
        case "maxpool":
            size = integer("size", stride := integer("stride", 1))
            fields = {"size": size, "stride": stride, "padding": integer("padding", size - 1)}
        case "upsample":
            fields = {"stride": integer("stride", 2), "scale": section.number("scale", 1)}
        case "reorg":
            section.require("stride", 2, default=1)
        case "route":
            fields = {"groups": integer("groups", 1), "group_id": integer("group_id", 0)}
        case "shortcut":
            fields = {"activation": section.text("activation", "linear")}
        case "dropout":
            fields = {"probability": section.number("probability", 0.5)}
        case "crop":
            section.require("crop_width", shape.columns, default=1)
            section.require("crop_height", shape.rows, default=1)
            fields = {"kind": "route"} if flag("noadjust") else {}
        case name if name != "batchnorm":
            section.refuse("this layer is not implemented")
    if section.name in ("convolutional", "connected", "local"):
        fields["activation"] = section.text("activation", "logistic")
    if section.name in ("convolutional", "connected"):
        fields["batch_normalize"] = flag("batch_normalize")
    return {"kind": section.name} | fields
