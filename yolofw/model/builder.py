"""From five named parts to a detector. Channels and strides are learnt by a dummy pass."""

import math
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from yolofw.errors import IncompatiblePartsError, UserError, describe
from yolofw.manifest import Architecture, PartChoice
from yolofw.model.contracts import HeadSpec
from yolofw.model.detector import Criterion, Detector
from yolofw.registry import MODEL_REGISTRIES
from yolofw.structures import FeatureSpec, Task

_BUILT_ON = {"neck": "backbone", "head": "neck", "assigner": "head", "loss": "head"}


def completed(architecture: Architecture) -> Architecture:
    """With every option checked and spelt out, so that later defaults cannot change the model."""
    choices = {}
    for kind, choice in architecture:
        options = MODEL_REGISTRIES[kind][choice.name].complete(choice.options)
        choices[kind] = PartChoice(name=choice.name, **options)
    return Architecture(**choices)


def build_detector(architecture: Architecture, task: Task) -> Detector:
    """A detector with fresh weights."""
    size = task.image_size
    backbone = _build(architecture, "backbone", task)
    try:
        maps = _probe(architecture, "backbone", backbone, torch.zeros(1, 3, size, size))
    except RuntimeError:
        _check_image_size(architecture, size, 32)  # the likeliest cause, and the plainest message
        raise
    features = _describe(maps, size)
    _check_image_size(architecture, size, features[-1].stride)

    neck = _build(architecture, "neck", features)
    maps = _probe(architecture, "neck", neck, maps)

    head = _build(architecture, "head", _describe(maps, size), task)
    spec = getattr(head, "spec", None)
    if not isinstance(spec, HeadSpec):
        raise UserError(f"The head '{architecture.head.name}' must have a HeadSpec as its `spec`.")
    channels = [each.shape[1] for each in _probe(architecture, "head", head, maps)]
    if channels != [spec.channels] * len(spec.levels):
        raise UserError(
            f"The head '{architecture.head.name}' gives maps of {channels} channels, but its spec "
            f"describes {len(spec.levels)} of {spec.channels}."
        )
    return Detector(backbone, neck, head)


def outline_detector(architecture: Architecture, task: Task) -> Detector:
    """A detector that has shapes but, where its parts allow that, no memory."""
    try:
        with torch.device("meta"):
            return build_detector(architecture, task)
    except (RuntimeError, TypeError) as error:
        if "meta" not in str(error).lower():
            raise
        return build_detector(architecture, task)  # a part looks at its tensors' values


def build_criterion(architecture: Architecture, head: HeadSpec) -> Criterion:
    return Criterion(_build(architecture, "assigner", head), _build(architecture, "loss", head))


def check_architecture(architecture: Architecture, task: Task) -> Detector:
    """Refuse bad options and parts that do not fit; return the outline of what does."""
    with _blaming_plugins(architecture):
        outline = outline_detector(architecture, task)
        build_criterion(architecture, outline.spec)
    return outline


@contextmanager
def _blaming_plugins(architecture: Architecture) -> Iterator[None]:
    """Name a plugin's own line, which a traceback would bury under those of torch's meta device."""
    parts = (MODEL_REGISTRIES[kind][choice.name] for kind, choice in architecture)
    files = {part.provider for part in parts}
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        for frame in reversed(traceback.extract_tb(error.__traceback__)):
            if frame.filename in files:
                raise UserError(
                    f"The plugin {frame.filename} failed at line {frame.lineno}, on a trial input."
                    f"\n  {frame.line}\n{describe(error)}"
                ) from error
        raise


def _build(architecture: Architecture, kind: str, *context: Any) -> Any:
    choice = getattr(architecture, kind)
    try:
        return MODEL_REGISTRIES[kind][choice.name].build(*context, **choice.options)
    except IncompatiblePartsError as error:
        below = _BUILT_ON.get(kind)
        partner = f"the {below} '{getattr(architecture, below).name}'" if below else "this task"
        raise IncompatiblePartsError(
            f"The {kind} '{choice.name}' does not fit {partner}: {error}"
        ) from None


@torch.no_grad()
def _probe(
    architecture: Architecture, kind: str, part: nn.Module, inputs: Tensor | list[Tensor]
) -> list[Tensor]:
    maps = part.eval()(inputs)
    part.train()
    is_maps = isinstance(maps, list | tuple) and all(getattr(m, "ndim", 0) == 4 for m in maps)
    rows = [each.shape[2] for each in maps] if is_maps else []
    if not rows or (kind != "head" and rows != sorted(rows, reverse=True)):
        raise UserError(
            f"The {kind} '{getattr(architecture, kind).name}' must return a list of maps "
            "[batch, channels, rows, columns], from fine to coarse."
        )
    return list(maps)


def _describe(maps: list[Tensor], image_size: int) -> list[FeatureSpec]:
    strides = [image_size / each.shape[2] for each in maps]
    if any(coarse % fine for fine, coarse in pairwise([1, *strides])):  # a halving was rounded
        strides = [2 ** round(math.log2(stride)) for stride in strides]
    return [FeatureSpec(m.shape[1], int(s)) for m, s in zip(maps, strides, strict=True)]


def _check_image_size(architecture: Architecture, size: int, stride: int) -> None:
    if size % stride:
        raise UserError(
            f"The backbone '{architecture.backbone.name}' needs an image size that {stride} "
            f"divides, and {size} is none. Set image_size={math.ceil(size / stride) * stride}."
        )
