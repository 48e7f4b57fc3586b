"""Darknet's layers as plain, checked data. Fields are named as the keys of a cfg.

A network is a list of layers over numbered maps: first its inputs, then each layer's output.
"""

from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple

from pydantic import Field, NonNegativeInt

from yolofw.schemas import Settings

MAX_LAYERS = 2000
MAX_EXTENT = 64

DarknetActivation = Literal["leaky", "linear", "logistic", "mish", "relu", "swish", "tanh"]
Channels = Annotated[int, Field(ge=1, le=2**20)]
Extent = Annotated[int, Field(ge=1, le=MAX_EXTENT)]
Padding = Annotated[int, Field(ge=0, le=MAX_EXTENT)]
MapNumbers = Annotated[tuple[NonNegativeInt, ...], Field(max_length=64)]
Sources = Annotated[MapNumbers, Field(min_length=1)]


class Shape(NamedTuple):
    channels: Channels
    rows: Annotated[int, Field(ge=1, le=2**14)]
    columns: Annotated[int, Field(ge=1, le=2**14)]

    @property
    def size(self) -> int:
        return self.channels * self.rows * self.columns

    def __str__(self) -> str:
        return f"{self.columns}×{self.rows}×{self.channels}"


class _Layer(Settings):
    sources: Annotated[Sources, Field(max_length=1)]
    """The numbers of the maps that it reads."""

    def shape(self, first: Shape, *others: Shape) -> Shape:
        """Its output's shape. A ValueError says why it cannot take these inputs."""
        return first


class Convolutional(_Layer):
    kind: Literal["convolutional"] = "convolutional"
    batch_normalize: bool = False
    filters: Channels
    size: Extent = 1
    stride: Extent = 1
    padding: Padding = 0
    groups: Channels = 1
    activation: DarknetActivation = "linear"

    def shape(self, first: Shape, *others: Shape) -> Shape:
        if first.channels % self.groups or self.filters % self.groups:
            raise ValueError(
                f"groups={self.groups} must divide its {first.channels} inputs "
                f"and its {self.filters} filters"
            )
        return _slide(first, self.filters, self.size, self.stride, 2 * self.padding)


class Local(_Layer):
    """A convolution whose weights differ from place to place."""

    kind: Literal["local"] = "local"
    filters: Channels
    size: Extent
    stride: Extent
    pad: bool
    activation: DarknetActivation

    def shape(self, first: Shape, *others: Shape) -> Shape:
        if self.pad and self.size != 3:  # Darknet sizes the output for one padding, reads another
            raise ValueError("pad=1 is implemented for size=3 only")
        return _slide(first, self.filters, self.size, self.stride, 2 * self.pad)


class Connected(_Layer):
    kind: Literal["connected"] = "connected"
    batch_normalize: bool = False
    output: Channels
    activation: DarknetActivation = "linear"

    def shape(self, first: Shape, *others: Shape) -> Shape:
        return Shape(self.output, 1, 1)


class Square(_Layer):
    """Not Darknet's: a map's values, in their order, as side × side cells for the grid head."""

    kind: Literal["square"] = "square"
    side: Extent

    def shape(self, first: Shape, *others: Shape) -> Shape:
        if first.size % self.side**2:
            raise ValueError(f"{first} does not fill {self.side}×{self.side} cells")
        return Shape(first.size // self.side**2, self.side, self.side)


class Maxpool(_Layer):
    kind: Literal["maxpool"] = "maxpool"
    size: Extent
    stride: Extent
    padding: Padding
    """Of both sides together."""

    def shape(self, first: Shape, *others: Shape) -> Shape:
        if self.padding > 2 * (self.size - 1):
            raise ValueError(f"padding={self.padding} leaves windows of size={self.size} empty")
        return _slide(first, first.channels, self.size, self.stride, self.padding)


class Upsample(_Layer):
    kind: Literal["upsample"] = "upsample"
    stride: Extent = 2
    scale: float = 1.0

    def shape(self, first: Shape, *others: Shape) -> Shape:
        return Shape(first.channels, first.rows * self.stride, first.columns * self.stride)


class Reorg(_Layer):
    kind: Literal["reorg"] = "reorg"
    stride: Literal[2] = 2

    def shape(self, first: Shape, *others: Shape) -> Shape:
        if first.channels % 4 or first.rows % 2 or first.columns % 2:
            raise ValueError(f"it needs even sides and channels that 4 divides, but gets {first}")
        return Shape(first.channels * 4, first.rows // 2, first.columns // 2)


class Route(_Layer):
    kind: Literal["route"] = "route"
    sources: Sources
    groups: Channels = 1
    group_id: NonNegativeInt = 0

    def shape(self, first: Shape, *others: Shape) -> Shape:
        joined = [first, *others]
        if any(each[1:] != first[1:] for each in others):
            raise ValueError(f"it joins maps of different sizes: {', '.join(map(str, joined))}")
        if self.group_id >= self.groups or any(each.channels % self.groups for each in joined):
            raise ValueError(f"groups={self.groups} must divide the channels and exceed group_id")
        return first._replace(channels=sum(each.channels for each in joined) // self.groups)


class Shortcut(_Layer):
    kind: Literal["shortcut"] = "shortcut"
    sources: Annotated[Sources, Field(min_length=2)]
    activation: DarknetActivation = "linear"

    def shape(self, first: Shape, *others: Shape) -> Shape:
        if any(each != first for each in others):
            shapes = ", ".join(map(str, [first, *others]))
            raise ValueError(f"adding maps of different shapes is not implemented: {shapes}")
        return first


class Batchnorm(_Layer):
    kind: Literal["batchnorm"] = "batchnorm"


class Dropout(_Layer):
    kind: Literal["dropout"] = "dropout"
    probability: float = Field(ge=0, le=1)


class Crop(_Layer):
    """All that it does at inference, when it keeps the size: from 0..1 to -1..1."""

    kind: Literal["crop"] = "crop"


Layer = Annotated[
    Convolutional
    | Local
    | Connected
    | Square
    | Maxpool
    | Upsample
    | Reorg
    | Route
    | Shortcut
    | Batchnorm
    | Dropout
    | Crop,
    Field(discriminator="kind"),
]
Layers = Annotated[tuple[Layer, ...], Field(max_length=MAX_LAYERS)]


def output_shape(layer: Layer, shapes: Sequence[Shape]) -> Shape:
    """What `layer` gives, after maps of these shapes. A ValueError says why it cannot."""
    if max(layer.sources) >= len(shapes):
        raise ValueError("it reads a map that comes after it")
    shape = layer.shape(*(shapes[source] for source in layer.sources))
    if shape.size >= 2**31:  # Darknet counts a map's values in an int, too
        raise ValueError(f"its output of {shape} is too large")
    return shape


def _slide(source: Shape, channels: int, size: int, stride: int, padding: int) -> Shape:
    if min(source[1:]) + padding < size:
        raise ValueError(f"size={size} is larger than its input of {source}")
    return Shape(channels, *((side + padding - size) // stride + 1 for side in source[1:]))
