"""The options that mean the same in every part. Bounds keep a stored model from asking too much."""

from typing import Annotated, Literal

from pydantic import Field

from yolofw.ops.iou import Overlap
from yolofw.schemas import Share as Share  # part of what plugins import from here

Width = Annotated[float, Field(gt=0, le=8)]
"""Multiplies the channels."""
Depth = Annotated[float, Field(gt=0, le=8)]
"""Multiplies the repeats."""
Activation = Literal["leaky", "mish", "hardswish", "silu", "relu"]

Prior = Literal["compact", "density", "constant", "none"]
"""Where output biases start: at a few objects an image (v5, v8), at 1% (YOLOX), or at zero.

`compact` is `density`, with boxes that start a few cells wide where they would start wider.
"""

BoxTerm = Literal["original", Overlap]
"""The version's own box term, or one minus an overlap."""
Weight = Annotated[float, Field(ge=0)]
Count = Annotated[int, Field(ge=1, le=256)]
